package search

import (
	"slices"

	"github.com/vernier-loops/vernier/eval/internal/stats"
)

// Score is how a trial ended. Stored searches hold these numbers.
type Score int

// The scores. An Unscored trial, such as one that met an outage, counts neither way.
const (
	Unscored Score = 0
	Failed   Score = 1
	Passed   Score = 2
)

// Scores are one version's on one part, by case and then round.
type Scores [][]Score

// NewScores returns a part's scores before any trial.
func NewScores(p Part) Scores {
	scores := make(Scores, len(p.Cases))
	for i := range scores {
		scores[i] = make([]Score, p.Rounds)
	}
	return scores
}

// Count returns the passes among the scored trials.
func (s Scores) Count() (c stats.Count) {
	for _, score := range slices.Concat(s...) {
		if score != Unscored {
			c.Trials++
		}
		if score == Passed {
			c.Passed++
		}
	}
	return c
}

func (s Scores) hasFailure() bool {
	c := s.Count()
	return c.Passed < c.Trials
}

// Comparison sets one version against another, on the rounds in which both were scored.
type Comparison struct {
	// Cases counts those with such a round. Better and Worse count those that the version passed more or less often.
	Cases, Better, Worse int
	// Gain is the version's passes minus the other's.
	Gain int

	differences []int
}

// Compare sets a version's scores against those of its base.
func Compare(base, version Scores) (c Comparison) {
	for i := range base {
		difference, paired := 0, false
		for round, was := range base[i] {
			if is := version[i][round]; was != Unscored && is != Unscored {
				difference += int(is - was)
				paired = true
			}
		}
		if !paired {
			continue
		}
		c.Cases++
		c.Gain += difference
		c.differences = append(c.differences, difference)
		if difference > 0 {
			c.Better++
		} else if difference < 0 {
			c.Worse++
		}
	}
	return c
}

// P is that of the exact sign-flip test over the cases.
func (c Comparison) P() float64 { return stats.SignFlip(c.differences) }
