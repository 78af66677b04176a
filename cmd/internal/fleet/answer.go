package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"
	"golang.org/x/sync/errgroup"

	"github.com/vernier-loops/vernier/loop"
)

// Resume sends a parked or waiting run on, with an answer if o has one. The server keeps
// that until a worker takes it up, which the function that it returns tells.
func (p *Pool) Resume(
	ctx context.Context, r *Run, project *loop.Project, o loop.Resume,
) (takenUp func(*Run) bool, err error) {
	switch {
	case r.Status.Finished():
		return nil, fmt.Errorf("run %s is already %s", r.RunID, r.Status)
	case r.Status == Waiting && o.Answer == nil:
		if !o.Now && len(o.Bindings.Executors) == 0 {
			return nil, fmt.Errorf("run %s is waiting out a usage limit or an outage; --now ends that", r.RunID)
		}
	case !parked(r.Status):
		return nil, fmt.Errorf("run %s is %s, and waits for no person", r.RunID, r.Status)
	case r.Push != nil && o.Answer != nil:
		return nil, fmt.Errorf("run %s is done, and has nothing to answer; "+
			"`vernier-fleet resume %[1]s` tries its push again", r.RunID)
	case o.Answer != nil && !r.state.Begun:
		return nil, fmt.Errorf(
			"run %s has not begun, so it has nothing to answer; `vernier-fleet resume %[1]s` tries it again",
			r.RunID,
		)
	}
	if o.Answer != nil || len(o.Bindings.Executors) > 0 {
		if err := p.check(ctx, r, project, o); err != nil {
			return nil, err
		}
	}
	a := answer{ID: rand.Text(), Digest: r.Digest, Resume: o}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = p.client.SignalWorkflow(call, r.RunID, "", answerSignal, a)
	if _, closed := errors.AsType[*serviceerror.NotFound](err); closed {
		return nil, fmt.Errorf("run %s has just ended", r.RunID)
	}
	before := r.state.Answered
	r.sent = a.ID
	return func(now *Run) bool { return now.Status.Finished() || now.state.Answered != before }, p.serverError(err)
}

// AnsweredByAnother reports whether another's answer was taken up in place of the one sent for this run.
func (r *Run) AnsweredByAnother(now *Run) bool { return now.state.Answered != r.sent }

// check refuses here what a worker would refuse later.
func (p *Pool) check(ctx context.Context, r *Run, own *loop.Project, o loop.Resume) error {
	m, err := p.Mirror()
	if err != nil {
		return err
	}
	defer m.Close()
	if _, err := m.Update(ctx, r); err != nil {
		return err
	}
	if len(o.Bindings.Executors) > 0 {
		_, err := own.Away().PlanPinned(m.local.path(partPlan), loop.Options{Bindings: o.Bindings})
		if err != nil || o.Answer == nil {
			return err
		}
	}
	project, _, err := m.Open()
	if err != nil {
		return err
	}
	return project.CheckAnswer(r.RunID, o)
}

// Cancel asks the pool to stop a run for good.
func (p *Pool) Cancel(ctx context.Context, r *Run) error {
	if r.Status.Finished() {
		return fmt.Errorf("run %s is already %s", r.RunID, r.Status)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := p.client.CancelWorkflow(ctx, r.RunID, "")
	if _, closed := errors.AsType[*serviceerror.NotFound](err); closed {
		return nil
	}
	return p.serverError(err)
}

// Each calls do for each run, a few at a time. It returns the error of each, since one does not stop the others.
func Each(ctx context.Context, runs []*Run, do func(i int, r *Run) error) []error {
	errs := make([]error, len(runs))
	var group errgroup.Group
	group.SetLimit(maxParallelCalls)
	for i, r := range runs {
		group.Go(func() error {
			if errs[i] = context.Cause(ctx); errs[i] == nil {
				errs[i] = do(i, r)
			}
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
	return errs
}
