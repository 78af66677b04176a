package search

import (
	"maps"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

// A skill, in a simulation, is its chance of a pass in each case.
type skill map[string]float64

// An author makes its nth edit of a skill. It has seen the cases whose training trials failed.
type author func(n int, parent skill, seen []string) skill

func numbered(n int) (cases []Case) {
	for i := range n {
		cases = append(cases, Case{Name: strconv.Itoa(i)})
	}
	return cases
}

// unequal draws cases of unequal difficulty, with a mean chance of 40%. The log-odds have a deviation
// of 2, so about a third of the cases pass less often than one time in ten or more often than nine.
func unequal(random *rand.Rand, cases []Case) skill {
	s := skill{}
	for _, c := range cases {
		s[c.Name] = 1 / (1 + math.Exp(2*random.NormFloat64()))
	}
	return s.withMean(0.4)
}

// withMean multiplies the odds of every case by the one factor that gives this mean chance.
func (s skill) withMean(want float64) skill {
	chances := make([]float64, len(s))
	for i := range chances {
		chances[i] = s[strconv.Itoa(i)]
	}
	scaled := func(p, factor float64) float64 { return p * factor / (p*factor + 1 - p) }
	low, high := 0.01, 100.0
	for range 16 {
		middle, mean := math.Sqrt(low*high), 0.0
		for _, p := range chances {
			mean += scaled(p, middle) / float64(len(chances))
		}
		if mean < want {
			low = middle
		} else {
			high = middle
		}
	}
	out := make(skill, len(s))
	for name, p := range s {
		out[name] = scaled(p, low)
	}
	return out
}

// drive does a search's tasks as the command does, with chance in place of agents. It returns the trials that it ran.
func drive(s *Search, random *rand.Rand, today skill, write author, budget int) (trials int) {
	versions := []skill{today}
	for {
		task := s.Next(budget - trials)
		switch task.Kind {
		case Done, Unaffordable:
			return trials
		case Write:
			var seen []string
			for i, name := range task.Part.Cases {
				if s.Versions[task.Versions[0]].Training[i : i+1].hasFailure() {
					seen = append(seen, name)
				}
			}
			versions = append(versions, write(len(versions), versions[task.Versions[0]], seen))
			s.Wrote("")
			continue
		}
		var all []Scores
		for _, v := range task.Versions {
			scores := NewScores(task.Part)
			for i, name := range task.Part.Cases {
				for round := range scores[i] {
					trials++
					scores[i][round] = Failed
					if random.Float64() < versions[v][name] {
						scores[i][round] = Passed
					}
				}
			}
			all = append(all, scores)
		}
		s.Scored(all)
	}
}

// oneGoodEdit lifts the mean to the given chance at one of its first three turns. Its other edits are useless.
func oneGoodEdit(to float64) func(*rand.Rand, []Case) author {
	return func(random *rand.Rand, _ []Case) author {
		turn := 1 + random.IntN(3)
		return func(n int, parent skill, _ []string) skill {
			if n == turn {
				return parent.withMean(to)
			}
			return parent
		}
	}
}

func TestSimulatedSearches(t *testing.T) {
	useless := func(*rand.Rand, []Case) author {
		return func(_ int, parent skill, _ []string) skill { return parent }
	}
	reshuffling := func(random *rand.Rand, cases []Case) author {
		return func(int, skill, []string) skill { return unequal(random, cases) }
	}
	memorising := func(*rand.Rand, []Case) author {
		return func(_ int, parent skill, seen []string) skill {
			edited := maps.Clone(parent)
			for _, name := range seen {
				edited[name] = 1
			}
			return edited
		}
	}
	const searches = 1000
	for _, c := range []struct {
		name        string
		cases       int
		author      func(*rand.Rand, []Case) author
		least, most float64
	}{
		{"useless edits", 60, useless, 0, 0.05},
		{"edits that only change which cases pass", 60, reshuffling, 0, 0.05},
		{"an author that memorises", 60, memorising, 0, 0.05},
		{"40% to 70%", 60, oneGoodEdit(0.7), 0.8, 1},
		{"40% to 55%", 60, oneGoodEdit(0.55), 0.2, 1},
		{"40% to 70%", 20, oneGoodEdit(0.7), 0.3, 1},
	} {
		adopted, kept, total := 0, 0, 0
		for seed := range uint64(searches) {
			random, cases := rand.New(rand.NewPCG(seed, 7)), numbered(c.cases)
			plan, err := NewPlan(cases, 400, seed)
			if err != nil {
				t.Fatal(err)
			}
			s := New(plan)
			trials := drive(s, random, unequal(random, cases), c.author(random, cases), math.MaxInt)
			if trials > 400 || trials != s.Trials {
				t.Fatalf("%s: it ran %d trials, and counted %d", c.name, trials, s.Trials)
			}
			total += trials
			if s.Best != Today {
				kept++
			}
			if s.Verdict() > 0 {
				adopted++
			}
		}
		share := float64(adopted) / searches
		t.Logf("%s, %d cases: validation has a winner in %.0f%%, adopted in %.1f%%, with %d trials on average",
			c.name, c.cases, 100*float64(kept)/searches, 100*share, total/searches)
		if share < c.least || share >= c.most {
			t.Errorf("that is not between %v and %v", c.least, c.most)
		}
	}
}
