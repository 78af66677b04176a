package state

import (
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// setups is what the records say of how the run's trees are set up.
type setups struct {
	// Setup is in force, after any resume.
	Setup journal.Setup
	// SetupDue says that the run's own tree is not ready to work in.
	SetupDue bool
	// Setups has the checkpoints around each set-up of that tree, in order.
	Setups []checkpoint.Span
	// SetupOpen says that one has begun, and that no record says how it left the tree.
	SetupOpen bool
	// SetupWarnings are those of all trees.
	SetupWarnings []string
}

// setUp applies a record of a set-up to the run or to a branch, and reports whether n has a tree of its own.
func (s *State) setUp(n *node, r *journal.Record) bool {
	ended := r.SetupEnded
	if n != s.root && (n.branch == nil || !n.step.Worktree) {
		return false
	}
	if n == s.root && !r.Reused {
		s.SetupDue = ended == nil || !ended.OK
		s.SetupOpen = ended == nil || !ended.OK && ended.After == ""
	}
	if ended == nil {
		return true
	}
	if !r.Reused {
		s.SetupWarnings = append(s.SetupWarnings, ended.Warnings...)
	}
	if n == s.root && ended.After != "" {
		s.Setups = append(s.Setups, checkpoint.Span{From: ended.Before, To: ended.After})
	}
	if !ended.OK || ended.After == "" {
		return true
	}
	n.tree.Checkpoint = ended.After
	if n != s.root {
		// A file that only set-up has changed is not the branch's to merge.
		n.branch.base, n.branch.beforeSetup = ended.After, ended.Before
	}
	return true
}

// HasBegun reports whether the tree of a branch has been set up or changed since the branch started.
func (s *State) HasBegun(branch string) bool {
	n := s.nodeAt(branch)
	return n.branch.beforeSetup != "" || n.tree.Checkpoint != n.branch.base
}

// MayHandOnTree reports whether the block of a branch has items that must wait for another to end.
func (s *State) MayHandOnTree(branch string) bool {
	block := s.nodeAt(branch).parent
	return block.width() > block.step.Concurrency && block.reruns == 0
}
