package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Pin names a loop by its files, and by what they mean.
type Pin struct {
	digest   string
	language language.Rules
}

// PinOf returns the name of a pinned loop.
func PinOf(p journal.Pinned) Pin { return Pin{p.Digest, p.Language} }

// Loop returns the loop in force, after any reload.
func (s *State) Loop() *spec.Loop { return s.loop }

// reload gives every live node its step in another loop. It refuses only what would leave the state without
// meaning, so that a stored run always folds. Vet has the other checks.
func (s *State) reload(r *journal.Reload) error {
	l := s.Loops[PinOf(r.Pinned)]
	if l == nil {
		return fmt.Errorf("the loop %s is not among those that the run has pinned", r.Pinned.Digest)
	}
	done := map[*node][]*spec.Step{}
	for _, n := range s.live {
		if n.runsSteps() {
			all := n.sequence()
			done[n] = all[:len(all)-len(n.steps)-1]
		}
	}
	s.loop = l
	var notBegun []*node
	// A step is found through the block around it, which s.live has first.
	for _, n := range s.live {
		if n.phase == entering {
			notBegun = append(notBegun, n)
		} else if err := s.renew(n, done[n.parent]); err != nil {
			return err
		}
	}
	for _, n := range notBegun {
		s.reenter(n, done[n.parent])
	}
	// A fork's reused records have no bindings, as it binds its steps for itself.
	if r.Pinned.Bindings != nil {
		s.Bindings = maps.Clone(r.Pinned.Bindings)
	}
	return nil
}

// runsSteps reports whether n is in the middle of its sequence.
func (n *node) runsSteps() bool { return n.phase == open && (!n.fansOut() || n.finishing) }

// sequence returns all the steps that n runs one after another, or its `finally` steps once it has come to those.
func (n *node) sequence() []*spec.Step {
	switch {
	case n.branch != nil:
		return n.branchSteps(n.branch.index)
	case n.finishing:
		return n.finally()
	case n.step.Kind == spec.Uses:
		return n.step.Loop.Steps
	}
	return n.step.Steps
}

func (n *node) finally() []*spec.Step {
	if n.step.Kind == spec.Uses {
		return n.step.Loop.Finally
	}
	return n.step.Finally
}

func indexOf(steps []*spec.Step, id string) int {
	return slices.IndexFunc(steps, func(step *spec.Step) bool { return step.ID == id })
}

// renew gives a node that has begun its new step. done are the steps that have ended before it.
func (s *State) renew(n *node, done []*spec.Step) error {
	was := n.step
	switch {
	case n == s.root:
		n.step = &spec.Step{Kind: spec.Block, Steps: s.loop.Steps, Finally: s.loop.Finally}
		n.inner.conformInput(s.loop, s.Meta.Inputs)
		return nil
	case n.branch != nil:
		n.step, n.writes, n.artifacts = n.parent.step, nil, nil
		n.inner.input = n.parent.inner.input
	default:
		steps := n.parent.sequence()
		at := indexOf(steps, was.ID)
		if at < 0 {
			return fmt.Errorf("step %q is under way, and is no longer in its place", n.id)
		}
		for _, earlier := range done {
			if i := indexOf(steps, earlier.ID); i > at {
				return steps[i].Pos.Faultf("step %q came before %q in this run, and would now run a second time",
					n.frame.prefix+earlier.ID, n.id)
			}
		}
		n.step, n.parent.steps = steps[at], steps[at+1:]
		if err := n.keepsShape(was); err != nil {
			return err
		}
	}
	n.limit += n.step.Attempts - was.Attempts
	if n.input != nil {
		n.inner.conformInput(n.step.Loop, n.input)
	}
	// The budget of an `each` is that of its items. One that is new counts from here.
	if n.meter == nil && (n.step.Kind == spec.Each) == (n.branch != nil) {
		n.meter = ownMeter(n.step)
	}
	if !n.step.Rollback && n.made != nil && !n.made.failed {
		n.made = nil
	}
	return nil
}

// keepsShape says why what n has done so far cannot be read as the work of its new step.
func (n *node) keepsShape(was *spec.Step) error {
	now := n.step
	sameID := func(a, b *spec.Step) bool { return a.ID == b.ID }
	switch {
	case now.Kind != was.Kind:
		return kindChanged(n.id, was, now)
	case !n.hasOpened():
	case now.Worktree != was.Worktree:
		return now.Pos.Faultf("block %q is under way, so it keeps `worktree: %t`", n.id, was.Worktree)
	case now.Kind == spec.Parallel && !slices.EqualFunc(was.Steps, now.Steps, sameID):
		return now.Pos.Faultf("block %q is under way, so it keeps its branches and their order", n.id)
	}
	return nil
}

// hasOpened reports whether n is a block that has got past its `if` and its list or input.
func (n *node) hasOpened() bool {
	held := (n.phase == gated || n.phase == answered) && n.before == entering
	return n.isBlock() && n.phase != entering && !held
}

func kindChanged(id string, was, now *spec.Step) error {
	return now.Pos.Faultf("step %q has started, so it keeps its kind: it was %s, and is now %s", id, was.Kind, now.Kind)
}

// reenter replaces a node that has no record yet by the step that now follows those that are done.
func (s *State) reenter(n *node, done []*spec.Step) {
	parent, next := n.parent, 0
	steps := parent.sequence()
	for _, earlier := range done {
		next = max(next, indexOf(steps, earlier.ID)+1)
	}
	s.remove(n)
	parent.steps = steps[next:]
	s.nextStep(parent)
}

// conformInput fills in the defaults of fields that a loop's input has gained. Vet refuses one that no longer fits.
func (f *frame) conformInput(l *spec.Loop, given []byte) {
	if filled, err := l.Input.Conform(given); err == nil {
		f.input, _ = contract.Decode(filled) // Conform has just written it.
	}
}
