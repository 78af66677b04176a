package eval

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

// Runner runs trials one at a time, on this machine or on a pool.
type Runner interface {
	// Try returns the id of the trial's run if that is among the project's, also with an error.
	Try(context.Context, Trial) (runID string, err error)
	Close() error
}

// giveUpAfter is how many trials in a row may go unscored on one executor. The rest would fare no better.
const giveUpAfter = 3

type ended struct {
	runner  Runner
	outcome Outcome
	err     error
}

// Run runs the pending trials, until they are done, the budget is spent or ctx
// ends. With an error there is still a report, and the eval can be resumed.
func (e *Eval) Run(ctx context.Context, progress *Progress, newRunner func() Runner) (*Report, error) {
	failure := writeJSON(filepath.Join(e.Dir, designFile), e.Design)
	pending, meter := e.Pending(), newMeter(e.Budget, e.Outcomes)
	idle := make([]Runner, e.Concurrency)
	for i := range idle {
		idle[i] = newRunner()
	}
	results, unscored, lost := make(chan ended), map[string]int{}, map[int]int{}
	var saved time.Time
	var why string
	for running := 0; ; {
		for len(pending) > 0 && len(idle) > 0 && why == "" && failure == nil && ctx.Err() == nil && meter.allows(running) {
			t, w := pending[0], idle[len(idle)-1]
			pending, idle = pending[1:], idle[:len(idle)-1]
			running++
			go func() {
				o, err := e.try(ctx, w, t)
				results <- ended{w, o, err}
			}()
		}
		if running == 0 {
			break
		}
		// The stored report is for onlookers; a resume reads the journals.
		if time.Since(saved) > time.Second && failure == nil {
			failure, saved = e.Save(e.Report(e.Outcomes)), time.Now()
		}
		result := <-results
		running--
		idle = append(idle, result.runner)
		o := result.outcome
		progress.ended(o)
		if failure == nil && result.err != nil && ctx.Err() == nil {
			failure = fmt.Errorf("trial %s: %w", o.Label(), result.err)
		}
		if o.RunID != "" {
			e.Outcomes = append(e.Outcomes, o)
			meter.add(o)
		}
		// A trial that lost its worker starts afresh.
		if lost[o.Index]++; o.Result == Interrupted && lost[o.Index] < giveUpAfter && result.err == nil &&
			ctx.Err() == nil {
			pending = append([]Trial{o.Trial}, pending...)
			continue
		}
		if unscored[o.Executor]++; o.Result.Scored() {
			unscored[o.Executor] = 0
		} else if unscored[o.Executor] >= giveUpAfter {
			why = fmt.Sprintf("%d trials in a row could not be scored; the last: %s", giveUpAfter, o.Why)
		}
	}
	for _, w := range idle {
		failure = errors.Join(failure, w.Close())
	}
	r := e.Report(e.Outcomes)
	switch {
	case r.Status == journal.Done && len(pending) == 0:
	case ctx.Err() != nil:
		r.Status, r.Summary = journal.Interrupted, fmt.Sprintf("%s; it was interrupted (%v)",
			r.Summary, context.Cause(ctx))
	case failure != nil:
		r.Status, r.Summary = journal.Stopped, fmt.Sprintf("%s; %v", r.Summary, failure)
	case why != "":
		r.Status, r.Summary = journal.Stopped, r.Summary+"; "+why
	case len(pending) > 0:
		r.Status, r.Summary = journal.Stopped, r.Summary+"; "+meter.exhausted(0)
	default:
		r.Status = journal.Stopped
	}
	return r, errors.Join(failure, e.Save(r))
}

func (e *Eval) try(ctx context.Context, r Runner, t Trial) (Outcome, error) {
	lost := Outcome{Trial: t, Result: Interrupted}
	runID, err := r.Try(ctx, t)
	if runID == "" {
		return lost, err
	}
	records, readErr := e.records(runID)
	if readErr != nil {
		return lost, errors.Join(err, readErr)
	}
	return e.Score(t, records), err
}
