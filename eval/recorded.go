package eval

import (
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// markRecorded marks the cells that repeat a recorded step, if that passed on its first attempt.
func (p *Plan) markRecorded(origin *loop.Origin, own *loop.Step, variants []Variant) error {
	records, err := journal.Read(runfolder.Root(p.project.Root()).Run(origin.RunID()).Journal())
	if err != nil {
		return err
	}
	noFault := []journal.Cause{journal.CauseOutage, journal.CauseInterrupted, journal.CauseSetup}
	first := slices.IndexFunc(records, func(r journal.Record) bool {
		ofStep := address.Address(r.Address).Step().String() == origin.Address()
		return ofStep && r.Decision != nil && !slices.Contains(noFault, r.Decision.Cause)
	})
	if first < 0 || records[first].Decision.Cause != "" {
		return nil
	}
	for i, planned := range p.loops {
		c := &p.design.Cells[i]
		v := variants[slices.IndexFunc(variants, func(v Variant) bool { return v.Name == c.Variant })]
		sameSkills := v.isRecorded() || len(v.Skills)+len(own.Skills)+len(own.Offered) == 0
		c.PassedOnce = sameSkills && planned.Steps[0].Resolved == own.Resolved
	}
	return nil
}

// unlikeRecorded returns the failed trials that repeat a recorded step which passed.
// Once any trial has passed there are none, as a copy then has all that the step needs.
func (d *design) unlikeRecorded(outcomes []Outcome) (failed []Outcome) {
	if d.Kind != kindStep {
		return nil
	}
	for _, o := range outcomes {
		if o.Result == Passed {
			return nil
		}
		if o.Result == Failed && d.Cells[d.cellOf(o.Trial)].PassedOnce {
			failed = append(failed, o)
		}
	}
	return failed
}

func lacksSomething(failed []Outcome) string {
	return fmt.Sprintf("the recorded run passed this step, but variant %q has failed %s and no trial has passed; "+
		"the copy of the tree probably lacks something, such as an ignored file. "+
		"Add that with --setup, `worktree.copy` or `worktree.setup`; `vernier show %s` has a failure",
		failed[0].Variant, amount.Count(len(failed), "trial"), failed[0].RunID)
}
