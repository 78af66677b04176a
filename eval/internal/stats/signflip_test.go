package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestSignFlipCountsCasesAndNotTrials(t *testing.T) {
	for _, c := range []struct {
		differences []int
		want        float64
	}{
		{nil, 1},
		{[]int{0, 0, 0}, 1},
		{[]int{100, 100, 100, 100, 100}, 0.0625},
		{[]int{1, 1, 1, 1, 1, 1, 0}, 0.03125},
		{[]int{-1, -1, -1, -1, -1, -1}, 0.03125},
		{[]int{3, 2, -1}, 0.5},
	} {
		if got := SignFlip(c.differences); got != c.want {
			t.Errorf("%v: got %v, want %v", c.differences, got, c.want)
		}
	}
}

func TestSignFlipEqualsTryingEverySign(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		differences, observed := make([]int, 1+random.IntN(10)), 0
		for i := range differences {
			differences[i] = random.IntN(9) - 3
			observed += differences[i]
		}
		extreme, ways := 0, 1<<len(differences)
		for signs := range ways {
			sum := 0
			for i, d := range differences {
				sum += d * (1 - 2*(signs>>i&1))
			}
			if abs(sum) >= abs(observed) {
				extreme++
			}
		}
		if got, want := SignFlip(differences), float64(extreme)/float64(ways); math.Abs(got-want) > 1e-12 {
			t.Fatalf("%v: got %v, want %v", differences, got, want)
		}
	}
}
