package state

import (
	"time"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Kind is what an Action asks of the driver.
type Kind int

// The kinds of action.
const (
	// Record: append Action.Record.
	Record Kind = iota
	// Start: record step_started, make it durable, run the attempt, record step_result.
	Start
	// Recover: an earlier driver started the attempt and left no result. Record it as interrupted.
	Recover
	// Observe: record the effects since Work.Base.
	Observe
	// Rebase: record a checkpoint of the tree, for the checks that follow.
	Rebase
	// Check: run Work.Checks, once all records are durable. Record the effects
	// of any commands among them, then the contract.
	Check
	// Rollback: save and restore Work.Undo, and record that.
	Rollback
	// Open: append Action.Record, a block_started, with a checkpoint of the tree.
	Open
	// EndBranch: append Action.Record, the block_ended of a branch with its own tree, and then remove that tree.
	EndBranch
	// Merge: merge Work.Branch if it is OK, else save it, and record that.
	Merge
	// Commit: record a checkpoint, make Work.Commit, and record a decision.
	Commit
	// End: append Action.Record, the run's last.
	End
)

// Action is one thing for the driver to do.
type Action struct {
	Kind   Kind
	Record *journal.Record
	Work   *Work
}

func (a *Action) startsOrWaits() bool {
	return a.Kind == Start || a.Work != nil && !a.Work.NotBefore.IsZero()
}

// Work describes an attempt, with every expression in it evaluated.
type Work struct {
	journal.Place
	Step *spec.Step
	Tree Tree
	// Concurrent is the address of the innermost branch around it that may run while another does, or empty.
	Concurrent string
	// Cleanup marks a `finally` step, which runs outside the budget and after a stop.
	Cleanup bool
	// Try is the number that counts against `attempts`.
	Try int
	// Cwd is relative to the tree. Env holds KEY=value pairs.
	Cwd    string
	Env    []string
	Writes []string
	// Artifacts are the names of those that it may write.
	Artifacts []string

	// NotBefore is when a wait ends. Until then the driver sleeps, and does not act.
	NotBefore time.Time
	// Prompt is an agent's, with the hint. Embed says that it has fallen back to prompt delivery.
	Prompt  string
	Binding journal.Binding
	Embed   bool
	// FallbackFor is the step's own executor, if that of Binding stands in for it.
	FallbackFor string
	Talk        Talk
	// Notes are for an agent's prompt.
	Notes []DueNote
	// Argv and Stdin are a command's.
	Argv  []string
	Stdin string
	// Topic, Rule and Evidence are for the memory store.
	Topic, Rule, Evidence string

	// Started and Result are the attempt's records so far, and Base the checkpoint of its last effects.
	Started *journal.Started
	Result  *journal.Result
	Base    string
	Changed []string
	Checks  []PendingCheck
	// Rechecks counts the times that a person has had them run again.
	Rechecks int

	Undo   *Undo
	Branch *Branch
	Commit *UsersCommit
}

// PendingCheck is a check to run. With no Spec, its result is known already.
type PendingCheck struct {
	journal.Check
	Spec *spec.Check
	Argv []string
	Path string
	File contract.File
}

// Undo is what a rollback restores.
type Undo struct {
	Reason string
	Files  []checkpoint.Span
	// Artifacts are the versions to give back. With OnlyArtifacts, the tree is left as it is.
	Artifacts     []journal.Artifact
	OnlyArtifacts bool
	// Whole says that the attempt was alone in its tree, and that all it did is undone.
	Whole bool
	// Head is the checkpoint whose HEAD to restore, in a tree that vernier made.
	Head string
	// Before is the tree before the work that is undone, and Name that of the folder in which that work is saved.
	Before, Name string
	// Gaps are the changes that others made between the steps of that work. A commit in one is theirs.
	Gaps []checkpoint.Span
}

// Branch is a finished branch that had its own tree.
type Branch struct {
	Address          string
	OK               bool
	Base, Checkpoint string
	// BeforeSetup is its tree as set-up found it, if it had one. Base is then the tree as set-up left it.
	BeforeSetup string
	// Before is set if an earlier driver began the merge. It is the tree as that one found it.
	Before  string
	Changes []checkpoint.Span
	// Commits is the bundle of those that it made, relative to the run's folder.
	Commits string
}

// work describes the latest attempt of n.
func (s *State) work(n *node) *Work {
	w := &Work{Place: n.place(), Step: n.step, Tree: *n.tree, Cleanup: n.cleanup, Try: n.used + 1}
	if n.try != nil {
		w.Started, w.Result, w.Base = n.try.started, n.try.result, n.try.base
		w.Rechecks = n.try.rechecks
	}
	return w
}
