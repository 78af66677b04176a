package state

import (
	"slices"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// A run that redoes its parent's failures reuses the branches that passed, whatever their order. So a failed branch
// begins among the reused records, where it keeps its number, and is held until its block has room for it.
// As it has begun, an `end` step in another branch does not keep it from going on.

// redo moves the run from where its reused records left the tree to where its parent did.
func (s *State) redo(r *journal.Record) {
	s.Redone = s.Redone || !r.Reused
	for _, n := range slices.Clone(s.live) {
		n.tree.Checkpoint = r.Redo.Checkpoint
		// A new failure takes back only new work: the rest has been built on.
		if n.made != nil {
			n.made = &made{onlyArtifacts: n.made.onlyArtifacts}
		}
		switch {
		case !n.step.Worktree:
		case n.branch != nil:
			n.branch.base, n.branch.beforeSetup = r.Redo.Checkpoint, ""
		case n.hasOpened() && !n.finishing:
			n.base = r.Redo.Checkpoint
			s.takeMerged(n, r)
		}
	}
	all := changes{}
	for _, group := range r.Redo.Changes {
		for _, path := range group.Paths {
			all.add(r.Seq, checkpoint.Span{Path: path, From: group.Before, To: group.After}, "")
		}
	}
	s.root.value.changes = all
}

// takeMerged keeps the branches of n that the parent has merged from being merged again.
func (s *State) takeMerged(n *node, r *journal.Record) {
	merged := map[string]bool{}
	for _, at := range r.Redo.Merged {
		merged[at] = true
	}
	for _, b := range n.branches[n.merged:] {
		if merged[b.address] && !b.mergedBefore {
			b.mergedBefore = true
			for _, span := range b.changes.spans() {
				noteChange(n, r.Seq, span, "")
			}
		}
	}
	if n.phase == merging {
		s.afterBranch(n)
	}
}

// isHeld reports whether n lies in a branch that is held. A stop ends such a branch as it does any other.
func (s *State) isHeld(n *node) bool {
	for at := n; at != nil; at = at.parent {
		if at.held {
			return !s.halts(n) && !s.single()
		}
	}
	return false
}

// heldBranches returns the first branch of n that is held, and how many are.
func (s *State) heldBranches(n *node) (first *node, count int) {
	for _, b := range slices.Backward(s.live) {
		if b.parent == n && b.held {
			first, count = b, count+1
		}
	}
	return first, count
}
