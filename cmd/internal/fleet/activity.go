package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/vernier-loops/vernier/internal/unfit"
)

// maxTries is how often workers try to take up a run before it is set aside. An outage has no
// limit, but for a run that has been cancelled: maxCancelTries take half a minute.
const maxTries, maxCancelTries = 4, 6

var errCancelled = errors.New("the run was cancelled")

// A request is one activity, which waits for the next outcome of an assignment.
type request struct {
	task
	info activity.Info
	// handedOn is what earlier tries of the activity have left in its heartbeats.
	handedOn handedOn
	outcome  chan outcome
}

// An outcome is what an activity returns.
type outcome struct {
	report
	err error
	// runAtFault says that err comes from the run, and not from a worker that was cut off or shut down.
	runAtFault bool
}

// advance is the activity. It takes a run from the digest that Temporal holds to the next one.
func (w *worker) advance(ctx context.Context, t task) (report, error) {
	r := &request{task: t, info: activity.GetInfo(ctx), outcome: make(chan outcome, 1)}
	if activity.HasHeartbeatDetails(ctx) {
		// An earlier release sent only the first.
		_ = activity.GetHeartbeatDetails(ctx, new(string), &r.handedOn)
	}
	o := w.serve(ctx, r)
	if o.err == nil {
		return o.report, nil
	}
	// What Temporal is told stays in its history, so it is short and holds no credentials.
	why := withoutCredentials(fmt.Sprintf("%.4000s", w.Config.Secrets().Mask(o.err.Error())))
	switch {
	case errors.Is(o.err, activity.ErrResultPending):
		return report{}, activity.ErrResultPending
	case errors.Is(o.err, errCancelled):
		return report{}, temporal.NewApplicationError(why, "")
	case unfit.Is(o.err):
		return w.handOn(ctx, r, why)
	}
	w.Logf("%s: %v", r.runID(), o.err)
	try := int(r.info.Attempt) - r.handedOn.Times
	outOfTries := try >= maxTries
	if isOutage(o.err) {
		outOfTries = t.Cancel && try >= maxCancelTries
	}
	options := temporal.ApplicationErrorOptions{NonRetryable: o.runAtFault && outOfTries}
	return report{}, temporal.NewApplicationErrorWithOptions("worker "+w.name+": "+why, "", options)
}

func (r *request) runID() string { return r.info.WorkflowExecution.ID }

// serve gives a request to its assignment, and waits for the outcome.
func (w *worker) serve(ctx context.Context, r *request) outcome {
	if !isRunID(r.runID()) {
		return outcome{err: fmt.Errorf("%.80q is no run id", r.runID())}
	}
	if r.info.TaskQueue != w.ownQueue {
		// The run's last worker may have more than Temporal knows of.
		found, err := w.store.findClaim(ctx, r.runID(), r.task)
		if err != nil {
			return outcome{err: err, runAtFault: true}
		}
		if found != nil {
			return outcome{report: *found}
		}
		if err := w.refusals.of(r.runID(), r.task); err != nil {
			return outcome{err: err}
		}
	}
	a, err := w.assign(r)
	if err != nil {
		return outcome{err: err}
	}
	if r.Cancel && r.info.TaskQueue == w.ownQueue {
		a.cancel()
	}
	ctx, stopHeartbeat := context.WithCancel(ctx)
	defer stopHeartbeat()
	go a.heartbeat(ctx, r)
	return <-r.outcome
}

// assign finds or starts the assignment that serves a request.
func (w *worker) assign(r *request) (*assignment, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id := r.runID()
	earlier := w.assignments[id]
	onOwnQueue := r.info.TaskQueue == w.ownQueue
	switch {
	case onOwnQueue && earlier != nil && earlier.contact.join(r):
		return earlier, nil
	case onOwnQueue:
		return nil, errors.New("it no longer has the run")
	case earlier != nil && earlier.contact.callBack(r, w.ownQueue):
		return earlier, nil
	case w.isDraining():
		return nil, errors.New("it is shutting down")
	}
	a := w.newAssignment(r)
	w.assignments[id] = a
	w.slots.take()
	go a.serve(earlier, r.task)
	return a, nil
}

// heartbeat tells Temporal that the activity is alive, and hears if it is no longer
// wanted. The SDK's own heartbeat would end an hour's step over one failed call.
func (a *assignment) heartbeat(ctx context.Context, r *request) {
	for sleep(ctx, a.beat()) {
		call, cancel := context.WithTimeout(ctx, a.heartbeatTimeout/2)
		err := a.client.RecordActivityHeartbeat(call, r.info.TaskToken, a.problem.Load(), r.handedOn)
		cancel()
		_, unknown := errors.AsType[*serviceerror.NotFound](err)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			a.contact.hear()
		case temporal.IsCanceledError(err):
			a.contact.hear()
			a.cancel()
		case unknown:
			a.contact.drop(r)
			return
		}
	}
}

// beat is the time between two heartbeats.
func (a *assignment) beat() time.Duration { return min(a.heartbeatTimeout/6, 3*time.Second) }

// sleep waits, and reports whether ctx has lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
