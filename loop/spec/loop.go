// Package spec reads loop files and checks all that can be known before a run: their keys,
// schemas, expressions and references. A loaded Loop never changes and is safe for concurrent use.
package spec

import (
	"time"

	"github.com/expr-lang/expr/checker/nature"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/internal/source"
)

// Loop is a checked loop.
type Loop struct {
	ID, Version, Summary string
	// Trust is "active" or "draft".
	Trust string
	// Source is the absolute path of the loop file, or the name of a loop that has no file.
	Source string
	// Input is never nil.
	Input          *contract.Schema
	Budget         Budget
	Steps, Finally []*Step
	// Returns is nil if the loop returns nothing.
	Returns *Value
	// Branch names the branch of the run's worktree, and Commit is the message of its closing commit.
	// Either may be nil.
	Branch, Commit *Template
	// Language is the version of the loop language, and the defaults, with which it was read.
	Language language.Rules

	name    string // in bundle
	bundle  *Bundle
	input   nature.Nature
	returns nature.Nature
	// size and depth count steps and nesting, through the loops that it uses.
	size, depth int
}

// Budget bounds a run, a step, a block or an item. Zero means no bound.
type Budget struct {
	USD    float64
	Tokens int
	Time   time.Duration
}

// Kind says what a step is.
type Kind string

// The kinds of step.
const (
	Agent    Kind = "agent"
	Command  Kind = "command"
	Ask      Kind = "ask"
	Recall   Kind = "recall"
	Remember Kind = "remember"
	Uses     Kind = "uses"
	End      Kind = "end"
	Block    Kind = "block"
	Repeat   Kind = "repeat"
	Each     Kind = "each"
	Parallel Kind = "parallel"
)

// Step is one step or block. Fields that do not apply to its Kind are zero.
type Step struct {
	ID   string
	Kind Kind
	Pos  source.Pos
	If   *Expr

	Prompt *Template
	// Role is the executor that an agent declares, "agent" by default, and "script" for a command.
	Role                 string
	RolePos              source.Pos
	Skills, Offer, Tools []Name
	// Commands, if any, are the patterns that narrow Shell.
	Commands []string
	// Conversation is empty for a fresh one, Continue, or the id of the step whose conversation it takes up.
	Conversation string
	// MaxWait is nil unless the step says how long to wait for a usage limit or an outage.
	MaxWait *time.Duration

	Run   *Run
	Stdin *Template

	// Edit names the artifact that the person may change, and may be nil.
	Question, Edit *Template
	// Recall has a Topic. Remember has a Topic, a Rule and perhaps Evidence.
	Topic, Rule, Evidence *Template

	// Loop is the loop that the step uses; steps that use one file share it. With may be nil.
	Loop *Loop
	With *Value

	// End is "done" or "stopped". Reason may be nil.
	End    string
	Reason *Template

	Output   *contract.Schema
	Contract []*Check
	Writes   []*Template
	// Artifacts are names in the run's folder of artifacts.
	Artifacts []*Template
	// Attempts and Timeout are never zero. On a repeat, Timeout bounds the checks of While.
	Attempts int
	Timeout  time.Duration
	// Idle is how long an attempt may give no output, or zero.
	Idle time.Duration
	// Budget is for each item of an each.
	Budget Budget
	// Cwd fails to render a path that leaves the workdir.
	Cwd *Template
	Env []Var

	Steps, Finally  []*Step
	Until, Feedback *Expr
	While           []*Check
	Max             int
	// Stall and Every are zero for a repeat that does not have them.
	Stall int
	Every time.Duration
	In    *Expr
	// Concurrency is how many branches of an each or a parallel block may run at once.
	Concurrency int

	// The flags stand together, since each that stands alone takes eight bytes.

	Shell, AllowFailure, Worktree bool
	// NoTools is `reads: false`, Revert is `outOfScope: revert`, and RerunAsk is `rerun: ask`.
	NoTools, Revert, RerunAsk bool
	// Rollback is `onFailure: rollback`, which is for each item of an each.
	Rollback bool
	// RetryConflicts is `onConflict: retry`.
	RetryConflicts bool
	// KeepsPasses says that an expression reads a repeat's `passes`.
	KeepsPasses bool
}

// Name is a skill's or a tool's name, and where it was written.
type Name struct {
	Text string
	Pos  source.Pos
}

// Var is an environment variable.
type Var struct {
	Name  string
	Value *Template
}

// Run is a command: either shell text or an argument list.
type Run struct {
	Shell string
	Argv  []*Template
	Pos   source.Pos

	// honoursShebang is false in a loop that the first release pinned.
	honoursShebang bool
}

// Check is one check of a contract or of `while`. Exactly one of Run, Assert, Path and Func is set.
type Check struct {
	Label  string
	Run    *Run
	Assert *Expr
	Path   *Template
	// File is what the file at Path must be like, with expressions as written. Expect fills them in.
	File contract.File
	// Func names a check that is registered in Go.
	Func string
	Pos  source.Pos

	contains, headings []*Template
}
