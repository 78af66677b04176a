package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/unfit"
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
	// heartbeatTimeout is how long Temporal waits for a silent worker.
	heartbeatTimeout time.Duration
	ctx              context.Context
	abandon          context.CancelCauseFunc

	contact contact
	done    chan struct{}
	// claimID names its claim. claimed, which belongs to keepContact while that runs, says that the store may have it.
	claimID string
	claimed bool

	// problem says what holds the run up. It is sent with the heartbeats.
	problem atomic.Pointer[string]
	run     atomic.Pointer[loop.Run]
	pause   chan struct{}
	pausing sync.Once
	// takingNotes is held while stored notes go into the run's inbox.
	takingNotes sync.Mutex

	// The rest belongs to the assignment's goroutine.
	local *runCopy
	step  string
	// setupFailed says that the local copy's tree is not fit to be used again.
	setupFailed bool
	// held is set if the run's batch has paused it.
	held *hold
	// attemptFinished says that one has finished since the last layer.
	attemptFinished bool
	usedMemory      bool
	// lacks says why an agent cannot work on this worker.
	lacks error
	// timeline has the records since the run was opened here, of which the last has the number lastSeq.
	timeline history.Timeline
	lastSeq  int
	// chargedSeq is the number of the last record that was charged to the run's batch.
	chargedSeq int
}

func (w *worker) newAssignment(r *request) *assignment {
	a := &assignment{
		worker:           w,
		id:               r.runID(),
		heartbeatTimeout: r.info.HeartbeatTimeout,
		done:             make(chan struct{}),
		pause:            make(chan struct{}),
		claimID:          rand.Text(),
	}
	a.contact.base, a.contact.heard = r.Digest, time.Now()
	a.contact.request, a.contact.accepted = r, make(chan struct{}, 1)
	a.ctx, a.abandon = context.WithCancelCause(w.lifetime)
	return a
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
	var watcher sync.WaitGroup
	watching, stopWatching := context.WithCancel(a.ctx)
	watcher.Go(func() { a.keepContact(watching) })
	o := a.work(earlier, t)
	stopWatching()
	watcher.Wait()

	keep := o.err == nil && !o.Status.Finished() && !a.setupFailed
	o, unstored := a.deliver(o)
	if err := a.putAway(keep, unstored); err != nil {
		a.Logf("%s: %v", a.id, err)
	}
	a.contact.end(o)
	a.mu.Lock()
	if a.assignments[a.id] == a {
		delete(a.assignments, a.id)
	}
	a.mu.Unlock()
	a.slots.release()
	close(a.done)
	a.abandon(o.err)
}

// work drives the run, and notes if this worker is not to take it again.
func (a *assignment) work(earlier *assignment, t task) outcome {
	if earlier != nil && earlier.contact.state().own {
		// As it ended, the earlier one may have left more than the task has.
		if found, err := a.store.findClaim(a.ctx, a.id, t); err != nil {
			return outcome{err: err}
		} else if found != nil {
			return outcome{report: *found}
		}
	}
	r, err := a.drive(t)
	switch {
	case err != nil && a.ctx.Err() != nil:
		return outcome{err: context.Cause(a.ctx)}
	case unfit.Is(err):
		a.refuse(t, err, refuseForProgram)
	case a.lacks != nil:
		a.refuse(t, a.lacks, refuseForLogin)
	}
	return outcome{report: r, err: err, runAtFault: true}
}

func (a *assignment) refuse(t task, why error, lasting time.Duration) {
	a.refusals.add(a.id, t, unfit.Mark(why), lasting)
	first := firstLine(withoutCredentials(a.Config.Secrets().Mask(why.Error())))
	a.Logf("%s: handed on: %s", a.id, first)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refused = first
}

// deliver gets the assignment's last work to Temporal, or else into a claim. It returns
// what the activity is to return, and why work is left that only the local copy has.
func (a *assignment) deliver(o outcome) (_ outcome, unstored error) {
	waiting := a.contact.close()
	s := a.contact.state()
	switch {
	case o.err == nil && !s.own:
		// No attempt has run here, so nothing is lost with this report.
		return o, nil
	case o.err == nil && a.complete(waiting, o.report):
		a.dropClaim(context.WithoutCancel(a.ctx))
		return outcome{err: activity.ErrResultPending}, nil
	case o.err == nil:
		return o, a.leave(s.digests(), &o.report)
	case s.offer != nil && !s.atWork:
		return o, a.leave(s.digests(), s.offer)
	case s.own:
		return o, a.leave(s.digests(), nil)
	}
	return o, nil
}

