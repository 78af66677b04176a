package eval

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/eval/internal/stats"
	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/journal"
)

// report sums up outcomes, in whatever order they came. A trial may have several,
// of which the first that is scored counts. While a trial has none, or was
// interrupted, the status is running; whoever runs the trials says why they ended.
func (d *design) report(outcomes []Outcome) *Report {
	r := &Report{
		Format:      reportFormat,
		EvalID:      d.EvalID,
		Kind:        d.Kind,
		Subject:     d.Subject,
		StartedAt:   d.StartedAt,
		Seed:        d.Seed,
		OnPool:      d.OnPool,
		Planned:     d.Rounds * len(d.Cells),
		StopEarly:   d.StopEarly,
		ModelGraded: d.hasJudge(),
		Trials:      append([]Outcome{}, outcomes...),
	}
	slices.SortFunc(r.Trials, inSeededOrder)
	r.Warnings = slices.Clone(d.Warnings)
	if failed := d.unlikeRecorded(r.Trials); len(failed) > 0 {
		r.Warnings = append(r.Warnings, lacksSomething(failed))
	}
	rows, cells := d.emptyRows()
	scored, ended := map[int]bool{}, map[int]bool{}
	for i, o := range r.Trials {
		c := cells[Trial{Case: o.Case, Variant: o.Variant, Executor: o.Executor}]
		r.Spent = r.Spent.plus(o.Usage).plus(o.Judge)
		c.row.Outages += o.Outages
		isLastOfTrial := i+1 == len(r.Trials) || r.Trials[i+1].Index != o.Index
		switch {
		case scored[o.Index]:
		case o.Result.Scored():
			scored[o.Index], ended[o.Index] = true, true
			c.add(d.Cases[c.caseIndex], o)
		case isLastOfTrial && o.Result != Interrupted:
			ended[o.Index] = true
			c.row.Unscored++
		}
	}
	for _, row := range rows {
		row.finish(d)
	}
	compare(rows)
	tests := d.sequences(outcomes)
	unfinished := len(ended) < r.Planned
	if d.StopEarly {
		unfinished = slices.ContainsFunc(d.trials(), func(t Trial) bool { return !ended[t.Index] && !tests.spares(t) })
	}
	for _, row := range rows {
		row.Provisional = unfinished && row.Difference != nil
	}
	tests.setVerdicts(rows)
	for _, row := range rows {
		r.Variants = append(r.Variants, row.VariantResult)
	}
	r.Summary = fmt.Sprintf("%d of %s scored", len(scored), amount.Count(r.Planned, "trial"))
	switch {
	case unfinished:
		r.Status = journal.Running
	case slices.ContainsFunc(r.Variants, func(v VariantResult) bool { return v.Trials == 0 }):
		r.Status = journal.Stopped
	case len(ended) < r.Planned:
		r.Status = journal.Done
		r.Summary += "; no verdict needed the rest"
	default:
		r.Status = journal.Done
	}
	return r
}

func inSeededOrder(a, b Outcome) int {
	if a.Index != b.Index {
		return a.Index - b.Index
	}
	return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.RunID, b.RunID))
}

func (u Usage) plus(v Usage) Usage {
	return Usage{
		Tokens: u.Tokens + v.Tokens, CostUSD: u.CostUSD + v.CostUSD, TimeMs: u.TimeMs + v.TimeMs,
		Unpriced: u.Unpriced + v.Unpriced, Uncounted: u.Uncounted + v.Uncounted,
	}
}

// A row is a variant's result while it is being counted.
type row struct {
	VariantResult
	cases []stats.Count
	total Usage
}

// A rowCell is one case of a row.
type rowCell struct {
	row       *row
	caseIndex int
	skills    []Skill
}

// emptyRows returns a row for each variant on each executor, and their cells by a trial with no index or number.
func (d *design) emptyRows() (rows []*row, cells map[Trial]rowCell) {
	cells = map[Trial]rowCell{}
	for ofRow := range slices.Chunk(d.Cells, len(d.Cases)) {
		r := &row{cases: make([]stats.Count, len(d.Cases))}
		r.Name, r.Executor = ofRow[0].Variant, ofRow[0].Executor
		r.Skills, r.Checks = []Skill{}, []NamedRate{}
		for i, c := range ofRow {
			for _, s := range c.Skills {
				r.Skills = appendNew(r.Skills, s)
			}
			cells[Trial{Case: c.Case, Variant: c.Variant, Executor: c.Executor}] = rowCell{r, i, c.Skills}
		}
		rows = append(rows, r)
	}
	return rows, cells
}

