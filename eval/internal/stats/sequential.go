package stats

import "math"

// Sequential is a test of paired trials that stays valid however often it is read. Wins counts the
// pairs in which only the variant passed, and Losses those in which only the baseline did.
type Sequential struct {
	Wins, Losses int
	// highest is the most evidence that either side has had so far.
	highest float64
}

// Add counts the next pair.
func (s *Sequential) Add(basePassed, otherPassed bool) {
	switch {
	case basePassed == otherPassed:
		return
	case otherPassed:
		s.Wins++
	default:
		s.Losses++
	}
	s.highest = max(s.highest, s.Evidence())
}

// Evidence returns E for the side that is ahead: the mean of (1+λ)^ahead (1-λ)^behind over four values of λ.
// Between equal variants, each side's E ever reaches k with a chance of at most 1/k (Ville's inequality).
func (s *Sequential) Evidence() float64 {
	ahead, behind := float64(max(s.Wins, s.Losses)), float64(min(s.Wins, s.Losses))
	var mean float64
	for _, lambda := range [...]float64{0.2, 0.4, 0.6, 0.8} {
		mean += math.Exp(ahead*math.Log1p(lambda)+behind*math.Log1p(-lambda)) / 4
	}
	return mean
}

// P returns the two-sided p-value, corrected for so many comparisons. It never rises, and
// it reaches Alpha when E reaches 40 times the number of comparisons.
func (s *Sequential) P(comparisons int) float64 {
	return min(2*float64(comparisons)/max(s.highest, 1), 1)
}
