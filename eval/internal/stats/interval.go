// Package stats holds the statistics of an eval: intervals that describe pass
// rates, and the exact test that judges them. docs/evals.md gives the method.
package stats

import "math"

// Alpha is the chance of any false verdict in one report, and one minus the level of every interval.
const Alpha = 0.05

// Count is the passes among some trials.
type Count struct{ Passed, Trials int }

// Stratum is one case, tried with the baseline and with another variant.
type Stratum struct{ Base, Other Count }

func (s Stratum) comparable() bool { return s.Base.Trials > 0 && s.Other.Trials > 0 }

// quantile is the inverse of the standard normal distribution.
func quantile(p float64) float64 { return math.Sqrt2 * math.Erfinv(2*p-1) }

// Wilson returns the score interval of a rate. With no trials, the rate may be anything.
func Wilson(c Count) (low, high float64) {
	if c.Trials == 0 {
		return 0, 1
	}
	return wilson(float64(c.Passed)/float64(c.Trials), float64(c.Trials))
}

func wilson(p, n float64) (low, high float64) {
	z := quantile(1 - Alpha/2)
	middle, reach := (2*n*p+z*z)/(2*(n+z*z)), z*math.Sqrt(z*z+4*n*p*(1-p))/(2*(n+z*z))
	return min(max(middle-reach, 0), p), max(min(middle+reach, 1), p)
}

// Gap is the difference between two pass rates, with its interval.
type Gap struct{ Base, Other, Low, High float64 }

// Difference returns Newcombe's hybrid score interval for Other minus Base, and
// false if no case was tried with both. Cases get Mantel-Haenszel weights, so a
// variant gains nothing from having had more trials of the easy ones.
func Difference(strata []Stratum) (Gap, bool) {
	var total float64
	var passes, spread [2]float64
	for _, s := range strata {
		if !s.comparable() {
			continue
		}
		weight := float64(s.Base.Trials) * float64(s.Other.Trials) / float64(s.Base.Trials+s.Other.Trials)
		total += weight
		for i, c := range []Count{s.Base, s.Other} {
			passes[i] += weight * (float64(c.Passed) / float64(c.Trials))
			spread[i] += weight * weight / float64(c.Trials)
		}
	}
	if total == 0 {
		return Gap{}, false
	}
	g := Gap{Base: passes[0] / total, Other: passes[1] / total}
	// A weighted rate varies at most as a plain one of total²/spread trials does.
	baseLow, baseHigh := wilson(g.Base, total*total/spread[0])
	otherLow, otherHigh := wilson(g.Other, total*total/spread[1])
	g.Low = g.Other - g.Base - math.Hypot(g.Other-otherLow, baseHigh-g.Base)
	g.High = g.Other - g.Base + math.Hypot(otherHigh-g.Other, g.Base-baseLow)
	return g, true
}

// Needed returns how many trials of each variant give the exact test an 80%
// chance to tell two such rates apart, as one of so many comparisons. It uses
// Fleiss's formula with the continuity correction. Equal rates give zero.
func Needed(base, other float64, comparisons int) int {
	gap, mean := math.Abs(other-base), (base+other)/2
	if gap < 1e-6 {
		return 0
	}
	n := math.Pow(
		(quantile(1-Alpha/2/float64(comparisons))*math.Sqrt(2*mean*(1-mean))+
			quantile(0.8)*math.Sqrt(base*(1-base)+other*(1-other)))/gap,
		2,
	)
	return int(math.Ceil(n / 4 * math.Pow(1+math.Sqrt(1+4/(n*gap)), 2)))
}
