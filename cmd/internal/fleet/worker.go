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
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/loop"
)

// WorkerOptions shape a worker.
type WorkerOptions struct {
	// Project has the worker's own executors.
	Project *loop.Project
	// Config is the one that Project comes from. It has the worker's `notify` commands.
	Config *config.Config
	// Dir holds clones and trees. Each worker on a machine takes a numbered folder in it.
	Dir string
	// Concurrency is the most runs that it has at once.
	Concurrency int
	// Drain is how long running attempts may go on once it is told to stop.
	Drain time.Duration
	// Logf hears what it does, from any goroutine.
	Logf func(format string, args ...any)
}

// worker is one process of a pool, with the runs that are assigned to it.
type worker struct {
	WorkerOptions
	*Pool
	name string
	// ownQueue reaches this process alone.
	ownQueue          string
	slots             *slots
	clones, histories *clones
	// lifetime ends when the runs that are left must be given up.
	lifetime context.Context
	draining <-chan struct{}
	refusals refusals

	mu          sync.Mutex
	assignments map[string]*assignment
	// cached are the copies of runs that have left and may come back, oldest first.
	cached []*runCopy
	// refused is why it last handed a run on.
	refused string
}

func newWorker(p *Pool, o WorkerOptions) *worker {
	host, _ := os.Hostname() // The pid and the random part tell workers apart without it.
	w := &worker{
		WorkerOptions: o,
		Pool:          p,
		name:          fmt.Sprintf("%d@%s", os.Getpid(), host),
		slots:         newSlots(o.Concurrency),
		clones:        &clones{dir: filepath.Join(o.Dir, "clones")},
		assignments:   map[string]*assignment{},
	}
	w.histories = &clones{dir: w.copyDir(".histories")}
	w.ownQueue = fmt.Sprintf("%s:%s:%.8s", p.queue, w.name, rand.Text())
	return w
}

// Work takes runs until ctx ends. Then it lets their attempts finish, and hands the runs back.
func (p *Pool) Work(ctx context.Context, o WorkerOptions) error {
	dir, lock, err := lockFreeFolder(o.Dir)
	if err != nil {
		return fmt.Errorf("cannot use the worker's folder: %w", err)
	}
	defer lock.Close()
	o.Dir = dir
	lifetime, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := newWorker(p, o)
	w.lifetime, w.draining = lifetime, ctx.Done()
	if err := w.storeLeftCopies(ctx); err != nil {
		return err
	}
	unregister, err := w.register()
	if err != nil {
		return err
	}
	defer unregister()

	var fatal error
	var once sync.Once
	flows, own, shared, err := w.pollers(func(err error) {
		once.Do(func() {
			fatal = p.serverError(err)
			fail(err)
			giveUp(err)
		})
	})
	if err != nil {
		return err
	}
	// They stop in the reverse order, as a run that is draining needs the first two.
	for _, poller := range []sdkworker.Worker{flows, own, shared} {
		if err := poller.Start(); err != nil {
			return p.serverError(err)
		}
		defer poller.Stop()
	}
	o.Logf("worker %s is ready: pool %q, %d at once, in %s", w.name, p.queue, o.Concurrency, o.Dir)
	w.wakeRuns(ctx)

	<-ctx.Done()
	o.Logf("draining: running attempts may finish, for up to %s", o.Drain)
	deadline := time.AfterFunc(o.Drain, func() { giveUp(errors.New("the worker was shut down")) })
	defer deadline.Stop()
	shared.Stop()
	for a := w.anyAssignment(); a != nil; a = w.anyAssignment() {
		<-a.done
	}
	once.Do(func() {}) // After this, nothing writes fatal.
	return errors.Join(fatal, w.removeCopies())
}

// pollers returns what takes work from Temporal: workflow tasks, the activities
// of runs that this worker has, and those of runs that any worker may take.
func (w *worker) pollers(onFatalError func(error)) (flows, own, shared sdkworker.Worker, err error) {
	fixed, err := sdkworker.NewFixedSizeTuner(sdkworker.FixedSizeTunerOptions{})
	if err != nil {
		return nil, nil, nil, err
	}
	flows = sdkworker.New(w.client, w.queue, sdkworker.Options{
		Identity:                w.name,
		OnFatalError:            onFatalError,
		WorkerStopTimeout:       callTimeout,
		LocalActivityWorkerOnly: true,
	})
	flows.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: workflowName})
	flows.RegisterActivityWithOptions(w.publish, activity.RegisterOptions{Name: publishName})
	flows.RegisterActivityWithOptions(w.findClaim, activity.RegisterOptions{Name: findClaimName})

	options := sdkworker.Options{
		Identity:              w.name,
		OnFatalError:          onFatalError,
		WorkerStopTimeout:     maxActivity,
		DisableWorkflowWorker: true,
	}
	own = sdkworker.New(w.client, w.ownQueue, options)
	own.RegisterActivityWithOptions(w.advance, activity.RegisterOptions{Name: advanceName})
	w.registerCalls(flows, own)

	options.Tuner = tuner{fixed, w.slots}
	shared = sdkworker.New(w.client, runsQueue(w.queue), options)
	shared.RegisterActivityWithOptions(w.advance, activity.RegisterOptions{Name: advanceName})
	return flows, own, shared, nil
}

// lockFreeFolder locks the first numbered folder in dir that no other worker has, and returns its real path.
func lockFreeFolder(dir string) (string, *flock.Flock, error) {
	for n := 1; ; n++ {
		folder, err := filepath.Abs(filepath.Join(dir, strconv.Itoa(n)))
		if err != nil {
			return "", nil, err
		}
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return "", nil, err
		}
		folder, err = filepath.EvalSymlinks(folder)
		if err != nil {
			return "", nil, err
		}
		lock := flock.New(filepath.Join(folder, "lock"))
		taken, err := lock.TryLock()
		if err != nil || taken {
			return folder, lock, err
		}
	}
}

func (w *worker) anyAssignment() *assignment {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.assignments {
		return a
	}
	return nil
}

func (w *worker) copyDir(runID string) string { return filepath.Join(w.Dir, "work", runID) }

// observe returns the observers of a run, whose warnings go to the worker's log. The caller closes them.
func (w *worker) observe(runID string) *app.Observers {
	return app.ObserveOnWorker(w.Config, func(message string) { w.Logf("%s: %s", runID, message) })
}

func (w *worker) isDraining() bool {
	select {
	case <-w.draining:
		return true
	default:
		return false
	}
}

func (w *worker) publish(ctx context.Context, digest string) error {
	return w.store.publish(ctx, activity.GetInfo(ctx).WorkflowExecution.ID, digest)
}
