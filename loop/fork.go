package loop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Fork says where a new run branches off a stored one, and what changes from there.
type Fork struct {
	// At is the id or the address of the first step to run again.
	At string
	// Load reads the loop as it is today, given the path that the parent read it
	// from; skills then come from their sources too. With no Load, the fork has
	// the loop and the skills that the parent pinned.
	Load func(path string) (*spec.Loop, error)
	// Setup is shell text that prepares the copy's ignored files, such as dependencies.
	Setup string

	// Bindings, NoSkills and Budget win over those that the parent was given.
	Bindings Bindings
	NoSkills bool
	Budget   Budget
	NoPark   bool
}

// Fork starts a new run in a private copy of the tree as it was before a step of
// a stored run, with the results before that step reused. It needs its parent no further.
func (p *Project) Fork(ctx context.Context, ref string, f Fork) (*Run, error) {
	o, err := p.interruptedBy(ctx).OriginAt(ref, f.At)
	if err != nil {
		return nil, err
	}
	parent := o.run
	meta, l := parent.state.Meta, o.loop
	options := Options{
		Input:    meta.Inputs,
		Bindings: f.Bindings,
		NoSkills: f.NoSkills,
		Budget:   f.Budget,
		Sandbox:  meta.Sandbox,
		NoPark:   f.NoPark,
		secrets:  meta.Secrets,
	}
	if f.Load != nil {
		if l, err = f.Load(meta.Pinned.Source); err == nil {
			err = o.fits(l)
		}
		if err != nil {
			return nil, fmt.Errorf("today's loop %q cannot go on from %s of run %s: %w\n"+
				"fork at an earlier step, or pass --pinned to use the loop as that run pinned it",
				meta.LoopID, o.Address(), parent.ID(), err)
		}
		options.Bindings = p.inherit(l, o.bindings, f.Bindings)
	}
	pl := p.newPlan(l, options)
	if f.Load == nil {
		pl.pinned, pl.pinnedIn = o.bindings, parent.pins
	}
	pl.Budget = f.Budget.over(givenBudget(parent).over(pl.Budget))
	pl.bind()
	r, err := pl.StartIn(ctx, &Copy{Origin: o, Setup: f.Setup})
	if err != nil {
		return nil, err
	}
	r.Warnings = slices.Concat(o.Warnings, pl.Warnings)
	return r, nil
}

// givenBudget returns the limits that a run was given in place of its loop's.
func givenBudget(r *Run) (given Budget) {
	has, own := r.state.Budget, r.loop.Budget
	if has.USD != own.USD {
		given.USD = &has.USD
	}
	if has.Tokens != own.Tokens {
		given.Tokens = &has.Tokens
	}
	if limit := time.Duration(has.TimeMs) * time.Millisecond; limit != own.Time {
		given.Time = &limit
	}
	return given
}

// fits says why a loop could not have produced the origin's records, if it could not.
func (o *Origin) fits(l *spec.Loop) error {
	meta := *o.run.state.Meta
	meta.Parent = nil
	if _, err := state.Conform(o.run.project.Interrupt, l.Input, meta.Inputs); err != nil {
		return fmt.Errorf("the run's input no longer fits: %w", err)
	}
	fold := o.foldUnder
	if o.reloaded() {
		fold = o.foldAndReload
	}
	s, err := fold(l, &meta)
	if err != nil {
		return err
	}
	if _, next := s.TreeOf(o.Address()); !next {
		o.Warnings = append(o.Warnings,
			fmt.Sprintf("in today's loop %s is not the next step; the fork goes on with what is", o.Address()))
	}
	return nil
}

// foldAndReload folds the origin's records under their own loops, and then goes over to l as a reload does.
func (o *Origin) foldAndReload(l *spec.Loop, meta *journal.Meta) (*state.State, error) {
	s, err := foldOnto(o.run, meta, o.kept.Records)
	if err != nil {
		return nil, err
	}
	warnings, err := s.Vet(o.run.project.Interrupt, l)
	o.Warnings = append(o.Warnings, warnings...)
	return s, err
}

