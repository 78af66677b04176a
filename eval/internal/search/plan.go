package search

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/internal/amount"
)

const (
	// FewestTestCases can give a verdict: with five that all improve, p is still 2/32.
	FewestTestCases = 6
	// fewestCases has one to train on and one to validate on besides.
	fewestCases = FewestTestCases + 2
	// fewestTrials run each of those once: in training, with two versions in validation, and with two in the test.
	fewestTrials = 1 + 2 + 2*FewestTestCases

	// mostCandidates limits the author's calls.
	mostCandidates = 8
)

// Case is a task. Controls are spread evenly over the parts.
type Case struct {
	Name    string
	Control bool
}

// Part is some of the cases, and how often one version of the skill tries each.
type Part struct {
	Cases  []string `json:"cases"`
	Rounds int      `json:"rounds"`
}

// Trials is what one version takes on the part.
func (p Part) Trials() int { return len(p.Cases) * p.Rounds }

// Plan is how a search spends its trials. No case is in two parts.
type Plan struct {
	// Training is what the author learns from, Validation picks among its edits, and Test gives the verdict.
	Training   Part `json:"training"`
	Validation Part `json:"validation"`
	Test       Part `json:"test"`
	// Cap is the most trials of the whole search.
	Cap int `json:"cap"`
}

// NewPlan splits the cases by a seed: half for the test, and a quarter each for validation and training.
// The test's trials are set aside first. If the cap cannot pay for all cases, each part leaves some out.
func NewPlan(cases []Case, trials int, seed uint64) (Plan, error) {
	if len(cases) < fewestCases {
		return Plan{}, fmt.Errorf("too few cases for any verdict: there are %d, and it takes at least %d "+
			"(%d to test on, 1 to validate on and 1 to train on); more trials cannot make up for that",
			len(cases), fewestCases, FewestTestCases)
	}
	if trials < fewestTrials {
		return Plan{}, fmt.Errorf("too few trials for any verdict: the cap is %s, and it takes at least %d",
			amount.Count(trials, "trial"), fewestTrials)
	}
	names := shuffled(cases, seed)
	testEnd := max(len(names)/2, FewestTestCases)
	validationEnd := testEnd + (len(names)-testEnd+1)/2

	// The test has two versions and 45% of the trials. The rest pays for about five candidates.
	p := Plan{Cap: trials}
	p.Test = fit(names[:testEnd], max(trials*45/200, FewestTestCases), 5)
	rest := trials - p.Reserved()
	p.Validation = fit(names[testEnd:validationEnd], max(rest/7, min(rest/3, 3)), 4)
	p.Training = fit(names[validationEnd:], max(rest/14, min(rest/3, 3)), 2)
	return p, nil
}

// fit makes a part of at most so many trials. It repeats cases only once it has them all.
func fit(names []string, trials, mostRounds int) Part {
	names = names[:min(len(names), trials)]
	return Part{Cases: names, Rounds: min(trials/len(names), mostRounds)}
}

// shuffled orders the cases by a hash of the seed and the name, so that most keep
// their part when the suite grows. Any stretch of the order has its share of controls.
func shuffled(cases []Case, seed uint64) []string {
	type ranked struct {
		Case
		hash     [sha256.Size]byte
		position float64
	}
	all, sizes := make([]ranked, len(cases)), map[bool]int{}
	for i, c := range cases {
		all[i] = ranked{Case: c, hash: sha256.Sum256(fmt.Appendf(nil, "%d %s", seed, c.Name))}
		sizes[c.Control]++
	}
	slices.SortFunc(all, func(a, b ranked) int { return bytes.Compare(a.hash[:], b.hash[:]) })
	seen := map[bool]int{}
	for i, c := range all {
		all[i].position = (float64(seen[c.Control]) + 0.5) / float64(sizes[c.Control])
		seen[c.Control]++
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.position, b.position) })
	names := make([]string, len(all))
	for i, c := range all {
		names[i] = c.Name
	}
	return names
}

// Reserved counts the test's trials, which no candidate may take.
func (p Plan) Reserved() int { return 2 * p.Test.Trials() }

// Most returns how many trials, and how many calls of the author, the search can come to.
func (p Plan) Most() (trials, candidates int) {
	each := p.Training.Trials() + p.Validation.Trials()
	return min(p.Validation.Trials()+mostCandidates*each+p.Reserved(), p.Cap), mostCandidates
}
