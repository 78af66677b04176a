package history

import (
	"cmp"
	"slices"

	"github.com/vernier-loops/vernier/journal"
)

// table adds up cells across runs, which must come newest first.
type table struct {
	// order is that of first appearance: for steps, the order in which the newest run took them.
	order []*sum
	sums  map[group]*sum
}

type sum struct {
	cell
	runs           int
	newest, oldest *entry
}

func (t *table) add(g group, run *entry, c *cell) {
	s := t.sums[g]
	if s == nil {
		if t.sums == nil {
			t.sums = map[group]*sum{}
		}
		s = &sum{cell: cell{group: g}, newest: run}
		t.sums[g], t.order = s, append(t.order, s)
	}
	if s.oldest != run {
		s.runs, s.oldest = s.runs+1, run
	}
	s.add(&c.counts)
}

// sorted puts the sums in order of name, and the versions of a skill from oldest to newest.
func (t *table) sorted() []*sum {
	slices.SortFunc(t.order, func(a, b *sum) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.oldest.startedAt, b.oldest.startedAt),
			cmp.Compare(a.detail, b.detail))
	})
	return t.order
}

func (s *sum) outcomes(prices *Prices) Outcomes {
	o := Outcomes{
		Runs: s.runs, Passed: int(s.passed), Failed: int(s.failed),
		FirstAttempts: int(s.firstAttempts), FirstPassed: int(s.firstPassed), Totals: s.totals(prices),
	}
	if s.firstAttempts > 0 {
		o.FirstPassRate = new(float64(s.firstPassed) / float64(s.firstAttempts))
	}
	return o
}

// loopSum adds up the runs of one loop.
type loopSum struct {
	runs       int
	iterations int64
	statuses   map[journal.Status]int
	total      counts
	steps      table
}

func (l *loopSum) add(run *entry) {
	l.runs++
	l.iterations += max(run.iterations, 1)
	l.statuses[run.status]++
	l.total.add(&run.total)
}

func (l *loopSum) stats(id string, prices *Prices) LoopStats {
	done := l.statuses[journal.Done]
	stats := LoopStats{
		LoopID: id, Runs: l.runs, Succeeded: done, SuccessRate: float64(done) / float64(l.runs), Statuses: l.statuses,
		MeanIterations: float64(l.iterations) / float64(l.runs), Totals: l.total.totals(prices), Steps: []StepStats{},
	}
	for _, s := range l.steps.order {
		stats.Steps = append(stats.Steps, StepStats{s.name, s.outcomes(prices)})
	}
	return stats
}
