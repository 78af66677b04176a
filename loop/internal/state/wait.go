package state

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
)

const (
	// MaxBackoff is the longest pause between two tries, unless the provider asks for more.
	MaxBackoff = 5 * time.Minute
	// resetWait is the least that a step with no `maxWait` waits for a known reset. It covers a limit of five hours.
	resetWait = 6 * time.Hour
	// resetMargin is added to a reset, as the provider's clock is not ours.
	resetMargin = time.Second
)

// absence is a time in which an executor is taken to be unable to work. It holds for all steps of a run.
type absence struct {
	until time.Time
	// reset says that the provider named the time. Otherwise it is a guess.
	reset bool
	// broken marks a fallback with a bad login or set-up, which no wait cures.
	broken bool
	reason string
}

// waits is what a step carries from one try to the next while limits or outages cut them.
type waits struct {
	// outages counts the pauses with no known end, and waited sums them. slept sums the waits for a reset.
	outages       int
	waited, slept time.Duration
	// notBefore is when the current wait ends.
	notBefore time.Time
	// tried holds the executors that were cut since the last wait.
	tried map[string]bool
}

// limited reports whether a usage limit or an outage cut an attempt.
func limited(r *journal.Result) bool {
	class := executor.Class(r.Class)
	return class == executor.RateLimit || class == executor.Outage
}

// unavailable reports whether the attempt's executor cannot work for now, so that the step waits or falls back.
func (a *attempt) unavailable() bool {
	class := executor.Class(a.result.Class)
	return limited(a.result) || a.started.FallbackFor != "" && (class == executor.Login || class == executor.Setup)
}

// noteAvailability learns from the result of n's attempt whether its executor can work.
func (s *State) noteAvailability(n *node, r *journal.Record) {
	id := n.try.started.ExecutorID
	if !n.try.unavailable() {
		delete(s.absent, id)
		if executor.Class(r.Result.Class) != executor.Gone {
			n.waits = waits{}
		}
		return
	}
	if n.tried == nil {
		n.tried = map[string]bool{}
	}
	n.tried[id] = true
	if r.Result.Usage.OutputTokens > 0 {
		// The last reset let it work, so this limit is a new one.
		n.slept = 0
	}
	switch {
	case r.Reused:
	case r.Result.ResetAt.After(r.At):
		s.absent[id] = absence{until: r.Result.ResetAt, reset: true, reason: r.Result.Error}
	default:
		s.absent[id] = absence{until: r.At.Add(MaxBackoff), broken: !limited(r.Result)}
	}
}

// executors returns the executor of n, and then its fallbacks. A trial measures one executor, so it has none.
func (s *State) executors(n *node) []string {
	ids := []string{s.Bindings[n.id].ExecutorID}
	if s.Meta.Trial != nil {
		return ids
	}
	return append(ids, s.Fallbacks[n.id]...)
}

// available returns the executor for n's next try, if any is worth trying at that time.
func (s *State) available(n *node, at time.Time) (id string, ok bool) {
	for _, candidate := range s.executors(n) {
		switch a := s.absent[candidate]; {
		case n.tried[candidate] || a.broken:
		case !a.until.After(at):
			return candidate, true
		case !a.reset && !ok:
			id, ok = candidate, true
		}
	}
	return id, ok
}

// executorFor returns the executor that makes n's next attempt.
func (s *State) executorFor(n *node) string {
	at := s.now
	if n.notBefore.After(at) {
		at = n.notBefore
	}
	id, _ := s.available(n, at)
	return cmp.Or(id, s.Bindings[n.id].ExecutorID)
}

