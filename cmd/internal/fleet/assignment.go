package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// longWait is the shortest wait for a rate limit for which a run gives up its slot.
const longWait = 10 * time.Second

// An assignment is one run's time on one worker. One goroutine drives it through many
// activities, each of which only lets it go on and waits for its next outcome.
type assignment struct {
	*worker
	id string
	// acceptTimeout is how long Temporal may take to accept a digest.
	acceptTimeout time.Duration
	ctx           context.Context
	abandon       context.CancelCauseFunc

	outcomes chan outcome
	accepted chan task
	done     chan struct{}
	// offered, under the worker's mutex, is the digest that waits to be accepted.
	offered string

	// problem says what holds the run up. It is sent with the heartbeats.
	problem atomic.Pointer[string]
	run     atomic.Pointer[loop.Run]
	pause   chan struct{}
	pausing sync.Once

	// The rest belongs to the assignment's goroutine.
	local *runCopy
	step  string
	// setupFailed says that the local copy's tree is not fit to be used again.
	setupFailed bool
	// attemptFinished says that one has finished since the last layer.
	attemptFinished bool
	usedMemory      bool
	// timeline has the records since the run was opened here, of which the last has the number lastSeq.
	timeline history.Timeline
	lastSeq  int
}

// An outcome is what an activity returns.
type outcome struct {
	report
	err error
	// runAtFault says that err comes from the run, and not from a worker that was cut off or shut down.
	runAtFault bool
}

// serve drives the run, reports the last outcome and frees the slot. It first ends an earlier assignment of the run.
func (a *assignment) serve(earlier *assignment, t task) {
	if earlier != nil {
		earlier.abandon(errors.New("the server has assigned the run again"))
		<-earlier.done
	}
	go func() {
		select {
		case <-a.draining:
			a.pauseRun()
		case <-a.done:
		}
	}()
	r, err := a.drive(t)
	if a.ctx.Err() != nil {
		err = context.Cause(a.ctx)
	}
	keep := err == nil && !r.Status.Finished() && !a.setupFailed
	if keep {
		a.cacheCopy(a.local)
	}
	a.mu.Lock()
	// An activity that comes now must not take the end of this assignment for its own outcome.
	a.offered = ""
	a.mu.Unlock()
	select {
	case a.outcomes <- outcome{report: r, err: err, runAtFault: a.ctx.Err() == nil}:
	case <-a.ctx.Done():
	case <-time.After(a.acceptTimeout):
	}
	if !keep {
		if err := disk.RemoveAll(a.copyDir(a.id)); err != nil {
			a.Logf("%s: %v", a.id, err)
		}
	}
	a.mu.Lock()
	if a.assignments[a.id] == a {
		delete(a.assignments, a.id)
	}
	a.mu.Unlock()
	a.slots.release()
	close(a.done)
	a.abandon(err)
}

// drive takes the run as far as it goes on this worker, and stores it.
func (a *assignment) drive(t task) (report, error) {
	run, err := a.open(t)
	if err != nil {
		return report{}, err
	}
	secrets, err := a.local.project(a.Project).SecretsOf(a.id)
	if err != nil {
		return report{}, errors.Join(err, run.Close())
	}
	a.local.conversations = &conversationFilter{secrets: secrets}
	a.run.Store(run)
	observers := app.ObserveOnWorker(a.Config, func(message string) { a.Logf("%s: %s", a.id, message) })
	defer observers.Close()
	result, err := observers.Drive(a.ctx, run, loop.Drive{Pause: a.pause, Relay: a.relay, OnRecord: a.note})
	if err != nil || a.ctx.Err() != nil {
		return report{}, errors.Join(err, a.ctx.Err())
	}
	// The layer says which notices were delivered. If this worker dies before it is stored, the next sends them again.
	observers.WaitForNotices()
	l := layer{Result: result}
	if !result.Paused {
		l.Commit = a.commit(result)
	}
	r, err := a.save(l)
	if err != nil {
		return report{}, err
	}
	r.Status = result.Status
	if result.Paused {
		r.Status, r.Wait = journal.Running, a.idleFor()
	}
	if r.Wait > 0 {
		r.Status = Waiting
	}
	if r.Status == journal.Running {
		a.Logf("%s: handed back", a.id)
	} else {
		a.Logf("%s: %s", a.id, r.Status)
	}
	return r, nil
}

