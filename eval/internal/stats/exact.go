package stats

import (
	"cmp"
	"math"
	"slices"
)

// Fisher returns the two-sided p-value of Fisher's exact test. With several
// strata it tests the sum of Other's passes, given each stratum's margins.
func Fisher(strata []Stratum) float64 {
	chances, observed := []float64{1}, 0
	for _, s := range strata {
		if !s.comparable() {
			continue
		}
		least, own := hypergeometric(s)
		observed += s.Other.Passed - least
		sums := make([]float64, len(chances)+len(own)-1)
		for i, a := range chances {
			for j, b := range own {
				sums[i+j] += a * b
			}
		}
		chances = sums
	}
	var extreme, all float64
	for _, chance := range chances {
		all += chance
		// Tables that are equally likely must count alike, whatever the rounding.
		if chance <= chances[observed]*(1+1e-7) {
			extreme += chance
		}
	}
	return extreme / all
}

// hypergeometric returns the chance of each number of passes, from the least possible,
// that Other could have got by luck.
func hypergeometric(s Stratum) (least int, chances []float64) {
	passes := s.Base.Passed + s.Other.Passed
	least = max(0, passes-s.Base.Trials)
	all := logChoose(s.Base.Trials+s.Other.Trials, passes)
	for k := least; k <= min(passes, s.Other.Trials); k++ {
		chances = append(chances, math.Exp(logChoose(s.Other.Trials, k)+logChoose(s.Base.Trials, passes-k)-all))
	}
	return least, chances
}

func logChoose(n, k int) float64 {
	logFactorial := func(n int) float64 { v, _ := math.Lgamma(float64(n + 1)); return v }
	return logFactorial(n) - logFactorial(k) - logFactorial(n-k)
}

// Holm adjusts p-values for there being several, and keeps their order.
func Holm(p []float64) []float64 {
	order := make([]int, len(p))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(p[a], p[b]) })
	adjusted, floor := make([]float64, len(p)), 0.0
	for rank, i := range order {
		floor = max(floor, min(p[i]*float64(len(p)-rank), 1))
		adjusted[i] = floor
	}
	return adjusted
}