// nextWait returns the wait before n tries again. If there is to be none, it says why not.
func (s *State) nextWait(n *node) (wait *journal.Wait, why string) {
	var first absence
	endUnknown := false
	for _, id := range s.executors(n) {
		switch a := s.absent[id]; {
		case a.broken:
		case !a.reset || !a.until.After(s.now):
			endUnknown = true
		case !first.reset || a.until.Before(first.until):
			first = a
		}
	}
	untilReset := first.until.Sub(s.now) + resetMargin

	most, name := n.step.Timeout, "the step's timeout"
	left := most - n.waited
	if n.step.MaxWait != nil {
		most, name = *n.step.MaxWait, "the step's `maxWait`"
		left = most - n.waited - n.slept
	}
	if endUnknown && left > 0 {
		// The pause doubles from a second, and honours the provider's wish.
		pause := min(time.Second<<min(n.outages, 9), MaxBackoff)
		pause = min(max(pause, time.Duration(n.try.result.RetryAfterMs)*time.Millisecond), left)
		if first.reset {
			pause = min(pause, untilReset)
		}
		return &journal.Wait{DurationMs: max(pause.Milliseconds(), 1), Reason: n.try.result.Error}, ""
	}
	if !first.reset {
		return nil, fmt.Sprintf("it has not cleared in %s, %s", most, name)
	}

	if n.step.MaxWait == nil && s.Meta.Trial == nil && s.mayPark() {
		most = max(most, resetWait)
		left = most - n.slept
	}
	resets := "the limit resets at " + first.until.Format("Mon 2 Jan 15:04 MST")
	budget := time.Duration(s.runAccount().left().TimeMs) * time.Millisecond
	switch {
	case untilReset-resetMargin > left:
		length := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(most.String())
		return nil, fmt.Sprintf("%s, and the step may wait only %s (see `maxWait`)", resets, length)
	case budget > 0 && untilReset > budget && !n.cleanup:
		return nil, resets + ", and a wait would spend the time budget"
	}
	return &journal.Wait{DurationMs: untilReset.Milliseconds(), Reason: first.reason, Reset: true}, ""
}

// afterCut decides on an attempt whose executor is unavailable. That is no failure of the step, so
// `allowFailure` has no say.
func (s *State) afterCut(n *node) journal.Decision {
	d := journal.Decision{
		Kind: journal.Retry, Cause: journal.CauseOutage, Free: true,
		Summary: n.place().Address + ": " + n.try.result.Error, RetryHint: n.hint,
	}
	id, ok := s.available(n, s.now)
	wait, why := s.nextWait(n)
	switch {
	case ok:
		d.Summary += "; " + id + " takes over"
	case wait == nil:
		d.Kind, d.Summary = journal.Escalate, d.Summary+"; "+why
	}
	return d
}

// backOff starts the try of an executor that can take over, or else records a wait.
func (s *State) backOff(n *node) *Action {
	if _, ok := s.available(n, s.now); ok {
		return s.start(n)
	}
	wait, _ := s.nextWait(n)
	if wait == nil {
		// Since the decision, a resume has taken away the fallback that was to take over.
		return s.decision(n, s.afterCut(n))
	}
	return record(n, journal.Record{Type: journal.TypeWait, Wait: wait})
}

func (n *node) beginWait(r *journal.Record) {
	wait := time.Duration(r.Wait.DurationMs) * time.Millisecond
	if r.Wait.Reset {
		n.slept += wait
	} else {
		n.outages++
		n.waited += wait
	}
	n.notBefore, n.tried, n.phase = endOfWait(r), nil, ready
}

// endOfWait is zero in a fork, which finds out for itself whether there is still a reason to wait.
func endOfWait(r *journal.Record) time.Time {
	if r.Reused {
		return time.Time{}
	}
	return r.At.Add(time.Duration(r.Wait.DurationMs) * time.Millisecond)
}

// endWait lets n try at once, and forgets what was known of its executors, as a person has seen to them.
func (s *State) endWait(n *node) {
	n.waits = waits{}
	clear(s.absent)
}

// Waits returns the steps that wait for a usage limit or an outage, each by its last attempt,
// and the repeats that pause.
func (s *State) Waits() (steps []journal.Place) {
	for _, n := range s.live {
		if n.phase == backingOff || (n.phase == ready || n.phase == betweenPasses) && !n.notBefore.IsZero() {
			steps = append(steps, n.place())
		}
	}
	return steps
}
