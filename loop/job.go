package loop

import (
	"context"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// job is work in flight for one step.
type job struct {
	cancel           context.CancelCauseFunc
	cleanup, waiting bool
}

// launch queues work for after the next sync. What the work returns runs in the driver's goroutine.
func (d *driver) launch(w *state.Work, work func(context.Context) func() error) *job {
	step := address.Address(w.Address).Step().String()
	ctx, cancel := context.WithCancelCause(d.base)
	j := &job{cancel: cancel, cleanup: w.Cleanup}
	d.busy[step] = true
	d.queued = append(d.queued, func() {
		d.jobs[step] = j
		go func() {
			then := work(ctx)
			cancel(nil)
			d.events <- func() error {
				delete(d.jobs, step)
				delete(d.busy, step)
				return then()
			}
		}()
	})
	return j
}

func (d *driver) cancelJobs(cause error, which func(*job) bool) {
	for _, j := range d.jobs {
		if which(j) {
			j.cancel(cause)
		}
	}
}
