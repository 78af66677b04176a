package history

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
)

// What a report can be broken down by.
const (
	ByStep     = "step"
	BySkill    = "skill"
	ByExecutor = "executor"
)

// ObservationNote must be shown with any SkillStats.
const ObservationNote = "These figures are observation, not an experiment: the runs differ in task, tree and model " +
	"as well as in skill. `vernier eval` compares skills on equal terms."

// StatsOptions chooses the runs of a Report, and its shape.
type StatsOptions struct {
	Loop string
	// Last keeps only that many of the newest runs.
	Last int
	// By is ByStep (the default), BySkill or ByExecutor. Every report has its steps.
	By string
	// Prices, if set, put a cost on the attempts that reported tokens and no cost.
	Prices *Prices
	// Trials and Warn are as in Filter.
	Trials bool
	Warn   func(message string)
}

// Report sums up runs.
type Report struct {
	Runs int `json:"runs"`
	// Skipped counts the runs left out because their journals are damaged or unreadable.
	Skipped   int             `json:"skipped,omitempty"`
	Totals    Totals          `json:"totals"`
	Loops     []LoopStats     `json:"loops"`
	Executors []ExecutorStats `json:"executors,omitzero"`
	Skills    []SkillStats    `json:"skills,omitzero"`
	// Note must be shown with Skills.
	Note string `json:"note,omitempty"`
}

// LoopStats sums up the runs of one loop.
type LoopStats struct {
	LoopID string `json:"loopId"`
	Runs   int    `json:"runs"`
	// Succeeded counts the runs that are done, and SuccessRate is their share of Runs.
	Succeeded   int                    `json:"succeeded"`
	SuccessRate float64                `json:"successRate"`
	Statuses    map[journal.Status]int `json:"statuses"`
	// MeanIterations is the mean over runs of the highest pass of any `repeat`, or 1.
	MeanIterations float64     `json:"meanIterations"`
	Totals         Totals      `json:"totals"`
	Steps          []StepStats `json:"steps"`
}

// Outcomes says how a group's attempts went. An attempt that was cut short, met an outage or
// a bad login, or ran again for a skill that it had not loaded has neither passed nor failed.
type Outcomes struct {
	Runs   int `json:"runs"`
	Passed int `json:"passed"`
	Failed int `json:"failed"`
	// FirstAttempts counts, for each time that a step came up, its first attempt that passed or failed.
	FirstAttempts int `json:"firstAttempts"`
	FirstPassed   int `json:"firstPassed"`
	// FirstPassRate is nil if there are no FirstAttempts.
	FirstPassRate *float64 `json:"firstPassRate"`
	Totals
}

// StepStats is one step of a loop.
type StepStats struct {
	StepID string `json:"stepId"`
	Outcomes
}

// ExecutorStats is one executor, over all loops.
type ExecutorStats struct {
	ExecutorID string `json:"executorId"`
	Outcomes
}

// SkillStats is one version of a skill: the attempts that it was bound to, or
// was offered to and loaded by. An attempt counts in full for each of its skills.
type SkillStats struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Loaded counts the attempts with evidence that it reached the model.
	Loaded int `json:"loaded"`
	// FirstSeen and LastSeen are the starts of its oldest and newest runs.
	FirstSeen time.Time `json:"firstSeen"`
	LastSeen  time.Time `json:"lastSeen"`
	Outcomes
}

// Stats sums up the runs that o chooses.
func Stats(root string, o StatsOptions) (*Report, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	entries, err := choose(root, Filter{Loop: o.Loop, Limit: o.Last, Trials: o.Trials, Warn: o.Warn})
	if err != nil {
		return nil, err
	}
	report := &Report{Loops: []LoopStats{}}
	var (
		total             counts
		executors, skills table
		loops, names      = map[string]*loopSum{}, interned{}
	)
	for _, e := range entries {
		if e.problem != "" {
			report.Skipped++
			if o.Warn != nil {
				o.Warn(fmt.Sprintf("run %s is left out: %s", e.id, e.problem))
			}
			continue
		}
		loop := loops[e.loopID]
		if loop == nil {
			loop = &loopSum{statuses: map[journal.Status]int{}}
			loops[e.loopID] = loop
		}
		report.Runs++
		total.add(&e.total)
		loop.add(e)
		e.eachCell(names, func(c *cell) {
			if c.skill {
				skills.add(c.version(), e, c)
				return
			}
			loop.steps.add(group{name: c.name}, e, c)
			executors.add(group{name: c.detail}, e, c)
		})
	}

	report.Totals = total.totals(o.Prices)
	for id, loop := range loops {
		report.Loops = append(report.Loops, loop.stats(id, o.Prices))
	}
	slices.SortFunc(report.Loops, func(a, b LoopStats) int { return cmp.Compare(a.LoopID, b.LoopID) })
	switch o.By {
	case ByExecutor:
		report.Executors = []ExecutorStats{}
		for _, s := range executors.sorted() {
			report.Executors = append(report.Executors, ExecutorStats{s.name, s.outcomes(o.Prices)})
		}
	case BySkill:
		report.Skills, report.Note = []SkillStats{}, ObservationNote
		for _, s := range skills.sorted() {
			report.Skills = append(report.Skills, s.skillStats(o.Prices))
		}
	}
	return report, nil
}

func (o StatsOptions) check() error {
	if ways := []string{ByStep, BySkill, ByExecutor}; o.By != "" && !slices.Contains(ways, o.By) {
		return fmt.Errorf("stats cannot be by %q; %s",
			o.By, cmp.Or(suggest.DidYouMean(o.By, ways), "use step, skill or executor"))
	}
	if p := o.Prices; p != nil {
		if low := min(p.Input, p.Output); low < 0 || math.IsNaN(low) || max(p.Input, p.Output) > 1e6 {
			return errors.New("a price is in USD per million tokens, from 0 to 1000000")
		}
	}
	return nil
}
