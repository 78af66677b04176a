package search

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func planOf(t *testing.T, cases []Case, trials int, seed uint64) Plan {
	t.Helper()
	p, err := NewPlan(cases, trials, seed)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestTooLittleForAnyVerdictIsRefused(t *testing.T) {
	if _, err := NewPlan(numbered(7), 10_000, 0); err == nil || !strings.Contains(err.Error(), "too few cases") {
		t.Errorf("7 cases: %v", err)
	}
	if _, err := NewPlan(numbered(60), 14, 0); err == nil || !strings.Contains(err.Error(), "at least 15") {
		t.Errorf("14 trials: %v", err)
	}
}

// Whatever the sizes, the parts are apart, the cap and the budget hold, and a winner gets its whole test.
func TestAnySearchKeepsItsLimits(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 1))
		cases := numbered(fewestCases + random.IntN(1+int(seed)/4))
		p := planOf(t, cases, fewestTrials+random.IntN(1+int(seed)*2), seed)
		names := slices.Sorted(slices.Values(slices.Concat(p.Training.Cases, p.Validation.Cases, p.Test.Cases)))
		if len(slices.Compact(slices.Clone(names))) != len(names) || len(p.Test.Cases) < FewestTestCases {
			t.Fatalf("seed %d: %+v", seed, p)
		}
		s, budget := New(p), random.IntN(2*p.Cap)
		if first := New(p).Next(math.MaxInt); first.Kind != Train {
			t.Fatalf("seed %d: %+v has no room for a candidate", seed, p)
		}
		trials := drive(s, random, unequal(random, cases), func(int, skill, []string) skill { return unequal(random, cases) }, budget)
		most, candidates := p.Most()
		if trials > min(most, p.Cap, budget) || len(s.Versions) > candidates+1 || (s.Best != Today) != (s.Tested != nil) {
			t.Fatalf("seed %d: %d trials with a budget of %d: %+v", seed, trials, budget, s)
		}
	}
}

func TestTheSplitFollowsTheSeedAndSpreadsControls(t *testing.T) {
	cases := numbered(40)
	for i := range 4 {
		cases[i].Control = true
	}
	for seed := range uint64(20) {
		p := planOf(t, cases, 400, seed)
		for _, part := range []Part{p.Training, p.Validation, p.Test} {
			if !slices.ContainsFunc(part.Cases, func(name string) bool { return len(name) == 1 && name < "4" }) {
				t.Errorf("seed %d: %v has no control", seed, part.Cases)
			}
		}
	}
	p := planOf(t, cases, 400, 1)
	slices.Reverse(cases)
	if !reflect.DeepEqual(p, planOf(t, cases, 400, 1)) || reflect.DeepEqual(p, planOf(t, cases, 400, 2)) {
		t.Error("the split must depend on the seed, and not on the order of the cases")
	}
}

func all(p Part, score Score) Scores {
	return slices.Repeat(Scores{slices.Repeat([]Score{score}, p.Rounds)}, len(p.Cases))
}

func TestAStoredSearchGoesOnWithItsTask(t *testing.T) {
	s := New(planOf(t, numbered(12), 400, 0))
	var kinds []Kind
	for task := s.Next(math.MaxInt); task.Kind != Done; task = s.Next(math.MaxInt) {
		raw, _ := json.Marshal(s)
		s = &Search{}
		if err := json.Unmarshal(raw, s); err != nil || !reflect.DeepEqual(s.Next(0), task) {
			t.Fatalf("%v: %+v became %+v", err, task, s.Due)
		}
		kinds = append(kinds, task.Kind)
		switch {
		case task.Kind == Write && len(s.Versions) == 1:
			s.Wrote("it fails lint")
		case task.Kind == Write:
			s.Wrote("")
		case task.Kind == Test:
			s.Scored([]Scores{all(task.Part, Failed), all(task.Part, Passed)})
		case task.Versions[0] == 3:
			s.Scored([]Scores{all(task.Part, Passed)})
		default:
			s.Scored([]Scores{all(task.Part, Failed)})
		}
	}
	want := []Kind{Train, Validate, Write, Write, Validate, Write, Validate, Test}
	if !slices.Equal(kinds, want) || s.Best != 3 || s.Verdict() != 1 {
		t.Errorf("%v, best %d, verdict %d", kinds, s.Best, s.Verdict())
	}
}

func TestAnUnscoredTrialCountsNeitherWay(t *testing.T) {
	c := Compare(Scores{{Failed, Unscored}, {Unscored, Passed}, {Passed, Passed}}, Scores{{Passed, Passed}, {Passed, Unscored}, {Failed, Unscored}})
	if c.Cases != 2 || c.Gain != 0 || c.Better != 1 || c.Worse != 1 {
		t.Errorf("%+v", c)
	}
}
