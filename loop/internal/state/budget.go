package state

import (
	"fmt"
	"time"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/meter"
)

// Spent is what a run has consumed, over all its drivers.
type Spent = meter.Spent

// chargedUSD is the known cost, with each attempt of unknown cost counted at the highest known one.
func (s *State) chargedUSD() float64 {
	return s.meter.USD + float64(s.meter.Unpriced)*s.meter.HighestUSD
}

// Spent returns what the run has consumed.
func (s *State) Spent() Spent { return s.meter.Spent }

// Left returns what remains of each budget.
// A limit of 0 means none, so an exhausted budget is given as the smallest positive amount.
func (s *State) Left() (left journal.Budget) {
	if s.Budget.USD > 0 {
		left.USD = max(s.Budget.USD-s.chargedUSD(), 1e-6)
	}
	if s.Budget.Tokens > 0 {
		left.Tokens = max(s.Budget.Tokens-s.meter.Tokens, 1)
	}
	if s.Budget.TimeMs > 0 {
		left.TimeMs = max(s.Budget.TimeMs-s.meter.TimeMs, 1)
	}
	return left
}

// overBudget says which budget is spent, and gives its key.
func (s *State) overBudget() (key, why string) {
	m, b := &s.meter, s.Budget
	switch {
	case b.USD > 0 && s.chargedUSD() >= b.USD:
		why = fmt.Sprintf("the budget of $%g is spent: $%.4g so far", b.USD, m.USD)
		if m.Unpriced > 0 {
			why += fmt.Sprintf(", and %s of unknown cost, counted at $%.4g each",
				count(m.Unpriced, "attempt"), m.HighestUSD)
		}
		return "usd", why
	case b.USD > 0 && m.CostUnknown && m.HighestUSD == 0:
		return "usd", fmt.Sprintf("the budget of $%g cannot be held, as no agent has reported a cost; "+
			"give the executor `prices`, and lift this run's limit with usd=0", b.USD)
	case b.Tokens > 0 && m.Tokens >= b.Tokens:
		return "tokens", fmt.Sprintf("the budget of %d tokens is spent: %d so far", b.Tokens, m.Tokens)
	case b.TimeMs > 0 && m.TimeMs >= b.TimeMs:
		return "time", fmt.Sprintf("the time budget of %s is spent", time.Duration(b.TimeMs)*time.Millisecond)
	}
	return "", ""
}
