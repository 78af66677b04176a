package eval

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"testing"
)

// simulatedDesign has a variant for each row of rates, which gives the chance of a pass in each case.
func simulatedDesign(trials int, rates [][]float64) design {
	d := design{Rounds: trials}
	for c := range rates[0] {
		d.Cases = append(d.Cases, evalCase{Name: strconv.Itoa(c)})
	}
	for v := range rates {
		for _, c := range d.Cases {
			d.Cells = append(d.Cells, cell{Case: c.Name, Variant: strconv.Itoa(v)})
		}
	}
	return d
}

func simulate(outcomes []Outcome, order []Trial, rates [][]float64, random *rand.Rand) {
	for i, t := range order {
		outcomes[i] = Outcome{Trial: t, Result: Failed}
		if random.Float64() < rates[t.Variant[0]-'0'][t.Case[0]-'0'] {
			outcomes[i].Result = Passed
		}
	}
}

// experiments returns the share of 2,000 seeded experiments in which some variant gets one of the verdicts.
func experiments(trials int, rates [][]float64, verdicts ...Verdict) float64 {
	d := simulatedDesign(trials, rates)
	random, order, found := rand.New(rand.NewPCG(1, uint64(trials))), d.trials(), 0
	outcomes := make([]Outcome, len(order))
	for range 2000 {
		simulate(outcomes, order, rates, random)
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

// stoppingEarly runs 1,000 seeded evals that look after every round, and stop as a real one does. It returns
// the share with a verdict other than `within noise`, and the mean number of trials of each variant.
func stoppingEarly(rounds int, rates [][]float64) (different, trialsEach float64) {
	const evals = 1000
	d := simulatedDesign(rounds, rates)
	d.StopEarly = true
	random, order := rand.New(rand.NewPCG(2, uint64(rounds))), d.trials()
	outcomes := make([]Outcome, len(order))
	for range evals {
		simulate(outcomes, order, rates, random)
		// A verdict stays once it is reached, so the last look says whether any look had one.
		tests := d.sequences(outcomes)
		if !slices.ContainsFunc(slices.Collect(maps.Values(tests)), func(s *sequence) bool { return s.settled }) {
			trialsEach += float64(rounds*len(d.Cases)) / evals
			continue
		}
		different += 1.0 / evals
		needed := sort.Search(rounds, func(n int) bool {
			return d.sequences(outcomes[:n*len(d.Cells)]).spares(Trial{Variant: "0"})
		})
		trialsEach += float64(needed*len(d.Cases)) / evals
	}
	return different, trialsEach
}

func TestStoppingEarlySeldomCallsEqualVariantsDifferent(t *testing.T) {
	for _, rates := range [][][]float64{
		{{0.5}, {0.5}}, {{0.9}, {0.9}}, {{0.5}, {0.5}, {0.5}}, {{0.1, 0.9}, {0.1, 0.9}},
	} {
		share, _ := stoppingEarly(100/len(rates[0]), rates)
		if t.Logf("%v, up to 100 trials: called different in %.1f%%", rates, 100*share); share >= 0.05 {
			t.Error("that is not under 5%")
		}
	}
}

func TestStoppingEarlySettlesAWideGapSoon(t *testing.T) {
	share, trials := stoppingEarly(40, [][]float64{{0.2}, {0.9}})
	if t.Logf("20%% against 90%%: found in %.1f%%, after %.1f trials each", 100*share, trials); share < 0.99 || trials > 14 {
		t.Error("that is too seldom or too late")
	}
	share, trials = stoppingEarly(40, [][]float64{{0.4}, {0.8}})
	t.Logf("40%% against 80%%: found in %.1f%%, after %.1f trials each", 100*share, trials)
}

func TestARealRiseIsFound(t *testing.T) {
	for _, trials := range []int{5, 8, 12, 40} {
		share := experiments(trials, [][]float64{{0.4}, {0.8}}, Better)
		if t.Logf("%d trials: found in %.1f%%", trials, 100*share); trials == 40 && share < 0.9 {
			t.Error("that is under 90%")
		}
	}
}
