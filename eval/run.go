package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/evalpool"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Watch hears how an eval goes. Any of its functions may be nil, and concurrent trials call them concurrently.
type Watch struct {
	// OnStatus gets a few words on a trial that has no run on this machine, such as one whose tree is being made.
	OnStatus func(t Trial, text string)
	// OnStart hears that a trial's run is about to be driven, and returns the observers of that run.
	OnStart func(t Trial, run *loop.Run) loop.Drive
	// OnEnd gets each trial's outcome, which has no RunID if its run could not start.
	OnEnd func(Outcome)
}

func (w Watch) withDefaults() Watch {
	if w.OnStatus == nil {
		w.OnStatus = func(Trial, string) {}
	}
	if w.OnStart == nil {
		w.OnStart = func(Trial, *loop.Run) loop.Drive { return loop.Drive{} }
	}
	if w.OnEnd == nil {
		w.OnEnd = func(Outcome) {}
	}
	return w
}

// giveUpAfter is how many trials in a row may go unscored on one executor. The rest would fare no better.
// It is also how often one trial may be interrupted.
const giveUpAfter = 3

// Run runs the pending trials, until they are done, the budget is spent or ctx ends. The report's
// Status says which. With an error there is still a report, and the eval can be resumed.
func (e *Eval) Run(ctx context.Context, w Watch) (*Report, error) {
	if e.lock == nil {
		return e.Report(), errors.New("the eval is closed")
	}
	s := &scheduler{
		eval:        e,
		watch:       w.withDefaults(),
		pool:        evalpool.From(ctx),
		pending:     e.Pending(),
		meter:       newMeter(e.design.Budget, slices.Concat(e.spentBefore, e.outcomes), e.design.timeBefore),
		idle:        make([]*treeCopies, e.design.Concurrency),
		ended:       make(chan endedTrial),
		unscored:    map[string]int{},
		interrupted: map[int]int{},
	}
	for i := range s.idle {
		s.idle[i] = &treeCopies{eval: e}
	}
	s.failure = s.prepare(ctx)
	// The stored report is for other readers; a resume reads the journals. It follows each trial within a second.
	save := time.After(0)
	for s.startTrials(ctx); s.running > 0; s.startTrials(ctx) {
		select {
		case <-save:
			save = nil
			if s.failure == nil {
				s.failure = e.saveReport(e.Report())
			}
			continue
		case ended := <-s.ended:
			s.collect(ctx, ended)
		}
		if save == nil {
			save = time.After(time.Second)
		}
		if e.design.StopEarly {
			s.pending = slices.DeleteFunc(s.pending, e.design.sequences(e.outcomes).spares)
		}
	}
	for _, copies := range s.idle {
		s.failure = errors.Join(s.failure, copies.remove())
	}
	r := s.finalReport(ctx)
	return r, errors.Join(s.failure, e.saveReport(r))
}

// A scheduler is the state of one call of Run. Each trial has a goroutine, which only sends to ended.
type scheduler struct {
	eval  *Eval
	watch Watch
	// pool is nil if the trials run on this machine.
	pool    evalpool.Pool
	pending []Trial
	meter   *meter
	// idle has an entry for each further trial that may run now.
	idle    []*treeCopies
	running int
	ended   chan endedTrial
	// unscored counts the latest trials in a row that got no score, by executor.
	unscored map[string]int
	// interrupted counts how often that has happened to a trial, by its index.
	interrupted map[int]int

	// Once either of these is set, no trial starts.
	failure error
	gaveUp  string
}

type endedTrial struct {
	outcome Outcome
	err     error
	copies  *treeCopies
}

// prepare stores the eval's limits, and gives a pool what the pending trials need.
func (s *scheduler) prepare(ctx context.Context) error {
	s.eval.design.OnPool = s.pool != nil
	if err := s.eval.saveDesign(); err != nil || s.pool == nil {
		return err
	}
	var cells []evalpool.Cell
	for _, t := range s.pending {
		cells = appendNew(cells, s.eval.pinned(t))
	}
	return s.pool.Store(ctx, s.eval.dir, cells)
}

