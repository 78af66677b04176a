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
		took, suspended := tick(t.Context, left)
		if t.Context.Err() != nil {
			return false
		}
		left -= took
		if suspended {
			t.deadline.Store(new(time.Now().Add(left)))
		}
	}
	return true
}

// tick sleeps for a moment, and no longer than most. The time that it took is 0 if this process was suspended.
func tick(ctx context.Context, most time.Duration) (took time.Duration, suspended bool) {
	began, length := time.Now(), min(most, timeoutTick)
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	if took = time.Since(began); took >= length+suspendedAfter {
		return 0, true
	}
	return took, false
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
