// Package abandon stops waiting for work that cannot be interrupted.
package abandon

import "context"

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
