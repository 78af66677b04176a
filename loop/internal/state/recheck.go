package state

import (
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/journal"
)

// noRecheck says why it is of no use to run the checks of a gate's attempt again. It is empty if it may be.
func (s *State) noRecheck(n *node) string {
	a, cause := n.try, n.gate.Cause
	switch {
	case n.question != nil:
		return "it is a question"
	case n.isBlock() || a == nil:
		return "no attempt of it has failed a check"
	case n.leftScope():
		return "its changes out of scope are still open"
	case a.result.Status != journal.AttemptCompleted:
		return "the attempt itself did not finish well"
	case cause != journal.CauseFailed && (cause != journal.CauseExpression || n.before != checking):
		return "it does not wait because of a check"
	case len(undone(a.rollback)) > 0:
		return "its changes were undone"
	}
	// A person can supply a missing artifact, and those checks come last.
	own := s.ownChecks(n)
	own = own[:len(own)-len(a.started.Artifacts)]
	if i := slices.IndexFunc(own, func(c journal.Check) bool { return !c.Passed }); i >= 0 {
		return fmt.Sprintf("only a new attempt can pass %s", own[i].Label)
	}
	return ""
}

// recheck puts the attempt of n in flight again, just before its checks.
// They start from the tree as it is then, so what a person has mended meanwhile is not blamed on the attempt.
func (s *State) recheck(n *node) (ok bool) {
	a := n.try
	if a == nil || a.result == nil {
		return false
	}
	a.contract, a.stale, a.concurrent = nil, true, nil
	a.rechecks++
	a.self = &concurrentWork{scope: a.scope}
	n.phase = checking
	s.noteConcurrent(n)
	return true
}

// rebased takes the checkpoint from which the checks of n start.
func (s *State) rebased(n *node, checkpoint string) {
	n.try.base, n.try.stale = checkpoint, false
	if n.try.rechecks > 0 {
		s.noteGap(n, checkpoint)
		n.tree.Checkpoint = checkpoint
	}
}

// Unobserved is an attempt whose driver was killed before it had recorded the attempt's changes.
type Unobserved struct {
	Address string
	Tree    Tree
	// Base is the checkpoint from which they will be measured.
	Base string
}

// Unobserved returns the attempts that will be charged with whatever has changed in their trees.
func (s *State) Unobserved() (all []Unobserved) {
	for _, n := range s.live {
		if !n.inFlight() || n.try == nil || n.try.base == "" {
			continue
		}
		if n.phase == running || n.phase == observing || n.phase == checking && s.checksUnrecorded(n) {
			all = append(all, Unobserved{n.place().Address, *n.tree, n.try.base})
		}
	}
	return all
}

// checksUnrecorded reports whether a driver that died may have left the effects of n's checks unrecorded.
// One that left in good order has not, so later edits are nobody's fault.
func (s *State) checksUnrecorded(n *node) bool {
	return s.Outcome == nil && !n.try.stale && s.mayHaveChecked(n)
}
