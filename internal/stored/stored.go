// Package stored names the values that records hold in fields of type string. docs/journal.md gives their
// meaning. Stored runs have these values, so none of them may change.
package stored

// The roles of an attempt's evidence files.
const (
	RolePrompt = "prompt"
	RoleEvents = "events"
	RoleFinal  = "final"
	RoleStdout = "stdout"
	RoleStderr = "stderr"
	RoleLog    = "log"
)

// Roles lists those in the order of a record.
var Roles = []string{RolePrompt, RoleEvents, RoleFinal, RoleStdout, RoleStderr, RoleLog}

// The classes of a failed attempt.
const (
	ClassLogin     = "login"
	ClassSetup     = "setup"
	ClassRateLimit = "rate_limit"
	ClassOutage    = "outage"
	ClassBudget    = "budget"
	ClassTimeout   = "timeout"
	ClassFailed    = "failed"
)

// How we know that a skill reached the model.
const (
	LoadEmbedded = "embedded"
	LoadInvoked  = "invoked"
	LoadRead     = "read"
	LoadServed   = "served"
	LoadNone     = "none"
)

// How a skill or a note is delivered, or a skill offered.
const (
	ViaTurn   = "turn"
	ViaNative = "native"
	ViaPrompt = "prompt"
	ViaMCP    = "mcp"
	ViaPath   = "path"
)

// The layer that made a binding.
const (
	ByFlag   = "flag"
	ByConfig = "config"
	ByStep   = "step"
)

// What an agent asked of the skills server.
const (
	SkillActivated   = "activated"
	SkillDeactivated = "deactivated"
	SkillToolCalled  = "tool_called"
	SkillToolBlocked = "tool_blocked"
)

// The kinds of block.
const (
	BlockPlain    = "block"
	BlockRepeat   = "repeat"
	BlockEach     = "each"
	BlockParallel = "parallel"
	BlockUses     = "uses"
	BlockBranch   = "branch"
)

// The kinds of change to a file.
const (
	ChangeCreated  = "created"
	ChangeModified = "modified"
	ChangeDeleted  = "deleted"
	ChangeMode     = "mode"
	ChangeLinked   = "linked"
)

// The reasons for a rollback.
const (
	RollbackOutOfScope = "out_of_scope"
	RollbackUnfinished = "unfinished"
	RollbackFailed     = "failed"
)

// The kinds of work that a run's branch lacks.
const (
	OffPath   = "path"
	OffBranch = "branch"
	OffCommit = "commit"
	OffStash  = "stash"
)