// foldUnder folds the origin's records as if l had produced them.
func (o *Origin) foldUnder(l *spec.Loop, meta *journal.Meta) (*state.State, error) {
	was, now := map[string]*spec.Step{}, map[string]*spec.Step{}
	walkLoop(o.loop, func(id string, _ int, step *spec.Step) { was[id] = step })
	walkLoop(l, func(id string, _ int, step *spec.Step) { now[id] = step })
	s, err := foldOnto(&Run{loop: l}, meta, nil)
	if err != nil {
		return nil, err
	}
	for _, r := range o.kept.Records {
		r = *o.run.restore(&r)
		step := now[r.StepID]
		switch {
		case r.StepID == "":
		case step == nil:
			return nil, fmt.Errorf("it has no step %q, whose result would be reused", r.StepID)
		case step.Kind != was[r.StepID].Kind || step.Worktree != was[r.StepID].Worktree:
			return nil, fmt.Errorf("step %q, whose result would be reused, is now of another kind", r.StepID)
		case step.Kind == spec.Recall || step.Kind == spec.Remember:
		case r.Result != nil && r.Result.OutputValid && step.Output != nil:
			if r.Result.Output == nil {
				return nil, fmt.Errorf("step %q now has an `output`, which its recorded result lacks", r.StepID)
			}
			if _, err := state.Conform(o.run.project.Interrupt, step.Output, r.Result.Output); err != nil {
				return nil, fmt.Errorf("the recorded result of %s no longer fits its `output`: %w", r.Address, err)
			}
		}
		if s.Apply(&r) != nil {
			return nil, fmt.Errorf("its steps no longer lead to %s, whose result would be reused", r.Address)
		}
	}
	return s, nil
}

// inherit adds to flags what a run's own flags bound, for each step that the new ones leave alone.
func (p *Project) inherit(l *spec.Loop, recorded map[string]journal.Binding, flags Bindings) Bindings {
	all := Bindings{Executors: map[string]string{}, Skills: map[string][]string{}, Offer: map[string][]string{}}
	library := p.Library()
	refs := func(pins []journal.Skill) []string {
		list := []string{}
		for _, pin := range pins {
			if skill, err := library.Find(pin.Name); err == nil && skill.Dir == pin.Dir {
				list = append(list, pin.Name)
			} else {
				list = append(list, pin.Dir)
			}
		}
		return list
	}
	walkLoop(l, func(id string, _ int, step *spec.Step) {
		if step.Kind != spec.Agent {
			return
		}
		b, keys := recorded[id], (&Step{StepID: id, Declared: step.Role, Spec: step}).Keys()
		if _, layer := bound(keys, flags.Executors, nil, ""); layer != stored.ByFlag && b.ExecutorBy == stored.ByFlag {
			all.Executors[id] = b.ExecutorID
		}
		if _, layer := bound(keys, flags.Skills, nil, nil); layer != stored.ByFlag && b.BoundBy == stored.ByFlag {
			all.Skills[id] = refs(b.Skills)
		}
		if _, layer := bound(keys, flags.Offer, nil, nil); layer != stored.ByFlag && b.OfferedBy == stored.ByFlag {
			all.Offer[id] = refs(b.Offered)
		}
	})
	maps.Copy(all.Executors, flags.Executors)
	maps.Copy(all.Skills, flags.Skills)
	maps.Copy(all.Offer, flags.Offer)
	return all
}

// PlanStep plans one attempt of the agent step that an origin from OriginAt lies
// before, with the loop, the input and the bindings of its run. b wins over those.
func (p *Project) PlanStep(o *Origin, b Bindings) (*Plan, error) {
	if o.run == nil {
		return nil, errors.New("the origin lies in no run")
	}
	if _, agent := o.bindings[o.stepID]; !agent {
		agents := slices.Sorted(maps.Keys(o.bindings))
		if len(agents) == 0 {
			return nil, fmt.Errorf("run %s has no agent step, so no skill can change it", o.run.ID())
		}
		return nil, fmt.Errorf("step %q has no prompt, so no skill can change it; the run's agent steps are: %s",
			o.stepID, some(agents))
	}
	meta := o.run.state.Meta
	pl := p.newPlan(o.loop, Options{Input: meta.Inputs, Bindings: b, Sandbox: meta.Sandbox, secrets: meta.Secrets})
	pl.pinned, pl.pinnedIn, pl.only, pl.Budget = o.bindings, o.run.pins, o.stepID, o.run.state.Budget
	pl.bind()
	pl.checkInput()
	return pl, pl.Err()
}
