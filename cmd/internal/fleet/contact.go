package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/vernier-loops/vernier/journal"
)

// contact is what an assignment and Temporal know of each other. Any goroutine may use it.
type contact struct {
	mu sync.Mutex
	contactState
	// request is the activity that waits for an outcome, if one does.
	request *request
	// accepted gets a value when the offer is accepted.
	accepted chan struct{}
	closed   bool
}

type contactState struct {
	// base is the last digest that Temporal has accepted. With own, it is one that this assignment made.
	base string
	own  bool
	// offer waits to be accepted. With atWork, attempts go on meanwhile.
	offer  *report
	atWork bool
	heard  time.Time
}

// digests returns those at which the run is this assignment's to go on with.
func (s contactState) digests() (digests []string) {
	if s.own {
		digests = append(digests, s.base)
	}
	if s.offer != nil {
		digests = append(digests, s.offer.Digest)
	}
	return digests
}

func (c *contact) state() contactState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.contactState
}

func (c *contact) hear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = time.Now()
}

// join takes an activity from the worker's own queue. It accepts the offer, or else stands in for one that was lost.
func (c *contact) join(r *request) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || !slices.Contains(c.digests(), r.Digest) {
		return false
	}
	c.answer(outcome{err: activity.ErrResultPending})
	c.request, c.heard = r, time.Now()
	switch {
	case c.offer == nil:
	case c.offer.Digest == r.Digest:
		c.base, c.own, c.offer, c.atWork = r.Digest, true, nil, true
		c.accepted <- struct{}{}
	default:
		c.answer(outcome{report: *c.offer})
	}
	return true
}

// callBack answers an activity from the pool's queue with the worker's own queue, if the assignment still has the run.
func (c *contact) callBack(r *request, ownQueue string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || !slices.Contains(c.digests(), r.Digest) {
		return false
	}
	r.outcome <- outcome{report: report{Digest: r.Digest, Status: journal.Running, Queue: ownQueue}}
	return true
}

// drop ends an activity that Temporal has given up.
func (c *contact) drop(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.request == r {
		c.answer(outcome{err: activity.ErrResultPending})
	}
}

// answer ends the activity that waits, if one does. The caller holds mu.
func (c *contact) answer(o outcome) {
	if c.request != nil {
		c.request.outcome <- o
		c.request = nil
	}
}

func (c *contact) propose(r report, atWork bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offer, c.atWork = &r, atWork
	c.answer(outcome{report: r})
}

// close lets no more activities join, and returns the one that waits, or nil.
func (c *contact) close() *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	return c.request
}

// end gives the last outcome.
func (c *contact) end(o outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answer(o)
}

// offer returns once Temporal has accepted a stored layer. That may take as long as an outage.
// atWork says that attempts which began before that layer go on meanwhile.
func (a *assignment) offer(r report, atWork bool) error {
	r.Status, r.Queue = journal.Running, a.ownQueue
	if s := a.contact.state(); s.own {
		if err := a.local.markAhead(s.base, r.Digest); err != nil {
			return err
		}
	}
	a.contact.propose(r, atWork)
	select {
	case <-a.contact.accepted:
		return a.local.markAhead(r.Digest)
	case <-a.ctx.Done():
		return context.Cause(a.ctx)
	}
}

// complete gives Temporal the last report, and says whether it has that. The SDK would not tell.
func (a *assignment) complete(r *request, last report) bool {
	if r == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(a.ctx), min(a.heartbeatTimeout/2, callTimeout))
	defer cancel()
	return a.client.CompleteActivity(ctx, r.info.TaskToken, last, nil) == nil
}

// keepContact runs beside the assignment until ctx ends. While Temporal is silent, it renews a claim
// in the store, so that the run comes back here. It gives the run up only once that cannot happen.
func (a *assignment) keepContact(ctx context.Context) {
	// left is since when Temporal has been seen to send the run elsewhere.
	var left time.Time
	handBack := sync.OnceFunc(func() {
		a.pauseRun()
		a.Logf("%s: no worker is free to send the run back here; it is handed back once its attempts end", a.id)
	})
	for beat := 1; sleep(ctx, a.beat()); beat++ {
		s := a.contact.state()
		silence := time.Since(s.heard)
		if silence < a.heartbeatTimeout/3 {
			left = time.Time{}
			a.dropClaim(ctx)
			continue
		}
		a.renewClaim(ctx, s, beat)
		call, cancel := context.WithTimeout(ctx, a.heartbeatTimeout/2)
		run, err := a.describe(call, a.id)
		cancel()
		mayLeave := s.offer != nil || !s.own
		switch {
		case a.contact.state().heard != s.heard:
		case err != nil && !errors.Is(err, errUnknown):
			if a.isDraining() && mayLeave && !s.atWork && silence > a.heartbeatTimeout {
				a.abandon(errors.New("the worker was shut down while it was cut off"))
			}
		case err != nil, run.Status.Finished(), run.Digest != s.base && !slices.Contains(s.digests(), run.Digest):
			a.abandon(errors.New("this worker was cut off, and another has gone on with the run"))
		case run.state.Queue == a.ownQueue:
			left = time.Time{}
		case left.IsZero():
			left = time.Now()
		case time.Since(left) <= a.heartbeatTimeout:
		case mayLeave:
			a.abandon(errors.New("the run's last digest was not accepted, so the next worker goes on from the store"))
		default:
			handBack()
		}
	}
}

// renewClaim says in the store that the assignment is alive. If that fails, the next beat tries again.
func (a *assignment) renewClaim(ctx context.Context, s contactState, beat int) {
	c := claim{Worker: a.name, From: s.digests()}
	if len(c.From) == 0 {
		return
	}
	if s.offer == nil {
		c.Report = report{Digest: s.base, Status: journal.Running, Queue: a.ownQueue}
		c.Report.Claim = fmt.Sprint(a.claimID, ":", beat)
	} else {
		// This does not change, so a run waits only once for a worker that has nothing more to finish.
		c.Report = *s.offer
		c.Report.Claim = a.claimID + ":" + s.offer.Digest
	}
	if !a.claimed {
		a.Logf("%s: Temporal is silent; the run stays here until it answers", a.id)
	}
	a.claimed = true
	_ = a.store.putClaim(ctx, a.id, a.claimID, c)
}

func (a *assignment) dropClaim(ctx context.Context) {
	if a.claimed {
		a.claimed = a.store.remove(ctx, claimKey(a.id, a.claimID)) != nil
	}
}
