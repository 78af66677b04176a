package state

import (
	"slices"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// fanOut starts the next branch, if there is room for it.
func (s *State) fanOut(n *node) *Action {
	if !n.fansOut() || n.finishing || s.halts(n) || len(n.branches) == n.width() || n.children >= n.step.Concurrency {
		return nil
	}
	// An escalation holds back the items that have not begun. The branches of a
	// `parallel` all begin at once, so none of them is left to hold back.
	if n.step.Kind == spec.Each && slices.ContainsFunc(s.live, func(other *node) bool { return other.phase == gated }) {
		return nil
	}
	next, _ := n.nextBranch()
	// Branches whose scopes overlap take turns, in input order.
	if !n.step.Worktree && slices.ContainsFunc(s.live, func(other *node) bool {
		return other.parent == n && overlapping(s.branchWrites(next), s.branchWrites(other))
	}) {
		return nil
	}
	return record(next, journal.Record{Type: journal.TypeBlockStarted, Block: &journal.Block{Kind: stored.BlockBranch}})
}

// branchWrites returns the scopes of a branch's steps, as far as they can be
// known before it runs. The others are held apart as their attempts start.
func (s *State) branchWrites(b *node) [][]string {
	if b.writes == nil {
		steps := b.step.Steps
		if b.step.Kind == spec.Parallel {
			steps = steps[b.branch.index : b.branch.index+1]
		}
		b.writes = appendScopes([][]string{}, steps, s.env(b, b.inner))
	}
	return b.writes
}

func appendScopes(scopes [][]string, steps []*spec.Step, env spec.Env) [][]string {
	for _, step := range steps {
		if writes, err := globs(step, env); err == nil && len(writes) > 0 {
			scopes = append(scopes, writes)
		}
		scopes = appendScopes(scopes, step.Finally, env)
		inner := env
		switch step.Kind {
		case spec.Each:
			items, _ := step.In.List(env)
			for inner.Index, inner.Item = range items {
				scopes = appendScopes(scopes, step.Steps, inner)
			}
		case spec.Uses:
			if block, err := opening(step, env); err == nil {
				inner.Input, _ = contract.Decode(block.Input)
				inner.Step = func(string) spec.StepValue { return spec.StepValue{} }
				scopes = appendScopes(scopes, slices.Concat(step.Loop.Steps, step.Loop.Finally), inner)
			}
		default:
			scopes = appendScopes(scopes, step.Steps, env)
		}
	}
	return scopes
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
