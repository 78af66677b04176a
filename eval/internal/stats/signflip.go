package stats

// SignFlip returns the two-sided p-value of the exact sign-flip test: the share of all ways to give
// the differences a sign whose sum is at least as far from zero as theirs. Each difference is
// one case's, so more trials of a few cases make them surer, and never make more of them.
func SignFlip(differences []int) float64 {
	// chances[k] is the chance that the differences which come out positive add up to k.
	chances, observed, total := []float64{1}, 0, 0
	for _, d := range differences {
		size := abs(d)
		observed += d
		total += size
		next := make([]float64, total+1)
		for k, chance := range chances {
			next[k] += chance / 2
			next[k+size] += chance / 2
		}
		chances = next
	}
	var p float64
	for k, chance := range chances {
		if abs(2*k-total) >= abs(observed) {
			p += chance
		}
	}
	return min(p, 1)
}

func abs(n int) int { return max(n, -n) }
