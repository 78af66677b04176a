package state

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// placed is a step, and where its loop has it.
type placed struct {
	*spec.Step
	id string
	// within names the list that holds it, in words.
	within string
}

// placements returns every step of a loop in order, with those of the loops that it uses.
func placements(l *spec.Loop) []placed {
	all := appendPlaced(nil, l.Steps, "", "the loop's `steps`")
	return appendPlaced(all, l.Finally, "", "the loop's `finally`")
}

func appendPlaced(all []placed, steps []*spec.Step, prefix, within string) []placed {
	for _, step := range steps {
		id := prefix + step.ID
		all = append(all, placed{step, id, within})
		inside, finally, inner := step.Steps, step.Finally, prefix
		if step.Loop != nil {
			inside, finally, inner = step.Loop.Steps, step.Loop.Finally, id+"."
		}
		if len(inside)+len(finally) > 0 {
			all = appendPlaced(all, inside, inner, fmt.Sprintf("the `steps` of %q", id))
			all = appendPlaced(all, finally, inner, fmt.Sprintf("the `finally` of %q", id))
		}
	}
	return all
}

func byID(all []placed) map[string]placed {
	found := make(map[string]placed, len(all))
	for _, p := range all {
		found[p.id] = p
	}
	return found
}

// noteReached notes the step of a record.
func (s *State) noteReached(r *journal.Record) {
	if r.StepID != "" {
		s.started[r.StepID] = s.started[r.StepID] || r.Type != journal.TypeSkipped
	}
}

// Vet says why the run cannot go on with another loop, and warns of new steps that it runs only later.
// It tries the reload, so s is of no further use.
func (s *State) Vet(ctx context.Context, l *spec.Loop) (warnings []string, err error) {
	before, after := placements(s.loop), placements(l)
	was, now := byID(before), byID(after)
	var faults []error
	for _, p := range before {
		if started, reached := s.started[p.id]; reached {
			faults = append(faults, keepsIdentity(p, now[p.id], started))
		}
	}
	if _, err := Conform(ctx, l.Input, s.Meta.Inputs); err != nil {
		faults = append(faults, fmt.Errorf("the run's input no longer fits: %w", err))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	for _, n := range s.live {
		if n != s.root && n.phase != entering && n.branch == nil {
			faults = append(faults, n.mayBecome(ctx, now[n.id].Step))
		}
	}
	for _, p := range after {
		if p.KeepsPasses && s.started[p.id] && !was[p.id].KeepsPasses {
			faults = append(faults, p.Pos.Faultf("block %q has started, and has not kept its `passes` for "+
				"an expression to read", p.id).Hintf("`previous` has the last pass"))
		}
	}
	soon, later := s.toCome()
	s.Loops = map[Pin]*spec.Loop{{}: l}
	faults = append(faults, s.reload(&journal.Reload{}))
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	stillSoon, stillLater := s.toCome()
	passedOver := map[*spec.Step]bool{}
	for _, p := range after {
		_, known := was[p.id]
		_, reached := s.started[p.id]
		due := !known || soon[p.id] || later[p.id] && !stillLater[p.id]
		switch {
		case passedOver[p.Step]:
		case reached || !due || stillSoon[p.id]:
			continue
		case stillLater[p.id]:
			warnings = append(warnings, fmt.Sprintf("step %q lies before where the run is, "+
				"so it first runs in the next pass or item", p.id))
		default:
			faults = append(faults, p.Pos.Faultf("step %q lies before where the run is, so it would never run", p.id).
				Hintf("put it after the steps that have started"))
		}
		// What is said of a block goes for the steps in it.
		for _, inside := range appendPlaced(nil, []*spec.Step{p.Step}, "", "") {
			passedOver[inside.Step] = true
		}
	}
	return warnings, errors.Join(faults...)
}

// keepsIdentity holds a step that has started to its id, kind, nesting and output. One that was skipped may go.
func keepsIdentity(was, now placed, started bool) error {
	switch {
	case now.Step == nil && started:
		return fmt.Errorf("step %q has started, so it keeps its id; the loop no longer has it", was.id)
	case now.Step == nil:
		return nil
	case now.within != was.within:
		return now.Pos.Faultf("the run has reached step %q, so it keeps its place: it was in %s, and is now in %s",
			was.id, was.within, now.within)
	case !started:
		return nil
	case now.Kind != was.Kind:
		return kindChanged(was.id, was.Step, now.Step)
	case !sameSchema(was.Output, now.Output):
		return now.Pos.Faultf("step %q has started, so it keeps its `output`", was.id)
	}
	return nil
}

// sameSchema compares what two schemas say, in whatever order they say it.
func sameSchema(a, b *contract.Schema) bool {
	if a == nil || b == nil {
		return a == b
	}
	// Both are JSON that has been compiled.
	one, _ := contract.Decode(a.JSON())
	other, _ := contract.Decode(b.JSON())
	return reflect.DeepEqual(sortRequired(one), sortRequired(other))
}

func sortRequired(schema any) any {
	switch v := schema.(type) {
	case []any:
		for _, item := range v {
			sortRequired(item)
		}
	case map[string]any:
		for _, inner := range v {
			sortRequired(inner)
		}
		if names, ok := v["required"].([]any); ok {
			sorted := make([]string, len(names))
			for i, name := range names {
				sorted[i] = fmt.Sprint(name)
			}
			slices.Sort(sorted)
			v["required"] = sorted
		}
	}
	return schema
}

// mayBecome refuses the keys that a step cannot gain once it is under way.
func (n *node) mayBecome(ctx context.Context, now *spec.Step) error {
	if now.Rollback && !n.step.Rollback && (n.step.Kind != spec.Each || n.children > 0) {
		return now.Pos.Faultf("step %q is under way, so it cannot gain `onFailure: rollback`", n.id).
			Hintf("`resume --retry --rollback` undoes an escalated attempt")
	}
	if n.input != nil {
		if _, err := Conform(ctx, now.Loop.Input, n.input); err != nil {
			return now.Pos.Faultf("step %q is under way, and the input that it was given no longer fits: %v", n.id, err)
		}
	}
	return nil
}

// toCome returns the ids of the steps that may still start: soon, or only in a later pass or item.
func (s *State) toCome() (soon, later map[string]bool) {
	soon, later = map[string]bool{}, map[string]bool{}
	add := func(to map[string]bool, prefix string, steps ...*spec.Step) {
		for _, p := range appendPlaced(nil, steps, prefix, "") {
			to[p.id] = true
		}
	}
	for _, n := range s.live {
		if !n.hasOpened() {
			add(soon, n.frame.prefix, n.step)
			continue
		}
		if n.runsSteps() {
			add(soon, n.inner.prefix, n.steps...)
		}
		if n.finishing || n.branch != nil {
			continue
		}
		add(soon, n.inner.prefix, n.finally()...)
		switch n.step.Kind {
		case spec.Parallel:
			add(soon, n.inner.prefix, n.step.Steps[len(n.branches):]...)
		case spec.Each:
			if len(n.branches) < n.width() {
				add(later, n.inner.prefix, n.step.Steps...)
			}
		case spec.Repeat:
			add(later, n.inner.prefix, n.step.Steps...)
		}
	}
	return soon, later
}
