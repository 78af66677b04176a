// Package abandon stops waiting for work that cannot be interrupted.
package abandon

import (
	"context"
	"time"
)

// grace lets work end that is nearly done, so that a quick check never fails because of when a signal came.
const grace = 500 * time.Millisecond

// WithGrace returns a context that ends half a second after its parent, with the same cause.
// A nil parent never ends.
func WithGrace(parent context.Context) (context.Context, context.CancelFunc) {
	if parent == nil {
		return context.Background(), func() {}
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		time.AfterFunc(grace, func() { cancel(context.Cause(parent)) })
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// OnDone returns what work gives, or the cause of ctx if that ends first.
// The work then goes on unheard, so it must change nothing that outlives it.
func OnDone[T any](ctx context.Context, work func() (T, error)) (T, error) {
	if ctx.Done() == nil {
		return work()
	}
	var value, none T
	ended := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		ended <- err
	}()
	select {
	case err := <-ended:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
