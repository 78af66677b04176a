package state

import (
	"cmp"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// made is what a step, block or item with `onFailure: rollback` has done to its tree since it began.
type made struct {
	changes changes
	// before is the tree as its first work found it.
	before string
	// gaps are the times between its steps in which someone else changed the tree, as pairs of checkpoints.
	gaps []checkpoint.Span
	// artifactsBefore has the earlier versions of the artifacts that it changed.
	artifactsBefore artifact.Set
	// onlyArtifacts is set for an item with a tree of its own, which is not merged if it fails.
	onlyArtifacts bool
	// failed is set by a failure that the run goes on from. A later stop does not take that back.
	failed bool
}

// noteFailure makes the rollback of n due, if it has one and the run goes on from its failure.
func (s *State) noteFailure(n *node) {
	if n.made != nil && n.err != "" && n.failureAllowed() && !s.halts(n) {
		n.made.failed = true
	}
}

// noteGap notes that n finds its tree at another checkpoint than the run has left it at.
func (s *State) noteGap(n *node, found string) {
	if found == n.tree.Checkpoint || len(s.concurrentWith(n)) > 0 {
		return
	}
	for at := n; at != nil && at.tree == n.tree; at = at.parent {
		if at.made != nil && at.made.before != "" {
			at.made.gaps = append(at.made.gaps, checkpoint.Span{From: n.tree.Checkpoint, To: found})
		}
	}
}

func (n *node) undoDue() bool {
	m := n.made
	return m != nil && m.failed && (n.madeInTree() || len(m.artifactsBefore) > 0)
}

// madeInTree reports whether a rollback of n has anything to do in its tree.
func (n *node) madeInTree() bool {
	m := n.made
	return !m.onlyArtifacts && m.before != "" && (len(m.changes.files) > 0 || m.before != n.tree.Checkpoint)
}

// undoFailure takes back all that n has done, its commits included.
func (s *State) undoFailure(n *node) *Action {
	w := s.work(n)
	w.Base = n.tree.Checkpoint
	w.Undo = &Undo{
		Reason: stored.RollbackFailed, Files: n.made.changes.spans(), Whole: true, Gaps: n.made.gaps,
		Before: n.made.before, Head: n.made.before, Name: address.Address(n.address).FileName() + "-failed",
		Artifacts: n.made.artifactsBefore.List(), OnlyArtifacts: !n.madeInTree(),
	}
	return &Action{Kind: Rollback, Work: w}
}

func (s *State) undidFailure(n *node, r *journal.Record) {
	files := n.made.changes.files
	n.made = nil
	for _, path := range r.Rollback.Paths {
		noteChange(n, r.Seq, checkpoint.Span{Path: path, From: n.tree.Checkpoint, To: files[path].from}, "")
	}
	s.changeArtifacts(n, r.Rollback.Artifacts)
	for _, c := range s.conversations {
		if c.Kept != nil && address.Address(c.step).Within(address.Address(n.address)) {
			for _, path := range undone(r.Rollback) {
				c.undone[path] = true
			}
		}
	}
	n.tree.Checkpoint = cmp.Or(r.Rollback.After, n.tree.Checkpoint)
	if !n.isBlock() {
		s.finish(n, n.err)
	}
}
