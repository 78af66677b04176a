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
func (w *station) advance(ctx context.Context, t task) (report, error) {
	info := activity.GetInfo(ctx)
	s, err := w.admit(info, t)
	if err != nil {
		return report{}, temporal.NewApplicationError(err.Error(), "")
	}
	ctx, done := context.WithCancel(ctx)
	defer done()
	go w.beat(ctx, info, s)

	var o outcome
	select {
	case o = <-s.outcomes:
	case <-s.gone:
		o.err = context.Cause(s.ctx)
	}
	switch {
	case o.err == nil:
		return o.report, nil
	case errors.Is(o.err, errCancelled):
		return report{}, temporal.NewApplicationError(o.err.Error(), "")
	}
	w.Say("%s: %v", s.id, o.err)
	// What Temporal is told stays in its history, so it is short and holds no credentials.
	text := withoutCredentials(fmt.Sprintf("worker %s: %.4000s", w.name, o.err))
	return report{}, temporal.NewApplicationErrorWithOptions(text, "", temporal.ApplicationErrorOptions{
		NonRetryable: o.own && info.Attempt >= maxTries &&
			(!isOutage(o.err) || t.Cancel && info.Attempt >= maxCancelTries),
	})
}

// admit finds or makes the stay that serves a task.
func (w *station) admit(info activity.Info, t task) (*stay, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id := info.WorkflowExecution.ID
	earlier := w.stays[id]
	switch {
	case earlier != nil && earlier.offered != "" && earlier.offered == t.Digest && info.TaskQueue == w.own:
		earlier.offered = ""
		earlier.accepted <- t
		return earlier, nil
	case info.TaskQueue == w.own:
		return nil, fmt.Errorf("worker %s has let go of the run", w.name)
	case w.isDraining():
		return nil, fmt.Errorf("worker %s is shutting down", w.name)
	case !isRunID(id):
		return nil, fmt.Errorf("%.80q is no run id", id)
	}
	s := &stay{
		station:  w,
		id:       id,
		lease:    info.HeartbeatTimeout,
		outcomes: make(chan outcome),
		accepted: make(chan task, 1),
		gone:     make(chan struct{}),
		pause:    make(chan struct{}),
	}
	s.ctx, s.abandon = context.WithCancelCause(w.life)
	w.stays[id] = s
	w.seats.take()
	go s.live(earlier, t)
	return s, nil
}

// beat tells Temporal that the activity is alive, and hears if it is no longer
// wanted. The SDK's own heartbeat would end an hour's step over one failed call.
func (w *station) beat(ctx context.Context, info activity.Info, s *stay) {
	every := min(info.HeartbeatTimeout/6, 3*time.Second)
	for heard := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
		call, cancel := context.WithTimeout(ctx, info.HeartbeatTimeout/2)
		err := w.client.RecordActivityHeartbeat(call, info.TaskToken, s.trouble.Load())
		cancel()
		_, unknown := errors.AsType[*serviceerror.NotFound](err)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			heard = time.Now()
		case temporal.IsCanceledError(err):
			heard = time.Now()
			s.cancel()
		case unknown || time.Since(heard) > info.HeartbeatTimeout:
			s.abandon(errors.New("this worker was cut off, so another goes on with the run"))
			return
		}
	}
}
