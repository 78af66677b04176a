// Package language says what the text of a loop means. A run pins its Rules, and is read with them ever after,
// so that a later change to the language or to a default does not change it.
package language

import "fmt"

// Version counts the changes to what a loop means. A new key is no such change, as no stored loop has it.
type Version int

// Latest is the version in which a loop is read from its file.
const Latest Version = 2

// Each change of meaning is named by the version that brought it.
const (
	// Shebang: a first line such as #!/bin/bash chooses the program that runs `run` text. Before, sh ran it.
	Shebang Version = 2
	// ItemsAsWritten: 3.10 in the list of an `each` is the text "3.10". Before, it was the number 3.1.
	ItemsAsWritten Version = 2
	// CommandAnswers: a command's JSON may be fenced or in prose, as an agent's may. Before, it had to be bare.
	CommandAnswers Version = 2
	// FeedbackPastSkips: `feedback` goes to the first agent step that runs. Before, a skipped one dropped it.
	FeedbackPastSkips Version = 2
	// SentBack: what a person rejected reaches the next pass, with their note. Before, only `feedback` did.
	SentBack Version = 2
	// LimitedWork: an expression's elements and a repeat's empty passes have limits. Before, they had none.
	LimitedWork Version = 2
)

// Rules are a version of the language, and the defaults that go with it.
type Rules struct {
	Version  Version  `json:"version" yaml:"version"`
	Defaults Defaults `json:"defaults" yaml:"defaults"`
	// NumericItems is set for a loop that computes with an item such as 1.0, which so stays a number.
	NumericItems bool `json:"numericItems,omitempty" yaml:"-"`
}

// Defaults are the values of the keys that a loop leaves out. A key whose default is "none" has no entry.
type Defaults struct {
	AgentAttempts   int    `json:"agentAttempts" yaml:"agentAttempts"`
	CommandAttempts int    `json:"commandAttempts" yaml:"commandAttempts"`
	TimeoutMs       int64  `json:"timeoutMs" yaml:"timeoutMs"`
	Concurrency     int    `json:"concurrency" yaml:"concurrency"`
	Executor        string `json:"executor" yaml:"executor"`
	OutOfScope      string `json:"outOfScope" yaml:"outOfScope"`
	Rerun           string `json:"rerun" yaml:"rerun"`
}

// first returns the rules of the first release, which pinned none. They never change.
func first() Rules {
	return Rules{Version: 1, Defaults: Defaults{
		AgentAttempts:   2,
		CommandAttempts: 1,
		TimeoutMs:       30 * 60 * 1000,
		Concurrency:     1,
		Executor:        "agent",
		OutOfScope:      "escalate",
		Rerun:           "auto",
	}}
}

// Today returns the rules for a loop that is read from its file. This is where a default is changed.
func Today() Rules {
	rules := first()
	rules.Version = Latest
	return rules
}

// Stored returns the rules that a stored value stands for. The zero value stands for those of the first release.
func Stored(pinned Rules) (Rules, error) {
	switch {
	case pinned.Version > Latest:
		return pinned, fmt.Errorf("it is in version %d of the loop language, and this vernier knows up to %d; "+
			"upgrade vernier", pinned.Version, Latest)
	case pinned.Version == 0:
		return first(), nil
	}
	return pinned, nil
}

// Has reports whether a change of meaning applies under these rules.
func (r Rules) Has(change Version) bool { return r.Version >= change }