// note learns from a record, unless it has heard it before.
func (a *assignment) note(r journal.Record) {
	if r.Seq <= a.lastSeq {
		return
	}
	a.lastSeq = r.Seq
	a.timeline.Add(&r)
	if latest := a.timeline.Latest; latest != nil {
		a.step = latest.Step
	}
	a.usedMemory = a.usedMemory || r.Started != nil && r.Started.ExecutorID == journal.MemoryExecutor
}

// idleFor returns how long it is until the first step that waits may go on, or 0 if none waits.
func (a *assignment) idleFor() time.Duration {
	if first := a.timeline.FirstWait(); first != nil {
		return max(time.Until(first.Until), time.Millisecond)
	}
	return 0
}

// relay holds the engine until Temporal has accepted what it has recorded.
func (a *assignment) relay(leg loop.Leg) error {
	if a.ctx.Err() != nil {
		return context.Cause(a.ctx)
	}
	for _, r := range leg.Records {
		a.note(r)
		a.attemptFinished = a.attemptFinished || r.Result != nil && r.Result.Status != journal.AttemptInterrupted
	}
	if len(leg.InFlight) == 0 && a.idleFor() >= longWait {
		a.pauseRun()
		return nil
	}
	// These announce nothing, so they can go with the next layer.
	if !slices.ContainsFunc(leg.Records, func(r journal.Record) bool { return r.Type != journal.TypeSkill }) {
		return nil
	}
	r, err := a.save(layer{Result: leg.Result})
	if err != nil {
		return err
	}
	r.Status, r.Queue = journal.Running, a.ownQueue
	a.mu.Lock()
	a.offered = r.Digest
	a.mu.Unlock()
	select {
	case a.outcomes <- outcome{report: r}:
	case <-a.ctx.Done():
		return context.Cause(a.ctx)
	}
	select {
	case t := <-a.accepted:
		if t.Cancel {
			a.cancel()
		}
		return nil
	case <-time.After(a.acceptTimeout + a.acceptTimeout/2):
		a.abandon(errors.New("the run's last digest was not accepted, so another worker goes on with it"))
	case <-a.ctx.Done():
	}
	return context.Cause(a.ctx)
}

// save stores a layer. It waits for a store that is down, since the layer holds work that was paid for.
func (a *assignment) save(l layer) (report, error) {
	defer a.problem.Store(nil)
	if a.usedMemory {
		if err := a.local.saveMemory(a.Project); err != nil {
			return report{}, err
		}
	}
	for try := 1; ; try++ {
		err := a.local.save(a.ctx, l)
		if err == nil {
			r := report{Digest: a.local.digest, Step: a.step, AttemptFinished: a.attemptFinished}
			a.attemptFinished = false
			return r, nil
		}
		// Other errors get a few tries too: a file may shrink while it is read, if a branch is still running.
		if !isOutage(err) && try >= maxTries {
			return report{}, err
		}
		a.problem.Store(new("worker " + a.name + ": " + withoutCredentials(err.Error())))
		if try == 1 {
			a.Logf("%s: %v; trying again", a.id, err)
		}
		select {
		case <-a.ctx.Done():
			return report{}, context.Cause(a.ctx)
		case <-time.After(min(time.Duration(try)*250*time.Millisecond, 10*time.Second)):
		}
	}
}

// commit returns the commit that `pull --branch` gives, or "" if there can be none.
func (a *assignment) commit(result *loop.Result) string {
	if a.local.request.Repository == nil {
		return ""
	}
	id, err := a.local.commit(a.ctx, result)
	if err != nil {
		a.Logf("%s: its tree cannot be committed: %v", a.id, err)
		return ""
	}
	return id
}

func (a *assignment) pauseRun() { a.pausing.Do(func() { close(a.pause) }) }

// cancel stops the run where it is. One that is still being set up is left to the next activity.
func (a *assignment) cancel() {
	if run := a.run.Load(); run == nil || run.Stop() != nil {
		a.abandon(errCancelled)
	}
}
