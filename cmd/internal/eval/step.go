package eval

import (
	"fmt"

	"github.com/vernier-loops/vernier/loop"
)

// OfStep drafts an eval of one recorded step. With no variants, it compares no skills with the recorded ones.
func OfStep(p *loop.Project, run, step string, r Request) (*Draft, error) {
	origin, err := p.OriginAt(run, step)
	if err != nil {
		return nil, err
	}
	// Faults wait for the variants' own plans, which may bind the step otherwise.
	own, err := p.PlanStep(origin, loop.Bindings{})
	if own == nil {
		return nil, err
	}
	tested, arms := own.Steps[0], r.arms()
	if len(arms) == 0 {
		if err == nil && len(tested.Skills)+len(tested.Offered) == 0 {
			return nil, fmt.Errorf(
				"step %q had no skills, so say what to compare, as in --variant none= --variant new=house-style",
				tested.StepID,
			)
		}
		arms = []Arm{{Name: "none"}, {Name: recorded, Skills: []string{recorded}}}
	}
	d := newDraft(p, kindStep, own.Loop.ID+"-"+tested.StepID,
		fmt.Sprintf("%s of run %s", origin.Address(), origin.RunID()), r)
	d.Cases = []Case{{Setup: r.Setup, Tested: []string{tested.StepID}, Calls: Calls{Once: 1, Most: 1}}}
	d.origins = append(d.origins, origin.Save)
	d.warn(origin.Warnings...)
	if len(tested.Spec.Contract) == 0 {
		d.warn(
			fmt.Sprintf("step %q has no contract, so any well-formed answer within its `writes` passes", tested.StepID),
		)
	}
	return d, d.cross(arms, r, func(_ *Case, b loop.Bindings) (*loop.Plan, error) { return p.PlanStep(origin, b) })
}
