package journal

import (
	"encoding/json"
	"time"
)

// Started is durable before its attempt begins.
type Started struct {
	// ExecutorID is ScriptExecutor for a command and MemoryExecutor for `recall` and `remember`.
	ExecutorID string    `json:"executorId"`
	Skills     *Delivery `json:"skills,omitempty"`
	// Writes is the attempt's scope, and Checkpoint the tree before it.
	Writes     []string `json:"writes,omitempty"`
	Checkpoint string   `json:"checkpoint,omitempty"`
	// Artifacts are the names of those that it may write, and must leave.
	Artifacts []string `json:"artifacts,omitempty"`
	// Files begins the name of each of its evidence files, as "0003-review" does.
	Files string `json:"files,omitempty"`
	// FallbackFor is the step's own executor, if ExecutorID stands in for it.
	FallbackFor  string        `json:"fallbackFor,omitempty"`
	Conversation *Conversation `json:"conversation,omitempty"`
	// Notes are the numbers of the notes in its prompt.
	Notes []int `json:"notes,omitempty"`
}

// The executors of steps that are not agents.
const (
	ScriptExecutor = "script"
	MemoryExecutor = "memory"
)

// Delivery says which skills an attempt got, and how.
type Delivery struct {
	Resolved []Skill `json:"resolved"`
	// Delivery is "native" or "prompt".
	Delivery string  `json:"delivery,omitempty"`
	BoundBy  string  `json:"boundBy,omitempty"`
	Offered  []Skill `json:"offered,omitempty"`
	// OfferedBy is the layer, and OfferedVia is "native", "mcp" or "path".
	OfferedBy  string `json:"offeredBy,omitempty"`
	OfferedVia string `json:"offeredVia,omitempty"`
}

// The statuses of an attempt.
const (
	AttemptCompleted   = "completed"
	AttemptFailed      = "failed"
	AttemptInterrupted = "interrupted"
)

