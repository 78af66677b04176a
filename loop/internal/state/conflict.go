package state

import (
	"fmt"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// rerunAddress is that of the next branch of n to run again. It counts on from n's last branch,
// so that no address of the run has two meanings.
func (n *node) rerunAddress() string {
	return address.Address(n.address).WithIndex(n.width() + n.reruns).String()
}

// rerun starts a branch again, on the tree with which its merge conflicted.
func (s *State) rerun(n *node) *Action {
	block := &journal.Block{Kind: stored.BlockBranch, Again: n.toRerun.address}
	a := record(n, journal.Record{Type: journal.TypeBlockStarted, Block: block})
	a.Record.Address = n.rerunAddress()
	a.Kind, a.Work = Open, s.work(n)
	return a
}

// startRerun puts a new branch in the place of one that conflicted. It is merged before those after it.
func (s *State) startRerun(n *node, base string) {
	first := n.toRerun
	b, steps := n.newBranch(first.index, n.rerunAddress(), base)
	b.branch.first, b.meter = first, first.meter
	if n.step.Kind == spec.Parallel {
		n.inner.forget(steps)
	}
	n.branches[first.index], n.merged = b.branch, first.index
	n.toRerun, n.tree.Checkpoint = nil, base
	n.reruns++
	s.runBranch(b, steps)
}

// conflictHint tells the first agent of a branch that runs again where its earlier work is.
func (s *State) conflictHint(n *node) string {
	for at := n.parent; at != nil; at = at.parent {
		if at.branch == nil || at.branch.first == nil || n.step.Kind != spec.Agent {
			continue
		}
		if firstAgent(at.branchSteps(at.branch.index), at.frame.prefix) == n.id {
			merge := at.branch.first.conflict
			return fmt.Sprintf("This task was done once, but other work has since changed %s, so none of it was "+
				"applied. Do it again on the files as they are now. The earlier change is in %s",
				list(merge.Conflicts), filepath.Join(s.dir, merge.Saved))
		}
	}
	return ""
}
