package eval

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

// A design is all that an eval fixes before its first trial, but for the bytes in its folder.
type design struct {
	Format    int       `json:"format"`
	EvalID    string    `json:"evalId"`
	Kind      string    `json:"kind"`
	Subject   string    `json:"subject"`
	StartedAt time.Time `json:"startedAt"`
	Seed      uint64    `json:"seed"`
	// Rounds is the number of trials of each cell.
	Rounds int `json:"rounds"`
	// StopEarly says that a sequential test gives the verdicts, and that Rounds is only a cap.
	StopEarly bool       `json:"stopEarly,omitempty"`
	Cases     []evalCase `json:"cases"`
	// Cells are in the order of the report: by executor, then variant, then case.
	Cells []cell `json:"cells"`
	// Trigger, if set, names a skill. A trial then passes by loading it just where its case calls for it.
	Trigger string `json:"trigger,omitempty"`
	// Origins, if set, is the relative path of starting points that another eval holds.
	Origins string `json:"origins,omitempty"`
	// Warnings are the plan's.
	Warnings []string `json:"warnings,omitempty"`

	// These may change when the eval is resumed. OnPool says that a pool runs the trials.
	OnPool      bool           `json:"onPool,omitempty"`
	Budget      journal.Budget `json:"budget,omitzero"`
	Concurrency int            `json:"concurrency"`
	// timeBefore is how much of the Budget's time is known to be spent, with the making of trees.
	timeBefore time.Duration
}

// The kinds of eval.
const (
	kindStep  = "step"
	kindSuite = "suite"
	kindSkill = "skill"
)

// An evalCase is one task. An eval of a recorded step has one, with no name.
type evalCase struct {
	Name string `json:"name,omitempty"`
	// Origin numbers its starting point, which cases may share, and Setup prepares a copy of that.
	Origin int    `json:"origin"`
	Setup  string `json:"setup,omitempty"`
	// Skill should load. On a Control, none should.
	Skill   string `json:"skill,omitempty"`
	Control bool   `json:"control,omitempty"`
	// Tested are the ids of the steps that get the variant's skills. Redone are those
	// of them in a `repeat` with `until`, where a second pass is a second attempt.
	Tested []string `json:"tested"`
	Redone []string `json:"redone,omitempty"`
	// Judge is the step that grades the others, if a model does.
	Judge string `json:"judge,omitempty"`
	Calls Calls  `json:"calls"`
	// OwnHistory says that it starts at a commit, and Checked that a command decides its trials.
	OwnHistory bool `json:"ownHistory,omitempty"`
	Checked    bool `json:"checked,omitempty"`
}

// A cell is one case with one variant on one executor.
type cell struct {
	Case     string  `json:"case,omitempty"`
	Variant  string  `json:"variant"`
	Executor string  `json:"executor,omitempty"`
	Skills   []Skill `json:"skills"`
	// PassedOnce says that a recorded run passed the step with these skills and this executor.
	PassedOnce bool `json:"passedOnce,omitempty"`
}

func (c cell) String() string {
	if c.Case == "" {
		return fmt.Sprintf("variant %q", label(c.Variant, c.Executor))
	}
	return fmt.Sprintf("case %q, variant %q", c.Case, label(c.Variant, c.Executor))
}

// limit takes what l sets.
func (d *design) limit(l Limits) {
	if l.Budget.USD != nil {
		d.Budget.USD = *l.Budget.USD
	}
	if l.Budget.Tokens != nil {
		d.Budget.Tokens = *l.Budget.Tokens
	}
	if l.Budget.Time != nil {
		d.Budget.TimeMs = l.Budget.Time.Milliseconds()
	}
	d.Concurrency = min(max(cmp.Or(l.Concurrency, d.Concurrency), 1), maxConcurrency)
}

// trials lists the trials in their order: round by round, each round having
// every cell once, shuffled by the seed. So a provider that drifts, or a budget
// that runs out, treats all variants alike.
func (d *design) trials() []Trial {
	random := rand.New(rand.NewPCG(d.Seed, 0))
	trials := make([]Trial, 0, d.Rounds*len(d.Cells))
	for round := range d.Rounds {
		for _, i := range random.Perm(len(d.Cells)) {
			c := d.Cells[i]
			t := Trial{Index: len(trials), Case: c.Case, Variant: c.Variant, Executor: c.Executor, Number: round + 1}
			trials = append(trials, t)
		}
	}
	return trials
}

// calls counts the agent calls that some trials make.
func (d *design) calls(trials []Trial) (all Calls) {
	for _, t := range trials {
		all = all.plus(d.caseOf(t).Calls)
	}
	return all
}

// hasJudge reports whether a model grades any of the cases.
func (d *design) hasJudge() bool {
	return slices.ContainsFunc(d.Cases, func(c evalCase) bool { return c.Judge != "" })
}

func (d *design) cellOf(t Trial) int {
	return slices.IndexFunc(d.Cells,
		func(c cell) bool { return c.Case == t.Case && c.Variant == t.Variant && c.Executor == t.Executor })
}

// caseOf returns the case of one of the design's trials.
func (d *design) caseOf(t Trial) evalCase {
	return d.Cases[slices.IndexFunc(d.Cases, func(c evalCase) bool { return c.Name == t.Case })]
}
