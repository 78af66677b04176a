package loop

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/vernier-loops/vernier/internal/stored"
)

// silence ends an attempt that gives no output for its step's `idle`. Any goroutine may call its methods.
type silence struct {
	limit time.Duration
	// heard is set by output, and excused is the time for which an agent has said that it will give none.
	// Both are taken at the next tick.
	heard   atomic.Bool
	excused atomic.Int64
	// heldUp counts the reports that wait for the driver. Nobody reads the attempt's output meanwhile.
	heldUp atomic.Int32
}

// watch returns a context that ends once the attempt has been silent for too long.
func (s *silence) watch(parent context.Context) (context.Context, context.CancelFunc) {
	if s.limit == 0 {
		return parent, func() {}
	}
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		if s.count(ctx) {
			why := fmt.Sprintf("it timed out, with no output for %s (see `idle`)", s.limit)
			cancel(&limit{stored.ClassTimeout, why})
		}
	}()
	return ctx, func() { cancel(nil) }
}

// count reports whether the limit was reached before the context ended.
func (s *silence) count(ctx context.Context) bool {
	var excused time.Duration
	for left := s.limit; left > 0; {
		took, suspended := tick(ctx, left)
		if ctx.Err() != nil {
			return false
		}
		excused = max(excused-took, time.Duration(s.excused.Swap(0)))
		left -= took
		heard := s.heard.Swap(false)
		if heard || suspended || excused > 0 || s.heldUp.Load() > 0 {
			left = s.limit
		}
	}
	return true
}
