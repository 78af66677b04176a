package stats

import (
	"math"
	"testing"
)

func near(t *testing.T, what any, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%v: got %.6f, want %.6f", what, got, want)
	}
}

// The values are the worked examples of Newcombe, Statistics in Medicine 17 (1998), 857-872, method 3.
func TestWilsonMatchesPublishedExamples(t *testing.T) {
	for c, want := range map[Count][2]float64{
		{81, 263}: {0.2553, 0.3662}, {15, 148}: {0.0624, 0.1605}, {0, 20}: {0, 0.1611}, {1, 29}: {0.0061, 0.1718}, {29, 29}: {0.8830, 1},
	} {
		low, high := Wilson(c)
		near(t, c, low, want[0], 5e-5)
		near(t, c, high, want[1], 5e-5)
	}
}

// The values are the worked examples of Newcombe, Statistics in Medicine 17 (1998), 873-890, method 10.
func TestDifferenceMatchesPublishedExamples(t *testing.T) {
	for s, want := range map[Stratum][2]float64{
		{Count{48, 80}, Count{56, 70}}: {0.0524, 0.3339},
		{Count{3, 10}, Count{9, 10}}:   {0.1705, 0.8090},
		{Count{2, 7}, Count{6, 7}}:     {0.0582, 0.8062},
		{Count{0, 29}, Count{5, 56}}:   {-0.0381, 0.1926},
		{Count{0, 20}, Count{0, 10}}:   {-0.1611, 0.2775},
		{Count{0, 10}, Count{0, 10}}:   {-0.2775, 0.2775},
		{Count{0, 20}, Count{10, 10}}:  {0.6791, 1},
	} {
		g, _ := Difference([]Stratum{s})
		near(t, s, g.Low, want[0], 5e-5)
		near(t, s, g.High, want[1], 5e-5)
	}
}

func TestDifferenceIsNotFooledByUnevenCases(t *testing.T) {
	// Pooled, Other passes 10 of 12 and Base 2 of 12. In each case they are equal.
	strata := []Stratum{{Count{2, 2}, Count{10, 10}}, {Count{0, 10}, Count{0, 2}}, {Count{}, Count{5, 5}}}
	g, _ := Difference(strata)
	near(t, "gap", g.Other-g.Base, 0, 1e-12)
	near(t, "p", Fisher(strata), 1, 1e-12)
	if _, ok := Difference(strata[2:]); ok {
		t.Error("a case that only one variant has tried gave a difference")
	}
}

func TestFisherMatchesPublishedExamples(t *testing.T) {
	for name, c := range map[string]struct {
		strata    []Stratum
		p, within float64
	}{
		"the lady tasting tea":                 {[]Stratum{{Count{1, 4}, Count{3, 4}}}, 34.0 / 70, 1e-12},
		"whales and sharks, in SciPy's manual": {[]Stratum{{Count{1, 6}, Count{8, 10}}}, 0.0349, 1e-4},
		"penicillin and rabbits, in R's manual for mantelhaen.test": {[]Stratum{
			{Count{0, 5}, Count{0, 6}}, {Count{0, 6}, Count{3, 6}}, {Count{2, 6}, Count{6, 6}}, {Count{6, 6}, Count{5, 6}}, {Count{5, 5}, Count{2, 2}},
		}, 0.03994, 5e-6},
		"equal, and large": {[]Stratum{{Count{2500, 5000}, Count{2500, 5000}}}, 1, 1e-9},
	} {
		near(t, name, Fisher(c.strata), c.p, c.within)
	}
}

// The values are those of R's p.adjust.
func TestHolm(t *testing.T) {
	for _, c := range [][2][]float64{
		{{0.01, 0.04, 0.03}, {0.03, 0.06, 0.06}},
		{{0.6, 0.7}, {1, 1}},
	} {
		for i, got := range Holm(c[0]) {
			near(t, c[0], got, c[1][i], 1e-12)
		}
	}
}

// power sums the chance of every table that the exact test calls different.
func power(base, other float64, n int) (sum float64) {
	chance := func(p float64, k int) float64 {
		return math.Exp(logChoose(n, k)) * math.Pow(p, float64(k)) * math.Pow(1-p, float64(n-k))
	}
	for a := range n + 1 {
		for b := range n + 1 {
			if both := chance(
				base, a,
			) * chance(
				other,
				b,
			); both > 1e-9 &&
				Fisher([]Stratum{{Count{a, n}, Count{b, n}}}) <= Alpha {
				sum += both
			}
		}
	}
	return sum
}

func TestNeededGivesTheExactTestItsPower(t *testing.T) {
	for _, rates := range [][2]float64{{0.4, 0.8}, {0, 1}, {0.5, 0.7}, {0.9, 0.5}, {0.2, 0.8}, {0.8, 1}} {
		n := Needed(rates[0], rates[1], 1)
		if got := power(rates[0], rates[1], n); got < 0.78 {
			t.Errorf("%v: %d trials have a power of only %.3f", rates, n, got)
		}
		if got := power(rates[0], rates[1], n*3/4); got >= 0.8 {
			t.Errorf("%v: far fewer than %d trials would do, with a power of %.3f", rates, n, got)
		}
	}
	if Needed(0.5, 0.5, 1) != 0 || Needed(0.4, 0.8, 3) <= Needed(0.4, 0.8, 1) {
		t.Error("no gap must need no number, and more comparisons more trials")
	}
}
