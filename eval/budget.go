package eval

import (
	"fmt"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/journal"
)

// A meter holds an eval to its budget. A trial that has started always runs to
// its end, as cutting the long ones short would favour the quick.
type meter struct {
	budget journal.Budget
	spent  Usage
	// highest has the most tokens and the highest cost that one trial has taken.
	highest Usage
	// costUnknown says that a scored trial reported no cost.
	costUnknown bool
	// before is the time for which trials ran before this meter began.
	before time.Duration
	began  time.Time
}

// newMeter starts the clock, after the outcomes so far, which took at least so long.
func newMeter(b journal.Budget, past []Outcome, atLeast time.Duration) *meter {
	m := &meter{budget: b, began: time.Now()}
	past = slices.Clone(past)
	slices.SortFunc(past, func(a, b Outcome) int { return a.StartedAt.Compare(b.StartedAt) })
	// Time in which several trials ran counts once.
	var counted time.Time
	for _, o := range past {
		m.add(o)
		if o.StartedAt.After(counted) {
			counted = o.StartedAt
		}
		if o.EndedAt.After(counted) {
			m.before += o.EndedAt.Sub(counted)
			counted = o.EndedAt
		}
	}
	m.before = max(m.before, atLeast)
	return m
}

// add counts a trial that has ended.
func (m *meter) add(o Outcome) {
	used := o.Usage.plus(o.Judge)
	// An attempt that the provider turned away has no price, and is not charged as a whole trial.
	used.Unpriced = max(used.Unpriced-o.Outages, 0)
	m.spent = m.spent.plus(used)
	m.costUnknown = m.costUnknown || o.Result.Scored() && used.Unpriced > 0
	m.highest.Tokens = max(m.highest.Tokens, used.Tokens)
	m.highest.CostUSD = max(m.highest.CostUSD, used.CostUSD)
}

// exhausted says which budget would be spent if so many more trials each took the highest
// amount so far, or returns "". An attempt of unknown cost counts as such a trial.
func (m *meter) exhausted(more int) string {
	b := m.budget
	switch {
	case b.USD > 0 && m.spent.CostUSD+float64(m.spent.Unpriced+more)*m.highest.CostUSD >= b.USD:
		return fmt.Sprintf("the budget of %s is spent", amount.USD(b.USD))
	case b.USD > 0 && m.costUnknown && m.highest.CostUSD == 0:
		return fmt.Sprintf("the budget of %s cannot be held, as no agent has reported a cost", amount.USD(b.USD))
	case b.Tokens > 0 && m.spent.Tokens+more*m.highest.Tokens >= b.Tokens:
		return fmt.Sprintf("the budget of %d tokens is spent", b.Tokens)
	case b.TimeMs > 0 && (m.before+time.Since(m.began)).Milliseconds() >= b.TimeMs:
		return fmt.Sprintf("the time budget of %s is spent", time.Duration(b.TimeMs)*time.Millisecond)
	}
	return ""
}

// allows reports whether a trial may start beside some that are running. Until
// one has shown what a trial takes, a budget in usd or tokens allows only one.
func (m *meter) allows(running int) bool {
	unknown := m.budget.USD > 0 && m.highest.CostUSD == 0 || m.budget.Tokens > 0 && m.highest.Tokens == 0
	return m.exhausted(running) == "" && (running == 0 || !unknown)
}
