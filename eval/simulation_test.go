package eval

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// experiments returns the share of 2,000 seeded experiments in which some variant gets one of the verdicts.
// rates has the chance of a pass, by variant and case.
func experiments(trials int, rates [][]float64, verdicts ...Verdict) float64 {
	d := design{Rounds: trials}
	for c := range rates[0] {
		d.Cases = append(d.Cases, evalCase{Name: strconv.Itoa(c)})
	}
	for v := range rates {
		for _, c := range d.Cases {
			d.Cells = append(d.Cells, cell{Case: c.Name, Variant: strconv.Itoa(v)})
		}
	}
	random, order, found := rand.New(rand.NewPCG(1, uint64(trials))), d.trials(), 0
	outcomes := make([]Outcome, len(order))
	for range 2000 {
		for i, t := range order {
			outcomes[i] = Outcome{Trial: t, Result: Failed}
			if random.Float64() < rates[t.Variant[0]-'0'][t.Case[0]-'0'] {
				outcomes[i].Result = Passed
			}
		}
		if slices.ContainsFunc(
			d.report(outcomes).Variants, func(v VariantResult) bool { return slices.Contains(verdicts, v.Verdict) },
		) {
			found++
		}
	}
	return float64(found) / 2000
}

func TestEqualVariantsAreSeldomCalledDifferent(t *testing.T) {
	for _, trials := range []int{5, 8, 12, 40} {
		worst := 0.0
		for _, rates := range [][][]float64{
			{{0.5}, {0.5}}, {{0.2}, {0.2}}, {{0.9}, {0.9}}, {{0.5}, {0.5}, {0.5}, {0.5}}, {{0.1, 0.5, 0.9}, {0.1, 0.5, 0.9}},
		} {
			share := experiments(trials, rates, Better, Worse)
			if worst = max(worst, share); share > 0.06 {
				t.Errorf("%d trials of %v: called different in %.1f%%", trials, rates, 100*share)
			}
		}
		t.Logf("%d trials: called different in at most %.1f%%", trials, 100*worst)
	}
}

func TestARealRiseIsFound(t *testing.T) {
	for _, trials := range []int{5, 8, 12, 40} {
		share := experiments(trials, [][]float64{{0.4}, {0.8}}, Better)
		if t.Logf("%d trials: found in %.1f%%", trials, 100*share); trials == 40 && share < 0.9 {
			t.Error("that is under 90%")
		}
	}
}
