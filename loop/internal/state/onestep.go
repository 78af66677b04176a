package state

import (
	"github.com/vernier-loops/vernier/journal"
)

// single reports whether the run consists of one attempt of one step. All else in it stays as its parent had it.
func (s *State) single() bool { return s.Meta.Parent != nil && s.Meta.Parent.Only }

// only returns that step, unless a stop has ended it before its attempt.
func (s *State) only() *node {
	if !s.single() {
		return nil
	}
	return s.nodes[s.Meta.Parent.Address]
}

func (s *State) isOnly(n *node) bool { return s.only() == n }

// ending returns the decision that has ended a run of one step, if one has.
func (s *State) ending() *journal.Decision {
	if s.last == nil && s.single() && s.only() == nil {
		return s.stop
	}
	return s.last
}

// TreeOf returns the tree of a step that is under way or next, as it was last seen.
func (s *State) TreeOf(address string) (Tree, bool) {
	if n := s.nodeAt(address); n != nil {
		return *n.tree, true
	}
	return Tree{}, false
}
