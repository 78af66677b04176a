package eval

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/eval/internal/search"
	"github.com/vernier-loops/vernier/journal"
)

// NoGain is the verdict of a search in which no edit beat today's skill in validation, so that none was tested.
const NoGain Verdict = "no gain"

// ImprovementReport is what a search for a better version of a skill has found so far.
type ImprovementReport struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Skill  string `json:"skill"`
	// Subject says where the cases come from, for people.
	Subject   string    `json:"subject"`
	StartedAt time.Time `json:"startedAt"`
	Seed      uint64    `json:"seed"`
	// Status is running, interrupted, stopped or done, and Summary says why.
	Status  journal.Status `json:"status"`
	Summary string         `json:"summary"`
	OnPool  bool           `json:"onPool,omitempty"`
	// Trigger says that a trial passes by loading the skill just where it should.
	Trigger     bool `json:"trigger"`
	ModelGraded bool `json:"modelGraded"`

	// Verdict is the test's: Better, Worse or WithinNoise. It is NoGain with nothing to test, and NoData until then.
	Verdict Verdict `json:"verdict"`
	// Applied says that the winner was written over the user's skill.
	Applied bool `json:"applied"`
	// Patch turns today's skill into the tested winner, whatever the verdict. PatchFile holds it too.
	Patch     string `json:"patch"`
	PatchFile string `json:"patchFile,omitempty"`

	// Trials counts those that have run, without the author's turns. The search may come to MostTrials.
	Trials     int `json:"trials"`
	MostTrials int `json:"mostTrials"`
	// Calls are the most of the whole search, of which AuthorCalls are the author's.
	Calls       Calls `json:"agentCalls"`
	AuthorCalls int   `json:"authorCalls"`
	// Split has the three parts of the cases.
	Split struct {
		Training   Part `json:"training"`
		Validation Part `json:"validation"`
		Test       Part `json:"test"`
	} `json:"split"`

	// Today is the pass rate of today's skill in validation.
	Today      Rate        `json:"today"`
	Candidates []Candidate `json:"candidates"`
	// Closed says why there were no more candidates.
	Closed string `json:"closed,omitempty"`
	// Test is nil until it has run.
	Test *TestResult `json:"test"`
	// JudgedBefore counts the earlier tests of this skill that used some of the test cases.
	JudgedBefore int `json:"judgedBefore"`

	// Spent covers every run of the search, the author's too.
	Spent    Usage          `json:"spent"`
	Budget   journal.Budget `json:"budget,omitzero"`
	Warnings []string       `json:"warnings,omitempty"`
}

// Part is some of a search's cases, and how often one version of the skill tries each.
type Part struct {
	Cases  []string `json:"cases"`
	Rounds int      `json:"rounds"`
}

// Fate is what became of a candidate.
type Fate string

// The fates.
const (
	// Refused: it broke a rule for edits, and got no trials.
	Refused Fate = "refused"
	// Waiting: its validation has not ended.
	Waiting Fate = "waiting"
	// Rejected: in validation it passed no more often than the version that it edits.
	Rejected Fate = "rejected"
	// Kept: it passed more often, so later edits build on it. The last such one is the winner.
	Kept Fate = "kept"
)

// Candidate is one of the author's edits.
type Candidate struct {
	// Number counts from 1. Parent is that of the candidate which it edits, or 0 for today's skill.
	Number int    `json:"number"`
	Parent int    `json:"parent"`
	Fate   Fate   `json:"fate"`
	Why    string `json:"why"`
	// RunID is the author's run, and Words the start of its answer.
	RunID string `json:"runId"`
	Words string `json:"words"`
	// Patch is from its parent, with paths from the skill's folder.
	Patch      string `json:"patch"`
	Validation Rate   `json:"validation"`
}

// TestResult compares the winner with today's skill, on cases that neither the author nor validation has seen.
type TestResult struct {
	// Candidate numbers the winner.
	Candidate int `json:"candidate"`
	// Cases counts those that both were scored on. The winner passed Better of them more often, and Worse less often.
	Cases  int `json:"cases"`
	Better int `json:"better"`
	Worse  int `json:"worse"`
	// P is from the exact two-sided sign-flip test over the cases.
	P float64 `json:"p"`
	// Unscored counts the trials that count neither way.
	Unscored int        `json:"unscored"`
	Today    TestedSide `json:"today"`
	Winner   TestedSide `json:"winner"`
}

// TestedSide is how one version did in the test.
type TestedSide struct {
	PassRate Rate `json:"passRate"`
	// Finished counts the scored trials whose loop got to its end.
	Finished int `json:"finished"`
	// Mean is per scored trial, without a judge's share.
	Mean Usage `json:"mean"`
}

