package executor

import (
	"encoding/json"
	"time"
)

// Result is what came of an attempt.
type Result struct {
	// Text is the agent's last answer, cut to MaxText; Truncated says that it was cut.
	Text      string
	Truncated bool
	// Output is the provider's own structured answer, if it gave one. The engine validates it.
	Output   json.RawMessage
	ExitCode int
	Usage    Usage
	// Loads maps each skill that the agent was seen to load to Invoked or Read.
	Loads map[string]string
	// Failure is nil when the agent finished its turn.
	Failure *Failure

	// Kept is the conversation that the attempt left, or nil if there is none to take up.
	Kept *Kept
	// Refusals are the calls that the agent was not allowed to make.
	Refusals []Refusal
	// Login says what was billed, such as "subscription" or "ANTHROPIC_API_KEY". It is never a credential.
	Login string
	// Provider and Model say who answered, if that is known: "anthropic" and "claude-opus-4-1", for example.
	Provider, Model string
}

// Refusal is a call of a tool that the step's grants, or the user's own rules, did not allow.
type Refusal struct {
	// Tool is the program's name for the tool, and Subject the path or the command. Neither holds a credential.
	Tool, Subject string
	// Reason, if known, says what refused it.
	Reason string
}

// How an agent loaded a skill.
const (
	// Invoked: the agent's skill tool succeeded.
	Invoked = "invoked"
	// Read: it read the snapshot's SKILL.md.
	Read = "read"
)

// Usage is what an attempt consumed, in the same units for every executor.
type Usage struct {
	// InputTokens counts all input, and CachedTokens the part of it that was read from a cache.
	InputTokens, CachedTokens, OutputTokens int
	// CostUSD is nil when the cost is unknown.
	CostUSD *float64
}

// Failure says why an agent did not finish.
type Failure struct {
	Class Class
	// Message is the cause, with no credential in it, and Advice is what to do.
	Message, Advice string
	// RetryAfter is the wait that the provider asked for, if any.
	RetryAfter time.Duration
	// ResetAt is when a usage limit ends, if the provider named a time.
	ResetAt time.Time
}

// Class decides what the engine does about a failure.
type Class string

// The classes of failure.
const (
	// Login and Setup need a person, and escalate at once.
	Login Class = "login"
	Setup Class = "setup"
	// RateLimit and Outage are waited out, and use no attempt.
	RateLimit Class = "rate_limit"
	Outage    Class = "outage"
	// Budget: the agent stopped at Request.MaxUSD.
	Budget Class = "budget"
	// Overflow: the conversation no longer fits the model. Declined: the model would not do the task.
	// The same prompt with a hint would fare no better, so neither is retried in that way.
	Overflow Class = "overflow"
	Declined Class = "declined"
	// Gone: the conversation that the attempt was to take up cannot be. The engine starts a new one.
	Gone Class = "gone"
	// Failed is any other failure. It is retried with a hint.
	Failed Class = "failed"
)