// Result is what an attempt gave, before its checks.
type Result struct {
	Status    string          `json:"status"`
	Text      string          `json:"text"`
	Truncated bool            `json:"truncated,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
	// OutputValid is false when the attempt failed or its answer broke the step's schema.
	OutputValid bool `json:"outputValid"`
	ExitCode    int  `json:"exitCode"`
	// Error is the cause of a failure or of an invalid output, and Advice what to do.
	Error  string `json:"error,omitempty"`
	Advice string `json:"advice,omitempty"`
	// Class is "login", "setup", "rate_limit", "outage", "budget", "timeout", "overflow",
	// "declined", "gone" or "failed".
	Class        string      `json:"class,omitempty"`
	RetryAfterMs int64       `json:"retryAfterMs,omitempty"`
	Evidence     []Evidence  `json:"evidence"`
	Usage        Usage       `json:"usage"`
	Skills       []SkillLoad `json:"skills,omitempty"`
	// ResetAt is when a usage limit ends, if the provider said.
	ResetAt time.Time `json:"resetAt,omitzero"`
	// Conversation is what the attempt left that can be taken up.
	Conversation *Kept     `json:"conversation,omitempty"`
	Refusals     []Refusal `json:"refusals,omitempty"`
	// Login says what was billed, and Provider and Model who answered, as far as the agent tells.
	Login    string `json:"login,omitempty"`
	Provider string `json:"provider,omitempty"`
	Model    string `json:"model,omitempty"`
}

// Evidence is a file that an attempt left.
type Evidence struct {
	// Role is "prompt", "events", "final", "stdout", "stderr" or "log".
	Role string `json:"role"`
	// Path is relative to the run's folder, so that a run can move.
	Path string `json:"path"`
}

// Usage is what an attempt consumed.
type Usage struct {
	// InputTokens counts all input, and CachedTokens the part of it that was read from a cache.
	InputTokens  int `json:"inputTokens"`
	OutputTokens int `json:"outputTokens"`
	CachedTokens int `json:"cachedTokens"`
	// CostUSD is nil when the cost is unknown. A command costs zero.
	CostUSD    *float64 `json:"costUsd"`
	DurationMs int64    `json:"durationMs"`
}

// SkillLoad says how we know that a skill reached the model.
type SkillLoad struct {
	Name string `json:"name"`
	// Evidence is "embedded", "invoked", "read", "served" or "none".
	Evidence string `json:"evidence"`
	// Offered marks a skill that the agent was free to leave.
	Offered bool `json:"offered,omitempty"`
	// Earlier says that an earlier attempt of the conversation got the skill. With the evidence "none",
	// a compaction has since taken it away.
	Earlier bool `json:"earlier,omitempty"`
	// Damage lists the files of its snapshot that the attempt changed or deleted.
	Damage []string `json:"damage,omitempty"`
}

// SkillEvent is something that an agent asked of the skills server. The
// record's time is the time of the request.
type SkillEvent struct {
	// Event is "activated", "deactivated", "tool_called" or "tool_blocked".
	Event  string `json:"event"`
	Skill  string `json:"skill"`
	Tool   string `json:"tool,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Effects is what an attempt, or then its checks, did to the tree.
type Effects struct {
	Observation Observation `json:"observation"`
	// Before and After are the checkpoints that were compared.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Checks marks the effects of a contract's commands, and Cut that they were interrupted.
	Checks bool `json:"checks,omitempty"`
	Cut    bool `json:"cut,omitempty"`
	// Committed says that HEAD is at another commit in After than in Before.
	Committed bool `json:"committed,omitempty"`
	// Artifacts are the new versions of those that it changed. UnexpectedArtifacts names the ones out of scope,
	// with those still open from earlier attempts.
	Artifacts           []Artifact `json:"artifacts,omitempty"`
	UnexpectedArtifacts []string   `json:"unexpectedArtifacts,omitempty"`
	// Secrets are the changed files that hold a secret, as far as 20 for each.
	Secrets []SecretFile `json:"secrets,omitempty"`
}

// Observation judges changes against a step's `writes`. Paths are relative to the workdir.
type Observation struct {
	Changed []string `json:"changed"`
	// Kinds gives, for each of Changed, "created", "modified", "deleted", "mode" or "linked".
	Kinds   []string `json:"kinds,omitempty"`
	Allowed bool     `json:"allowed"`
	// Unexpected lists the changes out of scope, with those still open from earlier attempts.
	Unexpected []string `json:"unexpected"`
}

// Checkpoint stores the tree before checks that follow no attempt of this driver.
type Checkpoint struct {
	Checkpoint string `json:"checkpoint"`
}

// RollbackRequest says that a person has asked for an attempt to be undone.
// Until a Rollback follows, any part of that may have been done.
type RollbackRequest struct {
	// By is the account's name.
	By string `json:"by,omitempty"`
}

// Rollback says that files were put back as they were before an attempt.
type Rollback struct {
	// Reason is "out_of_scope", "unfinished", or "failed" for an `onFailure: rollback`.
	Reason string   `json:"reason"`
	Paths  []string `json:"paths"`
	// Artifacts are the versions that artifacts were given back.
	Artifacts []Artifact `json:"artifacts,omitempty"`
	// Saved holds what was undone, relative to the run's folder.
	Saved string `json:"saved,omitempty"`
	// Edited are those of Paths that someone had changed since the attempt. Only Saved has those edits now.
	Edited []string `json:"edited,omitempty"`
	// SavedCommits is a git bundle with the commits that were undone, relative to the run's folder.
	SavedCommits string `json:"savedCommits,omitempty"`
	// KeptCommits says that the attempt's commits were left, as someone had committed since.
	KeptCommits bool `json:"keptCommits,omitempty"`
	// Repositories are the nested ones that the attempt had cloned or begun. Saved has them now.
	Repositories []string `json:"repositories,omitempty"`
	// Committed are those of Paths whose undone change is still in the commit at HEAD.
	// Commit names that, unless some of them are in a nested repository.
	Committed []string `json:"committed,omitempty"`
	Commit    string   `json:"commit,omitempty"`
	// Staged are those whose undone change is still in the index.
	Staged []string `json:"staged,omitempty"`
	// Shared are the paths that were not put back, as other working trees use them too.
	Shared []string `json:"shared,omitempty"`
	// After is the checkpoint of the restored tree.
	After string `json:"after,omitempty"`
}

// Contract is the result of an attempt's checks, or of a `while`.
type Contract struct {
	Valid  bool    `json:"valid"`
	Checks []Check `json:"checks"`
}

// Check is the result of one check.
type Check struct {
	Label  string `json:"label"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
	// Undecided marks a check of a `while` that said neither yes nor no, as when its program is missing.
	Undecided bool `json:"undecided,omitempty"`
}
