package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/meter"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Spent is what a run has consumed, over all its drivers.
type Spent = meter.Spent

// Spent returns what the run has consumed.
func (s *State) Spent() Spent { return s.meter.Spent }

// account is a budget, and what has been spent of it.
type account struct {
	// owner is the step, block or item that has the budget. It is nil for the run's.
	owner  *node
	budget journal.Budget
	meter  *meter.Meter
	// highestUSD is the run's highest known cost of one attempt.
	highestUSD float64
}

func (s *State) runAccount() account { return account{nil, s.Budget, &s.meter, s.meter.HighestUSD} }

// accounts returns the budgets that hold n, the run's first. A `finally` step is outside those around it.
func (s *State) accounts(n *node) (all []account) {
	for at := n; at != nil && (at == n || !at.finishing); at = at.parent {
		if at.meter != nil {
			b := at.step.Budget
			own := journal.Budget{USD: b.USD, Tokens: b.Tokens, TimeMs: b.Time.Milliseconds()}
			all = append(all, account{at, own, at.meter, s.meter.HighestUSD})
		}
	}
	if !n.cleanup {
		all = append(all, s.runAccount())
	}
	slices.Reverse(all)
	return all
}

// ownMeter returns the meter for a step that has a `budget`, or nil.
func ownMeter(step *spec.Step) *meter.Meter {
	if step.Budget == (spec.Budget{}) {
		return nil
	}
	return &meter.Meter{Own: true}
}

// charge gives a record of n to the meters of n and the blocks around it.
func (n *node) charge(r *journal.Record) {
	for at := n; at != nil; at = at.parent {
		if at.meter != nil {
			at.meter.Add(r)
		}
	}
}

// chargeAll gives all meters a record that says when the run had a driver.
func (s *State) chargeAll(r *journal.Record) {
	for _, n := range s.live {
		if n.meter != nil {
			n.meter.Add(r)
		}
	}
}

// chargedUSD is the known cost, with each attempt of unknown cost counted at the highest known one.
func (a account) chargedUSD() float64 { return a.meter.USD + float64(a.meter.Unpriced)*a.highestUSD }

// left returns what remains. A limit of 0 means none, so an exhausted budget is given as the smallest positive amount.
func (a account) left() (left journal.Budget) {
	if a.budget.USD > 0 {
		left.USD = max(a.budget.USD-a.chargedUSD(), 1e-6)
	}
	if a.budget.Tokens > 0 {
		left.Tokens = max(a.budget.Tokens-a.meter.Tokens, 1)
	}
	if a.budget.TimeMs > 0 {
		left.TimeMs = max(a.budget.TimeMs-a.meter.TimeMs, 1)
	}
	return left
}

// Left returns the least that remains of each kind of budget that holds a live step.
// timeLimit is the whole of the time budget that ends first.
func (s *State) Left(address string) (least journal.Budget, timeLimit time.Duration) {
	for _, a := range s.accounts(s.nodeAt(address)) {
		left := a.left()
		least.USD, least.Tokens = tighter(least.USD, left.USD), tighter(least.Tokens, left.Tokens)
		if tighter(least.TimeMs, left.TimeMs) != least.TimeMs {
			least.TimeMs, timeLimit = left.TimeMs, time.Duration(a.budget.TimeMs)*time.Millisecond
		}
	}
	return least, timeLimit
}

