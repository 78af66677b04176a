package state

import (
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// concurrentWork is an attempt or a merge, as those that share its tree see it.
type concurrentWork struct {
	scope scope.Scope
	// left is the tree as it left it, or empty while it is still at work.
	left string
}

// beginAttempt makes a the attempt of n, and notes that it and the others at work in its tree are concurrent.
func (s *State) beginAttempt(n *node, a *attempt) {
	a.self = &concurrentWork{scope: a.scope}
	n.try = a
	if a.base == "" {
		return
	}
	s.noteGap(n, a.base)
	n.tree.Checkpoint = a.base
	n.noteTree(a.base, false)
	s.noteConcurrent(n)
}

func (s *State) noteConcurrent(n *node) {
	a := n.try
	for _, other := range s.othersInFlight(n) {
		other.try.besideOthers, a.besideOthers = true, true
	}
	for _, other := range s.concurrentWith(n) {
		other.try.concurrent = append(other.try.concurrent, a.self)
		a.concurrent = append(a.concurrent, other.try.self)
	}
}

// concurrentWith returns the other attempts that are in flight in n's tree.
func (s *State) concurrentWith(n *node) []*node {
	return slices.DeleteFunc(s.othersInFlight(n), func(other *node) bool { return other.tree != n.tree })
}

// end tells the concurrent attempts how this one left the tree.
func (a *attempt) end() { a.self.left = a.base }

// origin returns the checkpoint that has path as it should be after n's
// attempt, or "" if a concurrent attempt is free to change it.
func (n *node) origin(path string) string {
	if from, ok := n.outOfScope[path]; ok {
		return from
	}
	for _, other := range slices.Backward(n.try.concurrent) {
		if other.scope.Allows(path) {
			return other.left
		}
	}
	return n.try.base
}

// Judge sorts what changed in the tree since a Work's Base into the attempt's
// own changes, those of concurrent attempts and those out of scope. differing
// picks the spans whose two sides differ.
func (s *State) Judge(
	w *Work, after string, seen []checkpoint.Change, differing func([]checkpoint.Span) ([]checkpoint.Span, error),
) (*journal.Effects, error) {
	n := s.nodeAt(w.Address)
	candidates := maps.Clone(n.outOfScope)
	for _, c := range seen {
		if n.try.scope.Allows(c.Path) {
			continue
		}
		if from := n.origin(c.Path); from != "" {
			if candidates == nil {
				candidates = map[string]string{}
			}
			candidates[c.Path] = from
		}
	}
	o := journal.Observation{Changed: []string{}, Unexpected: []string{}}
	if len(candidates) > 0 {
		outOfScope, err := differing(spansTo(candidates, after))
		if err != nil {
			return nil, err
		}
		for _, span := range outOfScope {
			o.Unexpected = append(o.Unexpected, span.Path)
		}
		slices.Sort(o.Unexpected)
	}
	for _, c := range seen {
		_, wasOut := n.outOfScope[c.Path]
		_, isOut := slices.BinarySearch(o.Unexpected, c.Path)
		if wasOut || isOut || n.try.scope.Allows(c.Path) {
			o.Changed, o.Kinds = append(o.Changed, c.Path), append(o.Kinds, c.Kind)
		}
	}
	o.Allowed = len(o.Unexpected) == 0
	return &journal.Effects{
		Observation: o,
		Before:      n.try.base,
		After:       after,
		Checks:      n.try.observed || n.isBlock(),
	}, nil
}

func spansTo(from map[string]string, to string) []checkpoint.Span {
	spans := make([]checkpoint.Span, 0, len(from))
	for _, path := range slices.Sorted(maps.Keys(from)) {
		spans = append(spans, checkpoint.Span{Path: path, From: from[path], To: to})
	}
	return spans
}

func (s *State) observed(n *node, r *journal.Record) {
	e, a := r.Effects, n.try
	var outOfScope map[string]string
	if len(e.Observation.Unexpected) > 0 {
		outOfScope = map[string]string{}
	}
	for _, path := range e.Observation.Unexpected {
		outOfScope[path] = n.origin(path)
	}
	for i, path := range e.Observation.Changed {
		kind := ""
		if i < len(e.Observation.Kinds) {
			kind = e.Observation.Kinds[i]
		}
		if a.touched == nil {
			a.touched = map[string]string{}
		}
		if _, known := a.touched[path]; !known {
			a.touched[path] = e.Before
		}
		if a.result != nil && a.cutOff() {
			n.noteHalfDone(path)
		}
		noteChange(n, r.Seq, checkpoint.Span{Path: path, From: e.Before, To: e.After}, kind)
	}
	s.observedArtifacts(n, e)
	n.noteTree(e.Before, e.Committed)
	n.outOfScope, n.tree.Checkpoint = outOfScope, e.After
	a.base, a.observed = e.After, true
}

func (s *State) tookMerge(n *node, r *journal.Record) {
	literals := make([]string, len(r.Merge.Changed))
	for i, path := range r.Merge.Changed {
		literals[i] = scope.Literal(path)
		noteChange(n, r.Seq, checkpoint.Span{Path: path, From: r.Merge.Before, To: r.Merge.After}, "")
	}
	n.tree.Checkpoint = r.Merge.After
	merge := &concurrentWork{scope: scope.New(literals), left: r.Merge.After}
	for _, other := range s.concurrentWith(n) {
		other.try.concurrent = append(other.try.concurrent, merge)
	}
}
