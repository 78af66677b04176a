package fleet

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/vernier-loops/vernier/internal/inbox"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
)

// A command reaches the worker of a live run through a workflow of its own, so the run's history is left as it is.
const (
	callWorkflowName = "vernier-call"
	callActivityName = "call"
	// workerCallTimeout is how long a command waits for a worker that may be gone.
	workerCallTimeout = 20 * time.Second
)

// A call asks one thing of the worker that has a run. No text of the run is in it, or in its reply.
type call struct {
	ID    string `json:"id"`
	RunID string `json:"runId"`
	// Queue reaches the worker.
	Queue string `json:"queue"`
	// Note is the id of a stored note, for the run to take now.
	Note string `json:"note,omitempty"`
	// Tail gives, for some files of evidence, how much of each the caller has. The worker stores the rest.
	Tail map[string]int64 `json:"tail,omitempty"`
}

type callReply struct {
	loop.Receipt
	// Refused is why the run did not take the note.
	Refused string `json:"refused,omitempty"`
	// Stored says that the files had more.
	Stored bool `json:"stored,omitempty"`
}

// errNotDriving says that the worker was reached, and does not drive the run now.
var errNotDriving = errors.New("the run has left that worker")

func callWorkflow(ctx workflow.Context, c call) (reply *callReply, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              c.Queue,
		ScheduleToCloseTimeout: workerCallTimeout,
		RetryPolicy:            &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	err = workflow.ExecuteActivity(ctx, callActivityName, c).Get(ctx, &reply)
	return reply, err
}

// call asks the worker that has the run.
func (p *Pool) call(ctx context.Context, r *Run, c call) (*callReply, error) {
	ctx, cancel := context.WithTimeout(ctx, workerCallTimeout+callTimeout)
	defer cancel()
	c.RunID, c.Queue = r.RunID, r.state.Queue
	options := client.StartWorkflowOptions{
		ID:                       callWorkflowName + ":" + c.ID,
		TaskQueue:                p.queue,
		WorkflowExecutionTimeout: workerCallTimeout,
	}
	started, err := p.client.ExecuteWorkflow(ctx, options, callWorkflowName, c)
	if err != nil {
		return nil, p.serverError(err)
	}
	var reply *callReply
	if err := started.Get(ctx, &reply); err != nil {
		return nil, errors.New(causeOf(err))
	} else if reply == nil {
		return nil, errNotDriving
	}
	return reply, nil
}

func newCall() call { return call{ID: inbox.NewID()} }

// registerCalls has the worker serve calls: any worker runs their workflows, and its own queue brings those for it.
func (w *worker) registerCalls(flows, own sdkworker.Worker) {
	flows.RegisterWorkflowWithOptions(callWorkflow, workflow.RegisterOptions{Name: callWorkflowName})
	own.RegisterActivityWithOptions(w.serveCall, activity.RegisterOptions{Name: callActivityName})
}

// serveCall returns nil if the worker does not drive the run.
func (w *worker) serveCall(ctx context.Context, c call) (*callReply, error) {
	w.mu.Lock()
	a := w.assignments[c.RunID]
	w.mu.Unlock()
	if a == nil || a.run.Load() == nil {
		return nil, nil
	}
	folder := runfolder.Folder(a.run.Load().Dir())
	if c.Note != "" {
		return a.takeNoteNow(ctx, folder, c.Note)
	}
	stored, err := w.storeTails(ctx, folder, c)
	return &callReply{Stored: stored}, err
}
