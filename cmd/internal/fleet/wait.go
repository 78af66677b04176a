package fleet

import (
	"context"
	"errors"
	"time"
)

// The pace of a wait: it starts quick for short runs, and never asks the server more than 200 times a second.
const (
	firstPoll   = 20 * time.Millisecond
	slowestPoll = time.Second
	pollPerRun  = 5 * time.Millisecond
)

// Watch hears how a wait goes. Either may be nil.
type Watch struct {
	// Changed gets each run that differs from when it was last seen.
	Changed func(*Run)
	// Outage gets the error with which an outage begins. The wait outlasts it.
	Outage func(error)
}

// Wait updates runs in place until each is settled. With an error, they are as last seen.
func (p *Pool) Wait(ctx context.Context, runs []*Run, settled func(*Run) bool, w Watch) error {
	down := false
	for pause := firstPoll; ; pause = min(pause+pause/4, slowestPoll) {
		open := 0
		for _, r := range runs {
			if settled(r) {
				continue
			}
			now, err := p.describe(ctx, r.RunID)
			if ctx.Err() != nil {
				return context.Cause(ctx)
			} else if errors.Is(err, errUnknown) {
				return errors.New(
					"the Temporal server no longer knows run " + r.RunID +
						"; a dev server forgets all unless it has a --db-filename",
				)
			} else if err != nil && !isOutage(err) {
				return err
			}
			if err != nil && !down && w.Outage != nil {
				w.Outage(err)
			}
			down = err != nil
			if down {
				open++
				break
			}
			changed := now.Digest != r.Digest || now.Status != r.Status || now.Problem != r.Problem
			*r = *now
			if changed && w.Changed != nil {
				w.Changed(r)
			}
			if !settled(r) {
				open++
			}
		}
		if open == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(max(pause, time.Duration(open)*pollPerRun)):
		}
	}
}
