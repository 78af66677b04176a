package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/loop"
)

const (
	// A worker refuses a run for this long before it looks again. A try at a login adds an attempt to the run.
	refuseForProgram, refuseForLogin = time.Minute, 15 * time.Minute
	// A worker that hands a run on keeps the slot for handOnPause, so that it does not race through the queue.
	// The run is offered again after handOnDelay.
	handOnPause, handOnDelay = 250 * time.Millisecond, time.Second
)

// refusals are the runs that a worker has found that it cannot take.
type refusals struct {
	mu    sync.Mutex
	byRun map[string]refusal
}

type refusal struct {
	why   error
	until time.Time
	// answered is the id of the run's last answer. After another, a person may have mended the cause.
	answered string
}

func (r *refusals) add(runID string, t task, why error, lasting time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byRun == nil {
		r.byRun = map[string]refusal{}
	}
	maps.DeleteFunc(r.byRun, func(_ string, old refusal) bool { return time.Now().After(old.until) })
	r.byRun[runID] = refusal{why, time.Now().Add(lasting), t.Answered}
}

// of says why the worker refuses a task, or returns nil. Any worker can stop a run.
func (r *refusals) of(runID string, t task) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.byRun[runID]
	if t.Cancel || time.Now().After(known.until) || t.Answered != known.answered {
		return nil
	}
	return known.why
}

// handedOn passes from one try of an activity to the next.
type handedOn struct {
	Times int `json:"times,omitempty"`
	// Lacks says, by worker, why it cannot take the run.
	Lacks map[string]string `json:"lacks,omitempty"`
}

// handOn leaves a run that this worker cannot take to the others. If all have refused it, it waits.
func (w *worker) handOn(ctx context.Context, r *request, why string) (report, error) {
	h := handedOn{Times: r.handedOn.Times + 1, Lacks: map[string]string{}}
	maps.Copy(h.Lacks, r.handedOn.Lacks)
	h.Lacks[w.name] = fmt.Sprintf("%.600s", why)
	workers, err := w.Workers(ctx)
	mayTakeIt := func(other Worker) bool { return !other.Draining && h.Lacks[other.Name] == "" }
	if err == nil && !slices.ContainsFunc(workers, mayTakeIt) {
		if r.Loop != "" && r.Told != firstLine(h.String()) {
			// The commands may take longer than a heartbeat.
			go w.tellOfNoWorker(r, h.String())
		}
		return report{Digest: r.Digest, Status: Waiting, Lacks: h.String(), Unopened: true}, nil
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// Without this, the next worker only has to find out more for itself.
	_ = w.client.RecordActivityHeartbeat(call, r.info.TaskToken, "", h)
	sleep(ctx, min(handOnPause, r.info.HeartbeatTimeout/4))
	text := fmt.Sprintf("worker %s has handed it on: %s", w.name, why)
	options := temporal.ApplicationErrorOptions{NextRetryDelay: handOnDelay}
	return report{}, temporal.NewApplicationErrorWithOptions(text, "", options)
}

func (w *worker) tellOfNoWorker(r *request, why string) {
	run := &loop.Result{RunID: r.runID(), LoopID: r.Loop}
	if l, err := w.store.layer(w.lifetime, r.Digest); err == nil && l.Result != nil {
		run = l.Result
	}
	observers := w.observe(r.runID())
	defer observers.Close()
	observers.Notify(config.Waiting, run, why, "vernier-fleet status "+r.runID())
}

// String gives each reason once. Its first line names no worker, so that runs can be grouped by it.
func (h handedOn) String() string {
	const most = 3
	workersBy := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(h.Lacks)) {
		workersBy[h.Lacks[name]] = append(workersBy[h.Lacks[name]], name)
	}
	var parts []string
	reasons := slices.Sorted(maps.Keys(workersBy))
	for _, why := range reasons[:min(len(reasons), most)] {
		names := workersBy[why]
		who := "on worker " + names[0]
		if len(names) > 1 {
			who += fmt.Sprintf(" and %d more", len(names)-1)
		}
		parts = append(parts, why+"\n("+who+")")
	}
	return "no worker can take it: " + strings.Join(parts, "\n")
}

// wakeRuns offers a new worker the runs that no other could take. Without this, they wait for their next try.
func (w *worker) wakeRuns(ctx context.Context) {
	runs, _ := w.List(ctx, Filter{Status: Waiting, Trials: true})
	for _, r := range runs {
		if r.state.Lacks != "" {
			call, cancel := context.WithTimeout(ctx, callTimeout)
			_ = w.client.SignalWorkflow(call, r.RunID, "", answerSignal, answer{Digest: r.Digest, Wake: true})
			cancel()
		}
	}
}
