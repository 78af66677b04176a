package state

import (
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/artifactname"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// fanOut starts the next branch, if there is room for it.
func (s *State) fanOut(n *node) *Action {
	if !n.fansOut() || n.finishing || s.halts(n) {
		return nil
	}
	next, held := s.heldBranches(n)
	switch {
	case n.cutShort && next == nil:
		return nil
	case n.toRerun != nil:
		return s.rerun(n)
	case next == nil && len(n.branches) == n.width(), n.children-held >= n.step.Concurrency:
		return nil
	}
	// An escalation holds back the items that have not begun. The branches of a
	// `parallel` all begin at once, so none of them is left to hold back.
	if n.step.Kind == spec.Each && slices.ContainsFunc(s.live, func(other *node) bool { return other.phase == gated }) {
		return nil
	}
	if next == nil {
		next, _ = n.nextBranch()
	}
	// Branches whose scopes overlap take turns, in input order.
	if slices.ContainsFunc(s.live, func(other *node) bool {
		return other.parent == n && !other.held && s.takeTurns(next, other)
	}) {
		return nil
	}
	return openBranch(next)
}

func openBranch(b *node) *Action {
	return record(b, journal.Record{Type: journal.TypeBlockStarted, Block: &journal.Block{Kind: stored.BlockBranch}})
}

// takeTurns reports whether two branches of a block may write the same file or artifact.
func (s *State) takeTurns(a, b *node) bool {
	_, _, sameArtifact := artifactname.Overlap(s.branchArtifacts(a), s.branchArtifacts(b))
	return sameArtifact || !a.step.Worktree && overlapping(s.branchWrites(a), s.branchWrites(b))
}

// branchWrites returns the scopes of a branch's steps, as far as they can be
// known before it runs. The others are held apart as their attempts start.
func (s *State) branchWrites(b *node) [][]string {
	if b.writes == nil {
		b.writes = [][]string{}
		s.visitSteps(b.branchSteps(b.branch.index), s.env(b, b.inner), func(step *spec.Step, env spec.Env) {
			if writes, err := globs(step, env); err == nil && len(writes) > 0 {
				b.writes = append(b.writes, writes)
			}
		})
	}
	return b.writes
}

// visitSteps visits steps and those inside them, each with what its expressions can know before any has run.
func (s *State) visitSteps(steps []*spec.Step, env spec.Env, visit func(*spec.Step, spec.Env)) {
	for _, step := range steps {
		visit(step, env)
		s.visitSteps(step.Finally, env, visit)
		inner := env
		switch step.Kind {
		case spec.Each:
			items, _ := step.In.List(env)
			for inner.Index, inner.Item = range items {
				s.visitSteps(step.Steps, inner, visit)
			}
		case spec.Uses:
			if block, err := s.opening(step, env); err == nil {
				inner.Input, _ = contract.Decode(block.Input)
				inner.Step = func(string) spec.StepValue { return spec.StepValue{} }
				s.visitSteps(slices.Concat(step.Loop.Steps, step.Loop.Finally), inner, visit)
			}
		default:
			s.visitSteps(step.Steps, env, visit)
		}
	}
}

func overlapping(these, those [][]string) bool {
	for _, a := range these {
		for _, b := range those {
			if _, _, overlap := scope.Overlap(a, b); overlap {
				return true
			}
		}
	}
	return false
}

// branchSteps returns the steps of a block's branch.
func (n *node) branchSteps(index int) []*spec.Step {
	if n.step.Kind == spec.Parallel {
		return n.step.Steps[index : index+1]
	}
	return n.step.Steps
}

// nextBranch returns the node of the next branch of n, and its steps.
func (n *node) nextBranch() (*node, []*spec.Step) {
	i := len(n.branches)
	return n.newBranch(i, address.Address(n.address).WithIndex(i).String(), n.base)
}

// newBranch makes the node of a branch. If that has a tree of its own, it starts from base.
func (n *node) newBranch(index int, at, base string) (*node, []*spec.Step) {
	b := &node{
		address: at, step: n.step, parent: n, id: n.id, iteration: n.iteration,
		frame: n.frame, inner: n.inner, value: &value{}, tree: n.tree, cleanup: n.cleanup,
	}
	if n.step.Kind == spec.Each {
		b.inner = newFrame(n.inner, n.inner.input)
		// The item is JSON that the journal's reader has parsed once already.
		b.inner.item, _ = contract.Decode(n.items[index])
		b.inner.index, b.meter = index, ownMeter(n.step)
		if n.step.Rollback {
			b.made = &made{onlyArtifacts: n.step.Worktree}
		}
	}
	if n.step.Worktree {
		b.tree = &Tree{Address: at, Checkpoint: base}
	}
	b.branch = &branch{index: index, address: at, frame: b.inner, base: base, meter: b.meter}
	return b, n.branchSteps(index)
}

func (s *State) startBranch(n *node, held bool) {
	b, steps := n.nextBranch()
	b.held = held
	n.branches = append(n.branches, b.branch)
	if n.step.Kind == spec.Each {
		n.value.items = n.branches
	}
	s.runBranch(b, steps)
}

func (s *State) runBranch(b *node, steps []*spec.Step) {
	if s.single() {
		// The workdir is the copy of whichever tree the one step had.
		b.tree.Address = ""
	}
	b.parent.children++
	s.add(b)
	s.runSteps(b, steps)
}

func (s *State) mergedBranch(n *node, r *journal.Record) {
	b := n.branches[n.merged]
	n.merged++
	n.mergeBefore = ""
	if len(r.Merge.Conflicts) > 0 {
		b.conflict = r.Merge
		b.err = fmt.Sprintf("%s conflicts with earlier changes in %s, and is saved unmerged in %s",
			b.address, list(r.Merge.Conflicts), r.Merge.Saved)
		if n.step.RetryConflicts && b.first == nil {
			n.toRerun = b
		}
	}
	if r.Merge.Merged && len(r.Merge.Changed)+len(r.Merge.Commits) > 0 {
		s.tookMerge(n, r)
	}
	s.afterBranch(n)
}
