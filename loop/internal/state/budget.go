package state

import (
	"fmt"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

// Spent is what a run has consumed, over all its drivers.
type Spent struct {
	// USD is the known cost, and Unpriced counts the attempts whose cost is unknown.
	USD      float64 `json:"usd"`
	Unpriced int     `json:"unpriced"`
	Tokens   int     `json:"tokens"`
	// TimeMs leaves out the time that the run was parked or had no driver.
	TimeMs int64 `json:"timeMs"`
}

type meter struct {
	Spent
	dearest float64
	// blind is set once an agent has finished without reporting a cost.
	blind bool
	last  time.Time
}

func (m *meter) tick(r *journal.Record) {
	if r.Reused {
		return
	}
	idle := m.last.IsZero() || r.EndsWait()
	if r.At.After(m.last) || idle {
		if !idle {
			m.TimeMs += r.At.Sub(m.last).Milliseconds()
		}
		m.last = r.At
	}
}

func (m *meter) add(r *journal.Result) {
	m.Tokens += r.Usage.InputTokens + r.Usage.OutputTokens
	if r.Usage.CostUSD == nil {
		m.Unpriced++
		m.blind = m.blind || r.Status == journal.AttemptCompleted
		return
	}
	m.USD += *r.Usage.CostUSD
	m.dearest = max(m.dearest, *r.Usage.CostUSD)
}

// charged counts an attempt of unknown cost as the dearest known one.
func (m *meter) charged() float64 { return m.USD + float64(m.Unpriced)*m.dearest }

// Spent returns what the run has consumed.
func (s *State) Spent() Spent { return s.meter.Spent }

// Left returns what remains of each budget. Zero still means no limit, so a spent one leaves a crumb.
func (s *State) Left() (left journal.Budget) {
	if s.Budget.USD > 0 {
		left.USD = max(s.Budget.USD-s.meter.charged(), 1e-6)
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
	case b.USD > 0 && m.charged() >= b.USD:
		why = fmt.Sprintf("the budget of $%g is spent: $%.4g so far", b.USD, m.USD)
		if m.Unpriced > 0 {
			why += fmt.Sprintf(", and %s of unknown cost, counted at $%.4g each",
				count(m.Unpriced, "attempt"), m.dearest)
		}
		return "usd", why
	case b.USD > 0 && m.blind && m.dearest == 0:
		return "usd", fmt.Sprintf(
			"the budget of $%g cannot be held, as no agent has reported a cost; give the executor `prices`, and lift this run's limit with usd=0",
			b.USD,
		)
	case b.Tokens > 0 && m.Tokens >= b.Tokens:
		return "tokens", fmt.Sprintf("the budget of %d tokens is spent: %d so far", b.Tokens, m.Tokens)
	case b.TimeMs > 0 && m.TimeMs >= b.TimeMs:
		return "time", fmt.Sprintf("the time budget of %s is spent", time.Duration(b.TimeMs)*time.Millisecond)
	}
	return "", ""
}
