package spec

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/vernier-loops/vernier/internal/document"
)

// Definition is a loop written in Go. Its fields are the keys of a loop file,
// and a zero field is a key that is left out.
type Definition struct {
	ID      string `json:"id"`
	Version string `json:"version,omitempty"`
	Summary string `json:"summary,omitempty"`
	Trust   string `json:"trust,omitempty"`
	// Input, like every schema here, is a map of fields, such a map as a json.RawMessage
	// (which keeps their order), or the path of a JSON Schema file.
	Input  any    `json:"input,omitempty"`
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	Budget Budget `json:"-"`
	// Defaults has no ID, and none of the keys that say what a step is.
	Defaults *StepDefinition  `json:"defaults,omitempty"`
	Steps    []StepDefinition `json:"steps,omitempty"`
	Finally  []StepDefinition `json:"finally,omitempty"`
	Returns  any              `json:"returns,omitempty"`
	// Dir is where relative paths start from. The default is the current folder.
	Dir string `json:"-"`
}

// StepDefinition is a step or block of a Definition.
type StepDefinition struct {
	ID           string `json:"id,omitempty"`
	If           string `json:"if,omitempty"`
	AllowFailure bool   `json:"allowFailure,omitempty"`
	OnFailure    string `json:"onFailure,omitempty"`
	Budget       Budget `json:"-"`

	Prompt     string   `json:"prompt,omitempty"`
	PromptFile string   `json:"promptFile,omitempty"`
	Executor   string   `json:"executor,omitempty"`
	Skills     []string `json:"skills,omitempty"`
	Offer      []string `json:"offer,omitempty"`
	Tools      []string `json:"tools,omitempty"`
	Shell      bool     `json:"shell,omitempty"`

	// Run is `run` as shell text, and Argv is `run` as a list.
	Run   string   `json:"-"`
	Argv  []string `json:"-"`
	Stdin string   `json:"stdin,omitempty"`

	Ask      string              `json:"ask,omitempty"`
	Edit     string              `json:"edit,omitempty"`
	Recall   string              `json:"recall,omitempty"`
	Remember *RememberDefinition `json:"remember,omitempty"`
	Uses     string              `json:"uses,omitempty"`
	With     any                 `json:"with,omitempty"`
	End      string              `json:"end,omitempty"`
	Reason   string              `json:"reason,omitempty"`

	Output     any               `json:"output,omitempty"`
	Contract   []CheckDefinition `json:"contract,omitempty"`
	Writes     []string          `json:"writes,omitempty"`
	Artifacts  []string          `json:"artifacts,omitempty"`
	OutOfScope string            `json:"outOfScope,omitempty"`
	Attempts   int               `json:"attempts,omitempty"`
	Timeout    time.Duration     `json:"-"`
	Idle       time.Duration     `json:"-"`
	Cwd        string            `json:"cwd,omitempty"`
	Rerun      string            `json:"rerun,omitempty"`
	Env        map[string]string `json:"env,omitempty"`

	Repeat     *RepeatDefinition `json:"repeat,omitempty"`
	Each       *EachDefinition   `json:"each,omitempty"`
	Parallel   bool              `json:"parallel,omitempty"`
	Worktree   bool              `json:"worktree,omitempty"`
	OnConflict string            `json:"onConflict,omitempty"`
	Steps      []StepDefinition  `json:"steps,omitempty"`
	Finally    []StepDefinition  `json:"finally,omitempty"`
}

// RememberDefinition is a step's `remember`.
type RememberDefinition struct {
	Topic    string `json:"topic,omitempty"`
	Rule     string `json:"rule,omitempty"`
	Evidence string `json:"evidence,omitempty"`
}

// RepeatDefinition is a block's `repeat`.
type RepeatDefinition struct {
	Until    string            `json:"until,omitempty"`
	While    []CheckDefinition `json:"while,omitempty"`
	Max      int               `json:"max,omitempty"`
	Feedback string            `json:"feedback,omitempty"`
	Stall    int               `json:"stall,omitempty"`
	Every    time.Duration     `json:"-"`
}