// startTrials starts as many pending trials as the concurrency and the budget allow.
func (s *scheduler) startTrials(ctx context.Context) {
	if s.failure != nil || s.gaveUp != "" {
		return
	}
	for len(s.pending) > 0 && len(s.idle) > 0 && ctx.Err() == nil && s.meter.allows(s.running) {
		t := s.pending[0]
		s.pending = s.pending[1:]
		copies := s.idle[len(s.idle)-1]
		s.idle = s.idle[:len(s.idle)-1]
		earlier := s.eval.notHere[t.Index]
		delete(s.eval.notHere, t.Index)
		s.running++
		go func() {
			o, err := s.try(ctx, t, copies, earlier)
			s.ended <- endedTrial{o, err, copies}
		}()
	}
}

// try runs a trial and scores it. earlier are runs of it that a pool may still have.
func (s *scheduler) try(ctx context.Context, t Trial, copies *treeCopies, earlier []string) (Outcome, error) {
	e := s.eval
	trial := evalpool.Trial{
		Cell:     e.pinned(t),
		Mark:     e.mark(t),
		Earlier:  earlier,
		Register: func(runID string) error { return e.register(t, runID) },
		Status:   func(text string) { s.watch.OnStatus(t, text) },
	}
	var runID string
	var err error
	if s.pool != nil {
		runID, err = s.pool.Try(ctx, trial)
	} else {
		runID, err = copies.try(ctx, trial, func(run *loop.Run) loop.Drive { return s.watch.OnStart(t, run) })
	}
	if runID == "" {
		return Outcome{Trial: t, Result: Interrupted}, err
	}
	records, readErr := e.records(runID)
	if readErr != nil {
		return Outcome{Trial: t, Result: Interrupted}, errors.Join(err, readErr)
	}
	return e.design.score(t, records), err
}

// collect counts a trial that has ended.
func (s *scheduler) collect(ctx context.Context, ended endedTrial) {
	o := ended.outcome
	s.running--
	s.idle = append(s.idle, ended.copies)
	s.watch.OnEnd(o)
	if s.failure == nil && ended.err != nil && ctx.Err() == nil {
		s.failure = fmt.Errorf("trial %s: %w", o.Label(), ended.err)
	}
	if o.RunID != "" {
		s.eval.outcomes = append(s.eval.outcomes, o)
		s.meter.add(o)
	}
	if failed := s.eval.design.unlikeRecorded(s.eval.outcomes); len(failed) == giveUpAfter {
		// A resume goes on, as this is then no longer the last of them.
		if failed[giveUpAfter-1].RunID == o.RunID {
			s.gaveUp = "it stopped early, as the copy of the tree seems to lack something"
		}
	}
	if o.Result.Scored() {
		s.unscored[o.Executor] = 0
		return
	}
	// A trial that lost its worker starts afresh.
	if o.Result == Interrupted && ended.err == nil && ctx.Err() == nil {
		s.interrupted[o.Index]++
		if s.interrupted[o.Index] < giveUpAfter {
			s.pending = slices.Insert(s.pending, 0, o.Trial)
			return
		}
	}
	s.unscored[o.Executor]++
	if s.unscored[o.Executor] >= giveUpAfter {
		s.gaveUp = fmt.Sprintf("%d trials in a row could not be scored; the last: %s", giveUpAfter, o.Why)
	}
}

// finalReport returns the report, which says why the eval ended if it is not done.
func (s *scheduler) finalReport(ctx context.Context) *Report {
	r := s.eval.Report()
	if r.Status == journal.Done && len(s.pending) == 0 {
		return r
	}
	r.Status = journal.Stopped
	switch {
	case ctx.Err() != nil:
		r.Status = journal.Interrupted
		r.Summary += fmt.Sprintf("; it was interrupted (%v)", context.Cause(ctx))
	case s.failure != nil:
		r.Summary += "; " + s.failure.Error()
	case s.gaveUp != "":
		r.Summary += "; " + s.gaveUp
	case len(s.pending) > 0:
		r.Summary += "; " + s.meter.exhausted(0)
	}
	return r
}
