package loop

import (
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/loop/spec"
)

// longRepeat is the `max` from which a repeat of agents is advised to have a `stall`.
const longRepeat = 5

// checkRollback refuses an `onFailure: rollback` that would undo the work of another branch too.
func (pl *Plan) checkRollback(s *Step) {
	if !s.Spec.Rollback || pl.only != "" {
		return
	}
	if !slices.ContainsFunc(s.outward(), func(b *Step) bool { return b.Spec.AllowFailure }) {
		pl.warnf("`onFailure` does nothing for step %q: without `allowFailure`, a failure waits for a person", s.StepID)
	}
	inner := s
	for _, block := range s.outward() {
		// A block's `finally` steps run after its branches, in the tree around it.
		inBranch := !slices.Contains(block.Spec.Finally, inner.Spec)
		inner = block
		switch {
		case !inBranch:
		case block.Spec.Worktree:
			return
		case block.Spec.Concurrency > 1:
			fault := s.Spec.Pos.Faultf("step %q has `onFailure: rollback`, but the branches of %q share one tree, "+
				"so it would undo the work of the others too", s.StepID, block.StepID)
			s.fail(fault.Hintf("add `worktree: true` to %q", block.StepID))
			return
		}
	}
}

// CheckWorkdir says why Start would refuse to run the loop in the user's own tree,
// or on a named branch, if it would.
func (pl *Plan) CheckWorkdir() error {
	switch {
	case pl.options.asksForWorktree() || pl.repository != nil:
		return nil
	case pl.inWorktree():
		return pl.checkWorktree()
	case pl.Loop.Commit != nil:
		pl.warnf("the loop's `commit` does nothing here, as only a worktree has a closing commit; add --worktree")
	}
	usesBranch := func(s *Step) bool { return s.Spec.Loop != nil && s.Spec.Loop.Branch != nil }
	if i := slices.IndexFunc(pl.Steps, usesBranch); i >= 0 {
		return fmt.Errorf("step %q uses a loop that has `branch`, and so runs only in a worktree: "+
			"add --worktree, or give this loop a `branch` too", pl.Steps[i].StepID)
	}
	i := slices.IndexFunc(pl.Steps, func(s *Step) bool { return s.Spec.Rollback })
	if i < 0 {
		return nil
	}
	return fmt.Errorf("step %q has `onFailure: rollback`, which takes back files and commits, "+
		"so the loop runs only in a worktree: add --worktree", pl.Steps[i].StepID)
}

// adviseStall warns of a long repeat in which agents may change nothing, pass after pass.
func (pl *Plan) adviseStall(s *Step, inside []*Step) {
	step := s.Spec
	writes := func(s *Step) bool { return s.Kind == spec.Agent && len(s.Spec.Writes) > 0 }
	if step.Max >= longRepeat && step.Stall == 0 && step.Every == 0 && slices.ContainsFunc(inside, writes) {
		pl.warnf("block %q may pay for %d passes even if its agent is stuck; "+
			"`stall: 2` under its `repeat` ends it after two passes that changed nothing", s.StepID, step.Max)
	}
}