// tighter returns the lower of two limits, of which 0 means none.
func tighter[T int | int64 | float64](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// costUnknown reports whether a limit in dollars cannot be held, as no cost is known.
func (a account) costUnknown() bool {
	return a.budget.USD > 0 && a.meter.CostUnknown && a.highestUSD == 0
}

// overspent says which limit is reached, and gives its key.
func (a account) overspent() (key, why string) {
	m, b := a.meter, a.budget
	switch {
	case b.USD > 0 && a.chargedUSD() >= b.USD:
		why = fmt.Sprintf("the budget of $%g%s is spent: $%.4g so far", b.USD, a.whose(), m.USD)
		if m.Unpriced > 0 {
			why += fmt.Sprintf(", and %s of unknown cost, counted at $%.4g each",
				amount.Count(m.Unpriced, "attempt"), a.highestUSD)
		}
		return "usd", why
	case a.costUnknown():
		why = fmt.Sprintf("the budget of $%g%s cannot be held, as no agent has reported a cost; "+
			"give the executor `prices`", b.USD, a.whose())
		if a.owner == nil {
			why += ", and lift this run's limit with usd=0"
		}
		return "usd", why
	case b.Tokens > 0 && m.Tokens >= b.Tokens:
		return "tokens", fmt.Sprintf("the budget of %d tokens%s is spent: %d so far", b.Tokens, a.whose(), m.Tokens)
	case b.TimeMs > 0 && m.TimeMs >= b.TimeMs:
		limit := time.Duration(b.TimeMs) * time.Millisecond
		return "time", fmt.Sprintf("the time budget of %s%s is spent", limit, a.whose())
	}
	return "", ""
}

func (a account) whose() string {
	if a.owner == nil {
		return ""
	}
	return " for " + a.owner.address
}

// used returns the largest part that is spent of any of its limits.
func (a account) used() float64 {
	part := func(spent, limit float64) float64 {
		if limit == 0 {
			return 0
		}
		return spent / limit
	}
	return max(part(a.chargedUSD(), a.budget.USD), part(float64(a.meter.Tokens), float64(a.budget.Tokens)),
		part(float64(a.meter.TimeMs), float64(a.budget.TimeMs)))
}

// overBudget decides on a step that a spent budget keeps from starting. It returns nil if none does.
func (s *State) overBudget(n *node) *journal.Decision {
	for _, a := range s.accounts(n) {
		if key, why := a.overspent(); key != "" {
			return new(s.budgetSpent(n, a, fmt.Sprintf("%s cannot start: %s", n.address, why)))
		}
	}
	return nil
}

// cutByBudget decides on an attempt that a budget has ended. An agent is given only the least that is left,
// and may stop just short of that. So if no budget is spent, it was the one that is nearest to it.
func (s *State) cutByBudget(n *node) journal.Decision {
	nearest := s.runAccount()
	for i, a := range s.accounts(n) {
		if i == 0 || nearest.used() < 1 && a.used() > nearest.used() {
			nearest = a
		}
	}
	why := n.try.result.Error
	if nearest.owner != nil {
		_, why = nearest.overspent()
		why = cmp.Or(why, "the budget"+nearest.whose()+" is spent")
	}
	d := s.budgetSpent(n, nearest, n.place().Address+": "+why)
	d.RetryHint = paragraphs(n.failure, n.try.interruptionHint())
	return d
}

// budgetSpent escalates the run's budget. One of a step, block or item is a failure of that owner,
// so the `allowFailure` of a step inside it has no say.
func (s *State) budgetSpent(n *node, a account, summary string) journal.Decision {
	if a.owner == nil {
		return journal.Decision{Kind: journal.Escalate, Cause: journal.CauseBudget, Free: true, Summary: summary}
	}
	d := journal.Decision{Kind: journal.Escalate, Cause: journal.CauseOwnBudget, Summary: summary}
	// A change out of scope that is still open must not be passed over with the failure.
	if !a.costUnknown() && !s.isOnly(n) && !n.leftScope() {
		d = s.giveUp(a.owner, journal.CauseOwnBudget, summary)
	}
	d.Free, d.BudgetOf = true, a.owner.address
	return d
}

// budgetOwner returns the node whose budget a decision about n names. It is nil unless that holds n.
func (n *node) budgetOwner(d *journal.Decision) *node {
	for n != nil && n.address != d.BudgetOf {
		n = n.parent
	}
	return n
}
