package loop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// wakePoll is the most that a wait can overrun when the machine has been suspended.
const wakePoll = 5 * time.Second

// sleep keeps a step busy until its wait is over or is ended. Its action is then asked for again.
func (d *driver) sleep(w *state.Work) {
	d.launch(w, func(ctx context.Context) func() error {
		sleepUntil(ctx, w.NotBefore)
		return func() error { d.trees.forget(); return nil }
	}).waiting = true
}

// sleepUntil waits for a time on the wall clock. A timer alone stands still while the machine is suspended.
func sleepUntil(ctx context.Context, until time.Time) {
	until = until.Round(0) // This drops the reading of the clock that timers use.
	for ctx.Err() == nil && time.Now().Before(until) {
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(until), wakePoll)):
		}
	}
}

// resetOf returns when a usage limit ends, or zero. A short Retry-After only sets the pace of the tries.
func resetOf(f *executor.Failure) time.Time {
	switch {
	case f.Class != executor.RateLimit:
	case !f.ResetAt.IsZero():
		return f.ResetAt.Round(0).Local()
	case f.RetryAfter > state.MaxBackoff:
		return time.Now().Add(f.RetryAfter).Round(time.Second)
	}
	return time.Time{}
}

// endWaits returns the records with which a resume ends waits: those of all steps under Now, and otherwise of
// the steps that pl gives another executor. A step that a limit has parked is retried, unless o has an answer.
func (r *Run) endWaits(pl *Plan, o Resume) (records []journal.Record) {
	ends := func(stepID string) bool {
		return o.Now || slices.ContainsFunc(pl.Steps, func(s *Step) bool {
			return s.StepID == stepID && s.Resolved != r.state.Bindings[stepID].ExecutorID
		})
	}
	by := os.Getenv("USER")
	for _, step := range r.state.Waits() {
		if ends(step.StepID) {
			ended := &journal.WaitEnded{By: by}
			records = append(records, journal.Record{Type: journal.TypeWaitEnded, Place: step, WaitEnded: ended})
		}
	}
	for _, g := range r.state.Gates() {
		if g.Cause == journal.CauseOutage && o.Answer == nil && ends(g.StepID) {
			retry := &journal.Answer{Verdict: journal.TryAgain, By: by}
			records = append(records, journal.Record{Type: journal.TypeAnswer, Place: g.Place, Answer: retry})
		}
	}
	return records
}

// considerEndingWaits checks a message that has Now or Executors.
func (d *driver) considerEndingWaits(m *delivery) (act func() error, refused error) {
	o := Resume{Now: m.Now, Bindings: Bindings{Executors: m.Executors}}
	pl := d.replan(o)
	if err := pl.Err(); err != nil {
		return nil, err
	}
	waitsEnded := d.endWaits(pl, o)
	if len(waitsEnded) == 0 {
		return nil, fmt.Errorf("run %s is running, and has no wait that this would end", d.ID())
	}
	for _, s := range pl.Steps {
		name, _ := d.project.splitModel(s.Resolved)
		if _, pins := s.executor.(executor.Pinner); pins && d.state.Settings[name] == "" {
			return nil, fmt.Errorf("run %s began without executor %q; interrupt it, and resume it with that",
				d.ID(), name)
		}
	}
	rebound, err := d.rebind(pl, o)
	if err != nil {
		return nil, err
	}
	return func() error {
		d.state.Fallbacks = pl.fallbacks()
		// A step that is still to wait goes back to sleep.
		d.cancelJobs(errors.New("its wait was ended"), func(j *job) bool { return j.waiting })
		return d.appendFor(m, slices.Concat(rebound, waitsEnded))
	}, nil
}
