package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
)

// maxTries is how often workers try to take up a run before it is set aside. An outage has no
// limit, but for a run that has been cancelled: maxCancelTries take half a minute.
const maxTries, maxCancelTries = 4, 6

var errCancelled = errors.New("the run was cancelled")

// advance is the activity. It takes a run from the digest that Temporal holds to the next one.
func (w *worker) advance(ctx context.Context, t task) (report, error) {
	info := activity.GetInfo(ctx)
	a, err := w.assign(info, t)
	if err != nil {
		return report{}, temporal.NewApplicationError(err.Error(), "")
	}
	ctx, stopHeartbeat := context.WithCancel(ctx)
	defer stopHeartbeat()
	go w.heartbeat(ctx, info, a)

	var o outcome
	select {
	case o = <-a.outcomes:
	case <-a.done:
		o.err = context.Cause(a.ctx)
	}
	switch {
	case o.err == nil:
		return o.report, nil
	case errors.Is(o.err, errCancelled):
		return report{}, temporal.NewApplicationError(o.err.Error(), "")
	}
	w.Logf("%s: %v", a.id, o.err)
	// What Temporal is told stays in its history, so it is short and holds no credentials.
	text := withoutCredentials(fmt.Sprintf("worker %s: %.4000s", w.name, w.Config.Secrets().Mask(o.err.Error())))
	outOfTries := info.Attempt >= maxTries
	if isOutage(o.err) {
		outOfTries = t.Cancel && info.Attempt >= maxCancelTries
	}
	options := temporal.ApplicationErrorOptions{NonRetryable: o.runAtFault && outOfTries}
	return report{}, temporal.NewApplicationErrorWithOptions(text, "", options)
}

// assign finds or starts the assignment that serves a task.
func (w *worker) assign(info activity.Info, t task) (*assignment, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id := info.WorkflowExecution.ID
	earlier := w.assignments[id]
	onOwnQueue := info.TaskQueue == w.ownQueue
	switch {
	case onOwnQueue && earlier != nil && earlier.offered != "" && earlier.offered == t.Digest:
		earlier.offered = ""
		earlier.accepted <- t
		return earlier, nil
	case onOwnQueue:
		return nil, fmt.Errorf("worker %s no longer has the run", w.name)
	case w.isDraining():
		return nil, fmt.Errorf("worker %s is shutting down", w.name)
	case !isRunID(id):
		return nil, fmt.Errorf("%.80q is no run id", id)
	}
	a := &assignment{
		worker:        w,
		id:            id,
		acceptTimeout: info.HeartbeatTimeout,
		outcomes:      make(chan outcome),
		accepted:      make(chan task, 1),
		done:          make(chan struct{}),
		pause:         make(chan struct{}),
	}
	a.ctx, a.abandon = context.WithCancelCause(w.lifetime)
	w.assignments[id] = a
	w.slots.take()
	go a.serve(earlier, t)
	return a, nil
}

// heartbeat tells Temporal that the activity is alive, and hears if it is no longer
// wanted. The SDK's own heartbeat would end an hour's step over one failed call.
func (w *worker) heartbeat(ctx context.Context, info activity.Info, a *assignment) {
	every := min(info.HeartbeatTimeout/6, 3*time.Second)
	heard := time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
		call, cancel := context.WithTimeout(ctx, info.HeartbeatTimeout/2)
		err := w.client.RecordActivityHeartbeat(call, info.TaskToken, a.problem.Load())
		cancel()
		_, unknown := errors.AsType[*serviceerror.NotFound](err)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			heard = time.Now()
		case temporal.IsCanceledError(err):
			heard = time.Now()
			a.cancel()
		case unknown || time.Since(heard) > info.HeartbeatTimeout:
			a.abandon(errors.New("this worker was cut off, so another goes on with the run"))
			return
		}
	}
}