func (r *Rate) add(hit bool) {
	r.Of++
	if hit {
		r.Count++
	}
}

func (r *Rate) finish() {
	r.Low, r.High = stats.Wilson(stats.Count{Passed: r.Count, Trials: r.Of})
	r.Rate = float64(r.Count) / float64(max(r.Of, 1))
}

// add counts a scored trial.
func (c rowCell) add(of evalCase, o Outcome) {
	r := c.row
	r.total = r.total.plus(o.Usage)
	r.PassRate.add(o.Result == Passed)
	r.cases[c.caseIndex].Trials++
	if o.Result == Passed {
		r.cases[c.caseIndex].Passed++
	}
	if o.Finished {
		r.Finished++
	}
	if of.Control {
		r.LoadedOnControl.add(len(o.Loaded) > 0)
	} else {
		r.Loaded.add(len(o.Loaded) > 0)
	}
	if right := c.rightSkills(of); len(right) > 0 {
		missed := slices.ContainsFunc(right, func(name string) bool { return !slices.Contains(o.Loaded, name) })
		r.LoadedRight.add(!missed)
	}
	for _, check := range o.Checks {
		i := slices.IndexFunc(r.Checks, func(seen NamedRate) bool { return seen.Name == check.Name })
		if i < 0 {
			i = len(r.Checks)
			r.Checks = append(r.Checks, NamedRate{Name: check.Name})
		}
		r.Checks[i].add(check.Passed)
	}
}

// rightSkills returns those that should load: the one that the case names, or else all that the variant binds.
func (c rowCell) rightSkills(of evalCase) (names []string) {
	if of.Control {
		return nil
	}
	if of.Skill != "" {
		return []string{of.Skill}
	}
	for _, s := range c.skills {
		if !s.Offered {
			names = append(names, s.Name)
		}
	}
	return names
}

// finish works out the rates and the means, once every trial is counted.
func (r *row) finish(d *design) {
	r.Trials, r.Passed = r.PassRate.Of, r.PassRate.Count
	for _, rate := range []*Rate{&r.PassRate, &r.Loaded, &r.LoadedRight, &r.LoadedOnControl} {
		rate.finish()
	}
	for i := range r.Checks {
		r.Checks[i].finish()
	}
	slices.SortFunc(r.Checks, func(a, b NamedRate) int { return cmp.Compare(a.Name, b.Name) })
	for i, c := range d.Cases {
		if c.Name != "" {
			r.Cases = append(r.Cases, NamedRate{c.Name, Rate{Count: r.cases[i].Passed, Of: r.cases[i].Trials}})
			r.Cases[i].finish()
		}
	}
	r.Mean = r.total.mean(r.Trials)
}

// mean is the usage of each of so many trials. Unpriced and Uncounted stay totals.
func (u Usage) mean(trials int) Usage {
	n := max(trials, 1)
	u.Tokens, u.CostUSD, u.TimeMs = u.Tokens/n, u.CostUSD/float64(n), u.TimeMs/int64(n)
	return u
}

// compare judges each row against the first of its executor.
// Holm's correction takes all the comparisons of a report together.
func compare(rows []*row) {
	var base *row
	var judged []*row
	var gaps []stats.Gap
	var p []float64
	for _, r := range rows {
		if base == nil || base.Executor != r.Executor {
			base = r
			r.Verdict = Baseline
			continue
		}
		strata := make([]stats.Stratum, len(r.cases))
		for i := range strata {
			strata[i] = stats.Stratum{Base: base.cases[i], Other: r.cases[i]}
		}
		r.Verdict = NoData
		if gap, ok := stats.Difference(strata); ok {
			judged = append(judged, r)
			gaps = append(gaps, gap)
			p = append(p, stats.Fisher(strata))
		}
	}
	for i, adjusted := range stats.Holm(p) {
		r, gap := judged[i], gaps[i]
		r.Difference = &Difference{
			Estimate:     gap.Other - gap.Base,
			Low:          gap.Low,
			High:         gap.High,
			P:            p[i],
			AdjustedP:    adjusted,
			TrialsNeeded: stats.Needed(gap.Base, gap.Other, len(p)),
		}
		switch {
		case adjusted > stats.Alpha:
			r.Verdict = WithinNoise
		case gap.Other > gap.Base:
			r.Verdict = Better
		default:
			r.Verdict = Worse
		}
	}
}
