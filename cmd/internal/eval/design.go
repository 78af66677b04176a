package eval

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

// Design is all that an eval fixes before its first trial, but for the bytes in its folder.
type Design struct {
	Format    int       `json:"format"`
	EvalID    string    `json:"evalId"`
	Kind      string    `json:"kind"`
	Subject   string    `json:"subject"`
	StartedAt time.Time `json:"startedAt"`
	Seed      uint64    `json:"seed"`
	// Rounds is the number of trials of each cell.
	Rounds int    `json:"rounds"`
	Cases  []Case `json:"cases"`
	// Cells are in the order of the report: by executor, then variant, then case.
	Cells []Cell `json:"cells"`

	// These may change when the eval is resumed. OnPool says that a pool runs the trials.
	OnPool      bool           `json:"onPool,omitempty"`
	Budget      journal.Budget `json:"budget,omitzero"`
	Concurrency int            `json:"concurrency"`
}

// The kinds of eval.
const (
	kindStep  = "step"
	kindSuite = "suite"
	kindSkill = "skill"
)

// Case is one task. An eval of a recorded step has one, with no name.
type Case struct {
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
}

// Cell is one case with one variant on one executor.
type Cell struct {
	Case     string  `json:"case,omitempty"`
	Variant  string  `json:"variant"`
	Executor string  `json:"executor,omitempty"`
	Skills   []Skill `json:"skills"`
}

// Trials lists the trials in their order: round by round, each round having
// every cell once, shuffled by the seed. So a provider that drifts, or a budget
// that runs out, treats all variants alike.
func (d *Design) Trials() []Trial {
	random := rand.New(rand.NewPCG(d.Seed, 0))
	trials := make([]Trial, 0, d.Rounds*len(d.Cells))
	for round := range d.Rounds {
		for _, i := range random.Perm(len(d.Cells)) {
			c := d.Cells[i]
			trials = append(trials,
				Trial{Index: len(trials), Case: c.Case, Variant: c.Variant, Executor: c.Executor, Number: round + 1})
		}
	}
	return trials
}

// Label names the trial.
func (t Trial) Label() string {
	name := fmt.Sprintf("%s #%d", label(t.Variant, t.Executor), t.Number)
	if t.Case != "" {
		return t.Case + ": " + name
	}
	return name
}

func (d *Design) cellOf(t Trial) int {
	return slices.IndexFunc(d.Cells,
		func(c Cell) bool { return c.Case == t.Case && c.Variant == t.Variant && c.Executor == t.Executor })
}

// CaseOf returns the case of one of the design's trials.
func (d *Design) CaseOf(t Trial) Case {
	return d.Cases[slices.IndexFunc(d.Cases, func(c Case) bool { return c.Name == t.Case })]
}

// Calls returns the agent calls that some trials make.
func (d *Design) Calls(trials []Trial) (all Calls) {
	for _, t := range trials {
		all = all.plus(d.CaseOf(t).Calls)
	}
	return all
}
