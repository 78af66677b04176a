package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// maxParallelCalls is how many calls a command has in flight.
const maxParallelCalls = 8

// Job is one run to make.
type Job struct {
	Target Target
	// Input has been checked against the loop's schema.
	Input json.RawMessage
	// given is the input of a batch's line, without the loop's defaults.
	given json.RawMessage
}

// Submission is a loop, and the runs to make of it.
type Submission struct {
	// Project gives its memory, which the runs may recall.
	Project *loop.Project
	Plan    *loop.Plan
	Jobs    []Job
	// Setup is shell text that prepares the ignored files of each tree, on each worker that takes the run.
	Setup  string
	NoPark bool
	// Push has the worker push the branch of each run that ends as done.
	Push bool
	// Heartbeat is how long a worker may be silent before another takes over.
	Heartbeat time.Duration
}

// Submit pins the plan and queues a run for each job, in order. It queues none
// unless every repository answers. With an error, it returns the runs that it did queue.
func (p *Pool) Submit(ctx context.Context, s Submission) ([]*Run, error) {
	repositories, err := resolveAll(ctx, s.Jobs)
	if err != nil {
		return nil, err
	}
	ids, taken := make([]string, len(s.Jobs)), map[string]bool{"": true}
	for i := range ids {
		for taken[ids[i]] {
			ids[i] = loop.NewRunID(s.Plan.Loop.ID)
		}
		taken[ids[i]] = true
	}
	states, err := p.putRequests(ctx, s, "", ids, repositories)
	if err != nil {
		return nil, err
	}
	// One at a time, so that the runs that are queued are always the first of the list.
	var runs []*Run
	for i, id := range ids {
		if ctx.Err() != nil {
			return runs, context.Cause(ctx)
		}
		run, err := p.start(ctx, id, states[i])
		if err != nil {
			return runs, err
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// putRequests stores the plan and a request for each job, and returns what their workflows start with.
func (p *Pool) putRequests(
	ctx context.Context, s Submission, batch string, ids []string, repositories map[Target]*journal.Repository,
) ([]workflowState, error) {
	plan, err := p.putPlan(ctx, s)
	if err != nil {
		return nil, err
	}
	var submitter *author
	if s.Plan.Loop.Commit != nil {
		submitter = authorIn(ctx, s.Project.Dir)
	}
	states := make([]workflowState, len(s.Jobs))
	return states, inParallel(ctx, len(s.Jobs), func(ctx context.Context, i int) error {
		o := &runRequest{
			RunID:      ids[i],
			Repository: repositories[s.Jobs[i].Target],
			Input:      s.Jobs[i].Input,
			Setup:      s.Setup,
			NoPark:     s.NoPark,
			Batch:      batch,
			Push:       s.Push,
			Author:     submitter,
		}
		digest, err := p.store.putLayer(ctx, layer{Parent: plan, Request: o})
		states[i] = workflowState{
			report:     report{Digest: digest},
			Loop:       s.Plan.Loop.ID,
			Repository: o.Repository,
			Heartbeat:  s.Heartbeat,
		}
		return err
	})
}

// inParallel makes a call for each number below n, a few at a time, and returns the first error.
func inParallel(ctx context.Context, n int, call func(ctx context.Context, i int) error) error {
	group, calls := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelCalls)
	for i := 0; i < n && calls.Err() == nil; i++ {
		group.Go(func() error { return call(calls, i) })
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

// resolveAll finds the commit of each target, and reports every one that has none.
func resolveAll(ctx context.Context, jobs []Job) (map[Target]*journal.Repository, error) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(maxParallelCalls)
	found, asked, faults := map[Target]*journal.Repository{}, map[Target]bool{}, make([]error, len(jobs))
	for i, job := range jobs {
		if asked[job.Target] {
			continue
		}
		asked[job.Target] = true
		group.Go(func() error {
			r, err := job.Target.resolve(ctx)
			mu.Lock()
			defer mu.Unlock()
			found[job.Target], faults[i] = r, err
			return nil
		})
	}
	_ = group.Wait() // The faults are kept apart, so that one does not hide the others.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return found, errors.Join(faults...)
}

func (p *Pool) putPlan(ctx context.Context, s Submission) (string, error) {
	dir, err := os.MkdirTemp("", "vernier-plan-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if _, err := s.Plan.Pin(dir); err != nil {
		return "", err
	}
	if recalls(s.Plan) {
		if err := pinMemory(s.Project, dir); err != nil {
			return "", err
		}
	}
	return p.store.putFolder(ctx, "", partPlan, dir)
}

var errIDTaken = errors.New("another run has the id")

// start queues a run. A signal does not cut the call short, so its outcome is known.
func (p *Pool) start(ctx context.Context, id string, s workflowState) (*Run, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*callTimeout)
	defer cancel()
	s.Status, s.SubmittedAt = Queued, time.Now().UTC().Truncate(time.Millisecond)
	_, err := p.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID:                                       id,
		TaskQueue:                                p.queue,
		Memo:                                     map[string]any{memoKey: s},
		WorkflowIDReusePolicy:                    enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}, workflowName, s)
	if _, taken := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); taken {
		return nil, fmt.Errorf("%w %s; submit again", errIDTaken, id)
	} else if err != nil {
		return nil, fmt.Errorf("%w\nthe server may still have taken run %s; `vernier-fleet status %[2]s` tells",
			p.serverError(err), id)
	}
	return s.run(id), nil
}
