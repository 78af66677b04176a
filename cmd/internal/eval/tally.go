package eval

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/cmd/internal/eval/stats"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
)

// Report sums up outcomes, in whatever order they came. A trial may have several,
// of which the first that is scored counts. While a trial has none, or was
// interrupted, the status is running; whoever runs the trials says why they ended.
func (d *Design) Report(outcomes []Outcome) *Report {
	r := &Report{
		Format:      Format,
		EvalID:      d.EvalID,
		Kind:        d.Kind,
		Subject:     d.Subject,
		StartedAt:   d.StartedAt,
		Seed:        d.Seed,
		OnPool:      d.OnPool,
		Planned:     d.Rounds * len(d.Cells),
		ModelGraded: d.Kind == kindSkill,
		Trials:      append([]Outcome{}, outcomes...),
	}
	slices.SortFunc(r.Trials, func(a, b Outcome) int {
		return cmp.Or(a.Index-b.Index, a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.RunID, b.RunID))
	})
	var rows []*row
	cells := map[Trial]cellRow{}
	for i, cell := range d.Cells {
		if i%len(d.Cases) == 0 {
			rows = append(
				rows,
				&row{
					Variant: Variant{
						Name:     cell.Variant,
						Executor: cell.Executor,
						Skills:   []Skill{},
						Checks:   []NamedRate{},
					},
					cases: make([]stats.Count, len(d.Cases)),
				},
			)
		}
		last := rows[len(rows)-1]
		for _, s := range cell.Skills {
			last.Skills = addSkill(last.Skills, s)
		}
		cells[Trial{Case: cell.Case, Variant: cell.Variant, Executor: cell.Executor}] = cellRow{
			last,
			i % len(d.Cases),
			cell.Skills,
		}
	}
	scored, ended := map[int]bool{}, 0
	for i, o := range r.Trials {
		at := cells[Trial{Case: o.Case, Variant: o.Variant, Executor: o.Executor}]
		r.Spent, at.row.Outages = r.Spent.plus(o.Usage).plus(o.Judge), at.row.Outages+o.Outages
		switch final := i+1 == len(r.Trials) || r.Trials[i+1].Index != o.Index; {
		case scored[o.Index]:
		case o.Result.Scored():
			scored[o.Index] = true
			ended++
			at.add(d.Cases[at.kase], o)
		case final && o.Result != Interrupted:
			ended++
			at.row.Unscored++
		}
	}
	for _, row := range rows {
		row.finish(d)
	}
	compare(rows)
	for _, row := range rows {
		r.Variants = append(r.Variants, row.Variant)
	}
	r.Status, r.Summary = journal.Done, fmt.Sprintf("%d of %s scored", len(scored), view.Count(r.Planned, "trial"))
	switch {
	case ended < r.Planned:
		r.Status = journal.Running
	case slices.ContainsFunc(r.Variants, func(v Variant) bool { return v.Trials == 0 }):
		r.Status = journal.Stopped
	}
	return r
}

func (u Usage) plus(v Usage) Usage {
	return Usage{u.Tokens + v.Tokens, u.CostUSD + v.CostUSD, u.Unpriced + v.Unpriced, u.TimeMs + v.TimeMs}
}

// row is a variant while it is being counted.
type row struct {
	Variant
	cases []stats.Count
	total Usage
}

type cellRow struct {
	row    *row
	kase   int
	skills []Skill
}

func (r *Rate) add(hit bool) {
	if r.Of++; hit {
		r.Count++
	}
}

func (r *Rate) finish() {
	r.Low, r.High = stats.Wilson(stats.Count{Passed: r.Count, Trials: r.Of})
	r.Rate = float64(r.Count) / float64(max(r.Of, 1))
}

func (at cellRow) add(c Case, o Outcome) {
	v := at.row
	v.total = v.total.plus(o.Usage)
	v.PassRate.add(o.Result == Passed)
	if v.cases[at.kase].Trials++; o.Result == Passed {
		v.cases[at.kase].Passed++
	}
	if o.Finished {
		v.Finished++
	}
	// Where the case names no skill, the right ones are all that the variant binds.
	right := []string{c.Skill}
	if c.Skill == "" {
		right = nil
		for _, s := range at.skills {
			if !s.Offered {
				right = append(right, s.Name)
			}
		}
	}
	if c.Control {
		v.LoadedOnControl.add(len(o.Loaded) > 0)
	} else if v.Loaded.add(len(o.Loaded) > 0); len(right) > 0 {
		v.LoadedRight.add(
			!slices.ContainsFunc(right, func(name string) bool { return !slices.Contains(o.Loaded, name) }),
		)
	}
	for _, check := range o.Checks {
		i := slices.IndexFunc(v.Checks, func(seen NamedRate) bool { return seen.Name == check.Name })
		if i < 0 {
			i, v.Checks = len(v.Checks), append(v.Checks, NamedRate{Name: check.Name})
		}
		v.Checks[i].add(check.Passed)
	}
}

func (v *row) finish(d *Design) {
	v.Trials, v.Passed = v.PassRate.Of, v.PassRate.Count
	for _, rate := range []*Rate{&v.PassRate, &v.Loaded, &v.LoadedRight, &v.LoadedOnControl} {
		rate.finish()
	}
	for i := range v.Checks {
		v.Checks[i].finish()
	}
	slices.SortFunc(v.Checks, func(a, b NamedRate) int { return cmp.Compare(a.Name, b.Name) })
	for i, c := range d.Cases {
		if c.Name != "" {
			v.Cases = append(v.Cases, NamedRate{c.Name, Rate{Count: v.cases[i].Passed, Of: v.cases[i].Trials}})
			v.Cases[i].finish()
		}
	}
	n := max(v.Trials, 1)
	v.Mean = Usage{v.total.Tokens / n, v.total.CostUSD / float64(n), v.total.Unpriced, v.total.TimeMs / int64(n)}
}

// compare judges each row against the first of its executor. All the comparisons of a report are one family.
func compare(rows []*row) {
	var base *row
	var judged []*row
	var gaps []stats.Gap
	var p []float64
	for _, v := range rows {
		if base == nil || base.Executor != v.Executor {
			base, v.Verdict = v, Baseline
			continue
		}
		strata := make([]stats.Stratum, len(v.cases))
		for i := range strata {
			strata[i] = stats.Stratum{Base: base.cases[i], Other: v.cases[i]}
		}
		v.Verdict = NoData
		if gap, ok := stats.Difference(strata); ok {
			judged, gaps, p = append(judged, v), append(gaps, gap), append(p, stats.Fisher(strata))
		}
	}
	for i, adjusted := range stats.Holm(p) {
		v, g := judged[i], gaps[i]
		v.Difference = &Difference{
			Estimate:     g.Other - g.Base,
			Low:          g.Low,
			High:         g.High,
			P:            p[i],
			AdjustedP:    adjusted,
			TrialsNeeded: stats.Needed(g.Base, g.Other, len(p)),
		}
		switch {
		case adjusted > stats.Alpha:
			v.Verdict = WithinNoise
		case g.Other > g.Base:
			v.Verdict = Better
		default:
			v.Verdict = Worse
		}
	}
}