// putAway deletes the local copy, unless the run may come back or the store lacks some of it.
func (a *assignment) putAway(mayComeBack bool, unstored error) error {
	dir := a.copyDir(a.id)
	switch {
	case a.local == nil:
		return nil
	case unstored != nil && a.lifetime.Err() != nil:
		return fmt.Errorf("its last work stays in %s, for the next worker there to store: %w", dir, unstored)
	case unstored != nil:
		return a.keepCopy(a.id, unstored)
	}
	if err := os.RemoveAll(a.local.path(aheadFile)); err != nil {
		return err
	}
	if mayComeBack {
		a.cacheCopy(a.local)
		return nil
	}
	return disk.RemoveAll(dir)
}

// drive takes the run as far as it goes on this worker, and stores it.
func (a *assignment) drive(t task) (report, error) {
	if r, ended, err := a.pushIfEnded(t); ended || err != nil {
		return r, err
	}
	run, err := a.open(t)
	if err != nil {
		return report{}, err
	}
	if err := a.filterConversations(); err != nil {
		return report{}, errors.Join(err, run.Close())
	}
	a.run.Store(run)
	observers := a.observe(a.id)
	defer observers.Close()
	drive := a.meter(a.withNotes(loop.Drive{Pause: a.pause, Relay: a.relay, OnRecord: a.note, HandOn: true}))
	result, err := observers.Drive(a.ctx, run, drive)
	if err != nil || a.ctx.Err() != nil {
		return report{}, errors.Join(err, a.ctx.Err())
	}
	if result.Paused && a.held != nil {
		observers.Notify(config.Parked, result, a.held.Reason, "vernier-fleet status --batch "+a.held.Batch)
	}
	// The layer says which notices were delivered. If this worker dies before it is stored, the next sends them again.
	observers.WaitForNotices()
	l := layer{Result: result}
	if result.Paused {
		l.Held = a.held
	} else {
		l.Commit = a.commit(result)
	}
	r, err := a.save(a.ctx, l)
	if err != nil {
		return report{}, err
	}
	if a.local.mustPush() {
		if err := a.offer(r, false); err != nil {
			return report{}, err
		}
		return a.pushOrHandBack()
	}
	r.Status = result.Status
	if result.Paused && l.Held == nil {
		r.Status, r.Wait = journal.Running, a.idleFor()
	}
	if r.Wait > 0 && a.lacks == nil {
		r.Status, r.Waiting = Waiting, a.firstWait(result)
	}
	if r.Status == journal.Running {
		a.Logf("%s: handed back", a.id)
	} else {
		a.Logf("%s: %s", a.id, r.Status)
	}
	return r, nil
}

func (a *assignment) filterConversations() error {
	secrets, err := a.local.project(a.Project).SecretsOf(a.id)
	a.local.conversations = &conversationFilter{secrets: secrets}
	return err
}

// firstWait says until when, and for what, a paused run waits.
func (a *assignment) firstWait(result *loop.Result) *journal.Waiting {
	first := a.timeline.FirstWait()
	return cmp.Or(result.Waiting, &journal.Waiting{Until: first.Until, Reason: first.Wait.Reason})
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
	if d := r.Decision; d != nil && d.HandedOn {
		a.lacks = errors.New(d.Summary)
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
	atWork := len(leg.InFlight)
	for _, r := range leg.Records {
		a.note(r)
		if r.Started != nil {
			atWork--
		}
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
	r, err := a.save(a.ctx, layer{Result: leg.Result})
	if err != nil {
		return err
	}
	return a.offer(r, atWork > 0)
}

// save stores a layer.
func (a *assignment) save(ctx context.Context, l layer) (report, error) {
	if a.usedMemory {
		if err := a.local.saveMemory(a.Project); err != nil {
			return report{}, err
		}
	}
	if err := a.persist(ctx, func() error { return a.local.save(ctx, l) }); err != nil {
		return report{}, err
	}
	r := report{Digest: a.local.digest, Step: a.step, AttemptFinished: a.attemptFinished}
	a.attemptFinished = false
	return r, nil
}

// persist repeats a write. It waits for a store that is down, since the write holds work that was paid for.
func (a *assignment) persist(ctx context.Context, write func() error) error {
	defer a.problem.Store(nil)
	for try := 1; ; try++ {
		err := write()
		// Other errors get a few tries too: a file may shrink while it is read, if a branch is still running.
		if err == nil || !isOutage(err) && try >= maxTries {
			return err
		}
		a.problem.Store(new("worker " + a.name + ": " + withoutCredentials(err.Error())))
		if try == 1 {
			a.Logf("%s: %v; trying again", a.id, err)
		}
		if !sleep(ctx, min(time.Duration(try)*250*time.Millisecond, 10*time.Second)) {
			return errors.Join(context.Cause(ctx), err)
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