// EachDefinition is a block's `each`.
type EachDefinition struct {
	In          string `json:"in,omitempty"`
	Concurrency int    `json:"concurrency,omitempty"`
}

// CheckDefinition is one check of a `contract` or a `while`.
type CheckDefinition struct {
	Label string `json:"label,omitempty"`
	// Run is `run` as shell text, and Argv is `run` as a list.
	Run    string   `json:"-"`
	Argv   []string `json:"-"`
	Assert string   `json:"assert,omitempty"`
	// Check names a contract.Func that is registered with the engine.
	Check    string   `json:"check,omitempty"`
	File     string   `json:"file,omitempty"`
	Contains []string `json:"contains,omitempty"`
	Matches  []string `json:"matches,omitempty"`
	Headings []string `json:"headings,omitempty"`
	MaxLines int      `json:"maxLines,omitempty"`
	Schema   any      `json:"schema,omitempty"`
}

// Build checks a Definition that uses other loops only by path.
func Build(d Definition) (*Loop, error) { return Loader{}.Build(d) }

// Build writes d as a JSON loop file and loads that, so it is checked and pinned like any other.
func (l Loader) Build(d Definition) (*Loop, error) {
	text, err := document.Encode(d, "  ")
	if err != nil {
		return nil, fmt.Errorf("loop %q: %w", d.ID, err)
	}
	name := d.ID
	if idFault(name) != "" {
		name = "definition"
	}
	return l.Parse(filepath.Join(cmp.Or(d.Dir, "."), name+".loop.json"), string(text))
}

// MarshalJSON writes the loop as a JSON loop file.
func (d Definition) MarshalJSON() ([]byte, error) {
	type keys Definition
	return document.Encode(struct {
		keys
		Budget writtenBudget `json:"budget,omitzero"`
	}{keys(d), d.Budget.written()}, "")
}

type writtenBudget struct {
	USD    float64 `json:"usd,omitempty"`
	Tokens int     `json:"tokens,omitempty"`
	Time   string  `json:"time,omitempty"`
}

func (b Budget) written() writtenBudget { return writtenBudget{b.USD, b.Tokens, durationText(b.Time)} }

// MarshalJSON writes the keys as in a JSON loop file.
func (r RepeatDefinition) MarshalJSON() ([]byte, error) {
	type keys RepeatDefinition
	return document.Encode(struct {
		keys
		Every string `json:"every,omitempty"`
	}{keys(r), durationText(r.Every)}, "")
}

// MarshalJSON writes the step as in a JSON loop file.
func (s StepDefinition) MarshalJSON() ([]byte, error) {
	type keys StepDefinition
	run, err := runKey(s.Run, s.Argv)
	if err != nil {
		return nil, fmt.Errorf("step %q: %w", s.ID, err)
	}
	return document.Encode(struct {
		keys
		Run     any           `json:"run,omitempty"`
		Timeout string        `json:"timeout,omitempty"`
		Idle    string        `json:"idle,omitempty"`
		Budget  writtenBudget `json:"budget,omitzero"`
	}{keys(s), run, durationText(s.Timeout), durationText(s.Idle), s.Budget.written()}, "")
}

// MarshalJSON writes the check as in a JSON loop file.
func (c CheckDefinition) MarshalJSON() ([]byte, error) {
	type keys CheckDefinition
	run, err := runKey(c.Run, c.Argv)
	if err != nil {
		return nil, err
	}
	return document.Encode(struct {
		keys
		Run any `json:"run,omitempty"`
	}{keys(c), run}, "")
}

func runKey(shell string, argv []string) (run any, err error) {
	switch {
	case shell != "" && argv != nil:
		err = errors.New("both Run and Argv are set; keep one")
	case shell != "":
		run = shell
	case argv != nil:
		run = argv
	}
	return run, err
}

func durationText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}
