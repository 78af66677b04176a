package journal

import (
	"encoding/json"
	"time"
)

// Kind is what the policy decided.
type Kind string

// The kinds of decision.
const (
	Continue Kind = "continue"
	Retry    Kind = "retry"
	Iterate  Kind = "iterate"
	Escalate Kind = "escalate"
	Stop     Kind = "stop"
)

// Decision follows an attempt, a pass or a person's answer.
type Decision struct {
	Kind      Kind   `json:"kind"`
	Summary   string `json:"summary"`
	RetryHint string `json:"retryHint,omitempty"`
	// Cause is empty after a success.
	Cause Cause `json:"cause,omitempty"`
	// Error is why a step failed, where the run goes on from that. Expressions read it as the step's `error`.
	Error string `json:"error,omitempty"`
	// Free marks an attempt that used up none of `attempts`.
	Free bool `json:"free,omitempty"`
	// HandedOn marks a retry that is left to another worker of a pool, as this one lacks a login or a set-up.
	HandedOn bool `json:"handedOn,omitempty"`
	// BudgetOf is the address of the step, block or item whose own budget is spent.
	BudgetOf string `json:"budgetOf,omitempty"`
	// End is set for an `end` step.
	End *End `json:"end,omitempty"`
	// Commit is the closing commit that was made as the user's.
	Commit string `json:"commit,omitempty"`
}

// End is how an `end` step ends its loop.
type End struct {
	// Status is Done or Stopped.
	Status Status `json:"status"`
	Reason string `json:"reason"`
}

// Cause says why the work did not simply go on.
type Cause string

// The causes of a decision.
const (
	CauseFailed       Cause = "failed"       // the attempt or its checks failed
	CauseScope        Cause = "scope"        // a change out of scope
	CauseSetup        Cause = "setup"        // a bad login or set-up
	CauseOutage       Cause = "outage"       // a rate limit or an outage
	CauseUnloaded     Cause = "unloaded"     // a bound skill did not reach the model
	CauseConversation Cause = "conversation" // a conversation could not go on as it was
	CauseInterrupted  Cause = "interrupted"  // the attempt was cut short
	CauseBudget       Cause = "budget"       // the run's budget is spent
	CauseOwnBudget    Cause = "own_budget"   // the budget of a step, block or item is spent
	CauseStall        Cause = "stall"        // the passes of a repeat change nothing
	CauseEnd          Cause = "end"          // an `end` step says stopped
	CausePasses       Cause = "passes"       // a repeat reached its max
	CauseConflict     Cause = "conflict"     // branches overlap, or did not merge
	CauseExpression   Cause = "expression"   // an expression could not be evaluated
	CauseCommit       Cause = "commit"       // the closing commit was refused
	CauseHooks        Cause = "hooks"        // the closing commit would run a hook that the run has changed
	CauseSecret       Cause = "secret"       // a secret that a step needs cannot be restored
	CauseRejected     Cause = "rejected"     // a person said no
	CauseCancelled    Cause = "cancelled"    // the run was cancelled
)

// Wait says that the next attempt waits out a rate limit or an outage, or that a repeat pauses.
type Wait struct {
	DurationMs int64  `json:"durationMs"`
	Reason     string `json:"reason"`
	// Reset says that it lasts until a time that the provider named.
	Reset bool `json:"reset,omitempty"`
	// Pause says that it is the pause of `every`, between two passes.
	Pause bool `json:"pause,omitempty"`
}

// WaitEnded says that a person has cut a wait short.
type WaitEnded struct {
	// By is the name of their account.
	By string `json:"by,omitempty"`
}

// Waiting is the wait of a run that has nothing else to do. It is no record.
type Waiting struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// Question is what an `ask` step put to a person.
type Question struct {
	Text string `json:"text"`
	// Schema is the JSON Schema that an approval's input must meet, if the step has one.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Edit names the artifact that the person may change before they answer.
	Edit string `json:"edit,omitempty"`
}

// Verdict is what a person said.
type Verdict string

// The verdicts.
const (
	Approve  Verdict = "approve"
	Reject   Verdict = "reject"
	TryAgain Verdict = "retry"
	// Recheck runs the checks of an escalated attempt again, and not the attempt.
	Recheck Verdict = "recheck"
)

// Answer is a person's word on a question or an escalation.
type Answer struct {
	Verdict Verdict         `json:"verdict"`
	Note    string          `json:"note,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
	// Unchecked are the paths that had changed, by an approval, since the run's steps and checks last saw them.
	// vernier fills it in.
	Unchecked []string `json:"unchecked,omitempty"`
	// By is the name of the account that answered.
	By string `json:"by,omitempty"`
}
