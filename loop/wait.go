package loop

import (
	"context"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// wakePoll is the most that a wait can overrun when the machine has been suspended.
const wakePoll = 5 * time.Second

// sleepUntil waits for a time on the wall clock. A timer alone stands still while the machine is suspended.
func sleepUntil(ctx context.Context, until time.Time) {
	until = until.Round(0) // This drops the reading of the clock that timers use.
	for ctx.Err() == nil && time.Now().Before(until) {
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(until), wakePoll)):
		}
	}
}

// resetOf returns when a usage limit ends, or zero. A short Retry-After only sets the pace of the tries.
func resetOf(f *executor.Failure) time.Time {
	switch {
	case f.Class != executor.RateLimit:
	case !f.ResetAt.IsZero():
		return f.ResetAt.Round(0).Local()
	case f.RetryAfter > state.MaxBackoff:
		return time.Now().Add(f.RetryAfter).Round(time.Second)
	}
	return time.Time{}
}
