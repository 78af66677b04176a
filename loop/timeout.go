package loop

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

const (
	// timeoutTick is how often a timeout counts the time that has passed.
	timeoutTick = 250 * time.Millisecond
	// A tick that is later than suspendedAfter shows that this process did not run meanwhile.
	suspendedAfter = 500 * time.Millisecond
)

// withTimeout is context.WithTimeoutCause, except that the time for which this process is suspended does
// not count. Nobody reads a step's output then, so the step may be held up through no fault of its own.
func withTimeout(parent context.Context, limit time.Duration, cause error) (context.Context, context.CancelFunc) {
	inner, cancel := context.WithCancelCause(parent)
	t := &timeout{Context: inner, cause: cause, done: make(chan struct{})}
	t.deadline.Store(new(time.Now().Add(limit)))
	go func() {
		defer close(t.done)
		if t.count(limit) {
			cancel(cause)
		}
	}()
	return t, func() { cancel(nil) }
}

// timeout is a context whose deadline moves on when the process has been suspended.
type timeout struct {
	context.Context
	cause    error
	deadline atomic.Pointer[time.Time]
	// done is its own channel, so that derived contexts get their error from Err.
	done chan struct{}
}

// count reports whether the time ran out before the context ended.
func (t *timeout) count(left time.Duration) bool {
	for left > 0 {
		began, tick := time.Now(), min(left, timeoutTick)
		select {
		case <-t.Context.Done():
			return false
		case <-time.After(tick):
		}
		if took := time.Since(began); took < tick+suspendedAfter {
			left -= took
		} else {
			t.deadline.Store(new(time.Now().Add(left)))
		}
	}
	return true
}

func (t *timeout) Deadline() (time.Time, bool) { return *t.deadline.Load(), true }

func (t *timeout) Done() <-chan struct{} { return t.done }

func (t *timeout) Err() error {
	if t.Context.Err() == nil {
		return nil
	}
	<-t.done
	if errors.Is(context.Cause(t.Context), t.cause) {
		return context.DeadlineExceeded
	}
	return t.Context.Err()
}
