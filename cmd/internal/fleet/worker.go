package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/vernier-loops/vernier/loop"
)

// WorkerOptions shape a worker.
type WorkerOptions struct {
	// Project has the worker's own executors.
	Project *loop.Project
	// Dir holds clones and trees. Each worker on a machine takes a numbered folder in it.
	Dir string
	// Concurrency is the most runs that it has at once.
	Concurrency int
	// Drain is how long running attempts may go on once it is told to stop.
	Drain time.Duration
	// Say hears what it does, from any goroutine.
	Say func(format string, args ...any)
}

// station is a worker at work.
type station struct {
	WorkerOptions
	*Pool
	// own is the queue that reaches this process alone.
	name, own         string
	seats             *seats
	clones, histories *clones
	// life ends when the runs that are left must be given up.
	life     context.Context
	draining <-chan struct{}

	mu    sync.Mutex
	stays map[string]*stay
	// resting are the places of runs that have left and may come back, oldest first.
	resting []*place
}

// Work takes runs until ctx ends. Then it lets their attempts finish, and hands the runs back.
func (p *Pool) Work(ctx context.Context, o WorkerOptions) error {
	lock, err := takeFolder(&o.Dir)
	if err != nil {
		return fmt.Errorf("cannot use the worker's folder: %w", err)
	}
	defer lock.Close()
	host, _ := os.Hostname() // The pid and the random part tell workers apart without it.
	life, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := &station{
		WorkerOptions: o, Pool: p, name: fmt.Sprintf("%d@%s", os.Getpid(), host), life: life, draining: ctx.Done(),
		seats: newSeats(o.Concurrency), clones: &clones{dir: filepath.Join(o.Dir, "clones")}, stays: map[string]*stay{},
	}
	w.histories = &clones{dir: w.placeDir(".histories")}
	w.own = fmt.Sprintf("%s:%s:%.8s", p.queue, w.name, rand.Text())
	// What an earlier process left may be ahead of what Temporal accepted.
	if err := removeAll(w.placeDir("")); err != nil {
		return err
	}

	fixed, err := worker.NewFixedSizeTuner(worker.FixedSizeTunerOptions{})
	if err != nil {
		return err
	}
	var fatal error
	var once sync.Once
	options := worker.Options{Identity: w.name, WorkerStopTimeout: maxActivity, OnFatalError: func(err error) {
		once.Do(func() { fatal = p.serverError(err); fail(err); giveUp(err) })
	}}
	forFlows, forOwn, forShared := options, options, options
	forFlows.LocalActivityWorkerOnly, forFlows.WorkerStopTimeout = true, callTimeout
	forOwn.DisableWorkflowWorker = true
	forShared.DisableWorkflowWorker, forShared.Tuner = true, tuner{fixed, w.seats}
	flows, own, shared := worker.New(
		p.client, p.queue, forFlows,
	), worker.New(
		p.client,
		w.own,
		forOwn,
	), worker.New(p.client, stepsQueue(p.queue),
		forShared)
	flows.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: workflowName})
	flows.RegisterActivityWithOptions(w.publish, activity.RegisterOptions{Name: publishName})
	own.RegisterActivityWithOptions(w.advance, activity.RegisterOptions{Name: advanceName})
	shared.RegisterActivityWithOptions(w.advance, activity.RegisterOptions{Name: advanceName})
	// They stop in the reverse order, as a run that is draining needs the first two.
	for _, each := range []worker.Worker{flows, own, shared} {
		if err := each.Start(); err != nil {
			return p.serverError(err)
		}
		defer each.Stop()
	}
	o.Say("worker %s is ready: pool %q, %d at once, in %s", w.name, p.queue, o.Concurrency, o.Dir)

	<-ctx.Done()
	o.Say("draining: running attempts may finish, for up to %s", o.Drain)
	defer time.AfterFunc(o.Drain, func() { giveUp(errors.New("the worker was shut down")) }).Stop()
	shared.Stop()
	for s := w.anyStay(); s != nil; s = w.anyStay() {
		<-s.gone
	}
	once.Do(func() {})
	return errors.Join(fatal, removeAll(w.placeDir("")))
}

// takeFolder moves dir to its first numbered folder that no other worker has.
func takeFolder(dir *string) (*flock.Flock, error) {
	for n := 1; ; n++ {
		folder, err := filepath.Abs(filepath.Join(*dir, strconv.Itoa(n)))
		if err == nil {
			err = os.MkdirAll(folder, 0o700)
		}
		if err != nil {
			return nil, err
		}
		lock := flock.New(filepath.Join(folder, "lock"))
		if taken, err := lock.TryLock(); err != nil {
			return nil, err
		} else if taken {
			*dir, err = filepath.EvalSymlinks(folder)
			return lock, err
		}
	}
}

func (w *station) placeDir(runID string) string { return filepath.Join(w.Dir, "work", runID) }

func (w *station) anyStay() *stay {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.stays {
		return s
	}
	return nil
}

func (w *station) isDraining() bool {
	select {
	case <-w.draining:
		return true
	default:
		return false
	}
}

func (w *station) publish(ctx context.Context, digest string) error {
	return w.store.publish(ctx, activity.GetInfo(ctx).WorkflowExecution.ID, digest)
}