// report sums up a search, given the outcomes of its stages. Until it has ended the status
// is running; whoever runs it says why it stopped.
func (s *improvementState) report(stages [][]Outcome) *ImprovementReport {
	d, plan := &s.Suite, s.Search.Plan
	r := &ImprovementReport{
		Format:       reportFormat,
		ID:           d.EvalID,
		Skill:        s.Skill,
		Subject:      d.Subject,
		StartedAt:    d.StartedAt,
		Seed:         d.Seed,
		Status:       journal.Running,
		Summary:      "it has no verdict yet",
		OnPool:       d.OnPool,
		Trigger:      d.Trigger != "",
		ModelGraded:  d.hasJudge(),
		Verdict:      NoData,
		Applied:      s.Applied,
		Trials:       s.Search.Trials,
		Today:        rateOf(s.Search.Versions[search.Today].Validation),
		Candidates:   s.candidates(),
		Closed:       s.Search.Closed,
		JudgedBefore: s.JudgedBefore,
		Budget:       d.Budget,
		Warnings:     d.Warnings,
	}
	r.Split.Training, r.Split.Validation, r.Split.Test = Part(plan.Training), Part(plan.Validation), Part(plan.Test)
	r.countCalls(d, plan)
	for n, outcomes := range stages {
		for _, o := range outcomes {
			r.Spent = r.Spent.plus(o.Usage).plus(o.Judge)
			if n == s.Stages && o.Case != "" && o.Result.Scored() {
				r.Trials++
			}
		}
	}
	switch {
	case s.Search.Tested != nil:
		// The test is the last stage.
		r.addTest(s, stages[s.Stages-1])
	case s.Ended && len(s.Edits) == 0:
		r.Verdict, r.Summary = NoGain, s.Search.Closed
	case s.Ended:
		r.Verdict, r.Summary = NoGain, "no edit beat today's skill in validation"
	}
	if s.Ended {
		r.Status = journal.Done
	}
	return r
}

// countCalls takes every trial for one of the case with the most calls.
func (r *ImprovementReport) countCalls(d *design, plan search.Plan) {
	r.MostTrials, r.AuthorCalls = plan.Most()
	var most Calls
	for _, c := range d.Cases {
		most = Calls{max(most.Once, c.Calls.Once), max(most.Most, c.Calls.Most), most.PerItem || c.Calls.PerItem}
	}
	trials := Calls{most.Once * r.MostTrials, min(most.Most*r.MostTrials, manyCalls), most.PerItem}
	r.Calls = trials.plus(Calls{Once: r.AuthorCalls, Most: r.AuthorCalls})
}

func rateOf(scores search.Scores) Rate {
	count := scores.Count()
	r := Rate{Count: count.Passed, Of: count.Trials}
	r.finish()
	return r
}

func (s *improvementState) candidates() []Candidate {
	all := []Candidate{}
	for i, made := range s.Edits {
		v := s.Search.Versions[i+1]
		c := Candidate{
			Number:     i + 1,
			Parent:     v.Parent,
			Fate:       Rejected,
			RunID:      made.RunID,
			Words:      made.Words,
			Patch:      made.Patch,
			Validation: rateOf(v.Validation),
		}
		parent := rateOf(s.Search.Versions[v.Parent].Validation)
		c.Why = fmt.Sprintf("it passed %d of %d validation trials, and %s %d of %d",
			c.Validation.Count, c.Validation.Of, search.Name(v.Parent), parent.Count, parent.Of)
		switch {
		case v.Refused != "":
			c.Fate, c.Why = Refused, v.Refused
		case v.Validation == nil:
			c.Fate, c.Why = Waiting, "its validation has not ended"
		case v.Kept:
			c.Fate = Kept
		}
		all = append(all, c)
	}
	return all
}

func (r *ImprovementReport) addTest(s *improvementState, outcomes []Outcome) {
	tested, winner := s.Search.Tested, s.Search.Best
	c := search.Compare(tested[0], tested[1])
	t := &TestResult{Candidate: winner, Cases: c.Cases, Better: c.Better, Worse: c.Worse, P: c.P()}
	t.Today = testedSide(tested[0], search.Today, outcomes)
	t.Winner = testedSide(tested[1], winner, outcomes)
	t.Unscored = s.Search.Plan.Reserved() - t.Today.PassRate.Of - t.Winner.PassRate.Of
	r.Test, r.Patch = t, s.Edits[winner-1].WholePatch
	r.Verdict, r.Summary = WithinNoise, search.Name(winner)+" is within noise of today's skill"
	if verdict := s.Search.Verdict(); verdict > 0 {
		r.Verdict, r.Summary = Better, search.Name(winner)+" is better than today's skill"
	} else if verdict < 0 {
		r.Verdict, r.Summary = Worse, search.Name(winner)+" is worse than today's skill"
	}
}

func testedSide(scores search.Scores, version int, outcomes []Outcome) TestedSide {
	side := TestedSide{PassRate: rateOf(scores)}
	own := slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool {
		return o.Variant != search.Name(version) || !o.Result.Scored()
	})
	var total Usage
	for _, o := range own {
		total = total.plus(o.Usage)
		if o.Finished {
			side.Finished++
		}
	}
	side.Mean = total.mean(len(own))
	return side
}

// placePatch says which file has the patch, given the search's folder.
func (r *ImprovementReport) placePatch(dir string) {
	if r.Patch != "" {
		r.PatchFile = filepath.Join(dir, patchFile)
	}
}
