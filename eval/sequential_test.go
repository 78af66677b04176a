package eval

import (
	"math"
	"slices"
	"testing"

	"github.com/vernier-loops/vernier/journal"
)

// outcomesOf ends every trial of a design: those of the passing variants pass, and the others fail.
func outcomesOf(d design, passing ...string) (outcomes []Outcome) {
	for _, t := range d.trials() {
		o := Outcome{Trial: t, Result: Failed}
		if slices.Contains(passing, t.Variant) {
			o.Result = Passed
		}
		outcomes = append(outcomes, o)
	}
	return outcomes
}

func TestASequentialVerdictNeedsFortyTimesTheComparisons(t *testing.T) {
	for _, c := range []struct {
		variants, pairs int
		passing         string
		e               float64
		want            Verdict
	}{
		{2, 8, "1", 43.05, Better},
		{2, 8, "0", 43.05, Worse},
		{3, 10, "1", 125.53, Better},
	} {
		d := simulatedDesign(20, slices.Repeat([][]float64{{0}}, c.variants))
		d.StopEarly = true
		all := outcomesOf(d, c.passing)
		if v := d.report(all[:(c.pairs-1)*c.variants]).Variants[1]; v.Verdict != WithinNoise || !v.Provisional {
			t.Errorf("%+v: one pair earlier: %+v", c, v)
		}
		r := d.report(all[:c.pairs*c.variants])
		if v := r.Variants[1]; v.Verdict != c.want || v.Provisional || math.Abs(v.Difference.Pairs.E-c.e) > 0.01 {
			t.Errorf("%+v: %s, %+v", c, v.Verdict, v.Difference.Pairs)
		}
		if done := r.Status == journal.Done; done != (c.variants == 2) {
			t.Errorf("%+v: the eval is %s", c, r.Status)
		}
	}
}

func TestPairsCountInTheirScheduledOrder(t *testing.T) {
	d := simulatedDesign(20, [][]float64{{0}, {0}})
	d.StopEarly = true
	all := outcomesOf(d, "1")
	// The third round's first trial is still running.
	if pairs := d.report(slices.Delete(slices.Clone(all), 4, 5)).Variants[1].Difference.Pairs; pairs.Wins != 2 {
		t.Errorf("past a running trial: %+v", pairs)
	}
	all[4].Result = Outage
	if v := d.report(all[:18]).Variants[1]; v.Verdict != Better || v.Difference.Pairs.Wins != 8 {
		t.Errorf("past an unscored trial: %s, %+v", v.Verdict, v.Difference.Pairs)
	}
	// Trials that were running at the verdict do not take it back.
	copy(all[18:], outcomesOf(d, "0")[18:])
	if v := d.report(all).Variants[1]; v.Verdict != Better {
		t.Errorf("after later losses: %s", v.Verdict)
	}
}
