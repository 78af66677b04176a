// Package meter adds up what a run spends, and keeps the clock of its time budget.
//
// The state decides by a meter and the timeline shows one, so a view cannot disagree with a decision.
package meter

import (
	"time"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/journal"
)

// Spent is what a run has consumed, over all its drivers.
type Spent struct {
	// USD is the known cost, and Unpriced counts the attempts whose cost is unknown.
	USD      float64 `json:"usd"`
	Unpriced int     `json:"unpriced"`
	Tokens   int     `json:"tokens"`
	// TimeMs leaves out the time in which the run had no driver, or did nothing but wait for a person.
	TimeMs int64 `json:"timeMs"`
}

// Plus returns the sum of s and more.
func (s Spent) Plus(more Spent) Spent {
	return Spent{s.USD + more.USD, s.Unpriced + more.Unpriced, s.Tokens + more.Tokens, s.TimeMs + more.TimeMs}
}

// Of returns the tokens and the cost of one attempt. Its time is not counted, as attempts may overlap.
func Of(u journal.Usage) Spent {
	spent := Spent{Tokens: u.InputTokens + u.OutputTokens}
	if u.CostUSD == nil {
		spent.Unpriced = 1
	} else {
		spent.USD = *u.CostUSD
	}
	return spent
}

// Meter takes a run's records in order. Its zero value is ready.
type Meter struct {
	Spent
	// HighestUSD is the highest known cost of one attempt.
	HighestUSD float64
	// CostUnknown says that an agent has finished without reporting a cost.
	CostUnknown bool
	// Own marks the meter of a step, block or item. Its clock also stands still while it only waits for
	// a usage limit, an outage or its tree's set-up, since running out of time is its own failure.
	Own bool

	// last is the time up to which TimeMs counts.
	last time.Time
	// working holds the steps with an attempt, a check or a timed wait under way, and
	// gated those that wait for a person. Both are by address, without the attempt.
	working, gated map[address.Address]bool
}

// Add takes the next record, and returns the tokens and the cost that it adds.
func (m *Meter) Add(r *journal.Record) Spent {
	// A note may be recorded while the run has no driver, and that time does not count.
	if r.Note != nil {
		return Spent{}
	}
	// The parent of a fork has paid for a reused record.
	if !r.Reused {
		m.tick(r)
	}
	m.track(r)
	if r.Result == nil || r.Reused {
		return Spent{}
	}
	added := Of(r.Result.Usage)
	m.Spent = m.Plus(added)
	m.HighestUSD = max(m.HighestUSD, added.USD)
	if added.Unpriced > 0 && r.Result.Status == journal.AttemptCompleted {
		m.CostUnknown = true
	}
	return added
}

// TimeMsAt returns the clock of a run whose driver is at work now.
func (m *Meter) TimeMsAt(now time.Time) int64 {
	if m.last.IsZero() || m.idle() {
		return m.TimeMs
	}
	return m.TimeMs + max(now.Sub(m.last).Milliseconds(), 0)
}

// Working counts the steps with an attempt, a check or a timed wait under way.
func (m *Meter) Working() int { return len(m.working) }

// idle reports whether the run does nothing but wait for a person.
func (m *Meter) idle() bool { return len(m.gated) > 0 && len(m.working) == 0 }

// tick counts the time before r. A system clock that went back adds nothing until it has caught up.
func (m *Meter) tick(r *journal.Record) {
	parks := r.Outcome != nil && r.Outcome.Status == journal.NeedsHuman
	if r.Resumed != nil && !m.idle() && len(m.working) > 0 {
		m.TimeMs += r.Resumed.WaitedMs
	}
	switch {
	case m.last.IsZero(), r.Resumed != nil, parks, m.idle() && (m.Own || !followsWork(r)):
		m.last = r.At
	case r.At.After(m.last):
		m.TimeMs += r.At.Sub(m.last).Milliseconds()
		m.last = r.At
	}
}

// followsWork reports whether the time before r went on work that no record announces, such as a scan or a merge.
func followsWork(r *journal.Record) bool {
	return r.Started != nil || r.Block != nil || r.Ended != nil || r.Merge != nil || r.Checkpoint != nil ||
		r.Skipped != nil || r.Question != nil || r.Wait != nil || r.Decision != nil && r.Address != ""
}

// track notes which steps work, and which wait for a person.
func (m *Meter) track(r *journal.Record) {
	if m.working == nil {
		m.working, m.gated = map[address.Address]bool{}, map[address.Address]bool{}
	}
	step := address.Address(r.Address).Step()
	switch {
	case m.Own && (r.Wait != nil && !r.Wait.Pause || r.SetupStarted != nil):
		m.gated[step] = true
	case r.Started != nil, r.Wait != nil, r.Checkpoint != nil, r.SetupStarted != nil:
		m.working[step] = true
		delete(m.gated, step)
	case r.Question != nil, r.Decision != nil && r.Decision.Kind == journal.Escalate:
		m.gated[step] = true
		delete(m.working, step)
	case r.Decision != nil && r.Decision.Kind == journal.Stop:
		// A run that is stopping waits for nobody.
		clear(m.gated)
		delete(m.working, step)
	case r.Decision != nil, r.Answer != nil, r.Ended != nil, r.SetupEnded != nil:
		delete(m.gated, step)
		delete(m.working, step)
	}
}
