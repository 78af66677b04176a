package loop

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// planReload binds today's loop and skills in place of those that the run has pinned, and makes that its loop.
func (r *Run) planReload(o Resume, m *move) (*Plan, error) {
	meta := r.state.Meta
	switch {
	case o.away:
		return nil, errors.New("a run on a pool keeps the files that it was submitted with")
	case meta.Trial != nil:
		return nil, fmt.Errorf("run %s is a trial of eval %s, which measures the files that it pinned",
			r.ID(), meta.Trial.EvalID)
	}
	l, err := r.todaysLoop(o.Reload, m)
	if err != nil {
		return nil, err
	}
	warnings, err := r.vet(l, r.past[1:])
	if err != nil {
		return nil, r.notReloaded(err)
	}
	pl := r.project.newPlan(l, Options{
		Workdir:  cmp.Or(o.Workdir, r.state.Workdir),
		Bindings: r.project.inheritAll(r.loop, l, r.state.Bindings, o.Bindings),
		NoSkills: o.NoSkills,
		Sandbox:  meta.Sandbox,
	})
	pl.Budget = o.Budget.over(givenBudget(r).over(pl.Budget))
	pl.bind()
	if err := pl.checkTreeOf(r); err != nil {
		return nil, r.notReloaded(err)
	}
	// The workdir is taken as the new loop needs it, which may be the first to write.
	r.loop, r.Warnings = l, slices.Concat(r.Warnings, warnings, pl.Warnings)
	return pl, nil
}

// checkTreeOf says why the plan cannot work in the tree that a run already has.
func (pl *Plan) checkTreeOf(r *Run) error {
	meta := r.state.Meta
	if was, now := r.loop.Branch, pl.Loop.Branch; was != nil && now != nil && was.String() != now.String() {
		pl.warnf("the loop's `branch` has changed, and the work stays on %s", meta.Branch.Name)
	}
	if meta.Worktree != nil || meta.Source != "" {
		return nil
	}
	for _, s := range pl.Steps {
		if s.Spec.Rollback {
			return fmt.Errorf("step %q has `onFailure: rollback`, which needs a worktree, and run %s has none",
				s.StepID, r.ID())
		}
	}
	usesBranch := func(s *Step) bool { return s.Spec.Loop != nil && s.Spec.Loop.Branch != nil }
	if pl.Loop.Branch != nil || slices.ContainsFunc(pl.Steps, usesBranch) {
		return fmt.Errorf("a loop with `branch` needs a worktree, and run %s has none", r.ID())
	}
	return nil
}

func (r *Run) notReloaded(why error) error {
	return fmt.Errorf("run %s cannot go on with today's files:\n%w\n"+
		"nothing was recorded; `vernier fork %[1]s --at STEP` starts a new run with them", r.ID(), why)
}

// vet says why another loop could not go on from some of the run's records, which follow its first.
func (r *Run) vet(l *spec.Loop, records []journal.Record) (warnings []string, err error) {
	meta := r.state.Meta
	if l.ID != meta.LoopID {
		return nil, fmt.Errorf("the loop keeps its id: it was %q, and is now %q", meta.LoopID, l.ID)
	}
	s, err := foldOnto(r, meta, records)
	if err != nil {
		return nil, err
	}
	return s.Vet(r.project.Interrupt, l)
}

// inheritAll is inherit, with what a run's flags must have said about steps that they could not name.
func (p *Project) inheritAll(was, l *spec.Loop, recorded map[string]journal.Binding, flags Bindings) Bindings {
	all := p.inherit(l, recorded, flags)
	byRole, cleared := map[string]string{}, map[string]bool{}
	walkLoop(was, func(id string, _ int, step *spec.Step) {
		b := recorded[id]
		if b.ExecutorBy == stored.ByFlag {
			byRole[step.Role] = cmp.Or(byRole[step.Role], b.ExecutorID)
		}
		// That is what --no-skills leaves.
		cleared[id] = b.BoundBy == stored.ByFlag && len(b.Skills)+len(b.Offered) == 0
	})
	walkLoop(l, func(id string, _ int, step *spec.Step) {
		if step.Kind != spec.Agent {
			return
		}
		keys := (&Step{StepID: id, Declared: step.Role, Spec: step}).Keys()
		_, layer := bound(keys, all.Executors, p.Bindings.Executors, "")
		if layer == stored.ByStep && p.Executors[step.Role] == nil && byRole[step.Role] != "" {
			all.Executors[id] = byRole[step.Role]
		}
		if _, layer := bound(keys, all.Offer, nil, nil); layer != stored.ByFlag && cleared[id] {
			all.Offer[id] = []string{}
		}
	})
	return all
}

// pinReload pins the plan of planReload, and returns the record of that unless nothing differs.
func (r *Run) pinReload(pl *Plan) ([]journal.Record, error) {
	pinned := pinnedOf(pl.Loop)
	var err error
	if pinned.Bindings, err = r.pins.bindings(pl.Steps); err != nil {
		return nil, err
	}
	d, err := r.compare(pl.Loop, pinned.Bindings)
	if err != nil {
		return nil, err
	}
	sameBindings := maps.EqualFunc(r.state.Bindings, pinned.Bindings, sameBinding)
	if pinned.Digest == r.loops.latest.Digest && sameBindings {
		r.Warnings = append(r.Warnings, "nothing was reloaded: today's loop, prompts and skills are those of the run")
		return nil, nil
	}
	if err := r.refuseOwnChanges(d.sources); err != nil {
		return nil, r.notReloaded(err)
	}
	if err := r.saveReloaded(pl.Loop); err != nil {
		return nil, err
	}
	r.Reloaded = r.recorder.secrets.With(fixedEnv(pl.Loop)).Mask(d.text)
	reload := &journal.Reload{Required: true, Pinned: pinned, LoopVersion: pl.Loop.Version, Changed: d.names}
	return []journal.Record{{Type: journal.TypeReload, Reload: reload}}, r.pins.sync()
}

func sameBinding(a, b journal.Binding) bool {
	return a.ExecutorID == b.ExecutorID &&
		fingerprint(a.Skills) == fingerprint(b.Skills) && fingerprint(a.Offered) == fingerprint(b.Offered)
}
