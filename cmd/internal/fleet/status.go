package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Run is the state of a run of the pool.
type Run struct {
	RunID  string         `json:"runId"`
	LoopID string         `json:"loopId"`
	Status journal.Status `json:"status"`
	// Repository is nil for a trial of an eval.
	Repository  *journal.Repository `json:"repository,omitempty"`
	LastStep    string              `json:"lastStep,omitempty"`
	SubmittedAt time.Time           `json:"submittedAt,omitzero"`
	// Worker has it now. Problem says what holds it up, or why the pool has set it aside.
	Worker  string `json:"worker,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Waiting says until when and why a run is Waiting.
	Waiting *journal.Waiting `json:"waiting,omitempty"`
	// GivenUp, once Complete has added it, is the work that the run went on without.
	GivenUp []GivenUp `json:"givenUp,omitempty"`
	// Batch is set for a run that was found through its batch, or that is held by it.
	Batch string `json:"batch,omitempty"`
	// Cause, for a run that was found through its batch, says in a few words why it has its status.
	Cause string `json:"cause,omitempty"`
	// Push, once Complete has added it, is what came of `submit --push`.
	Push *Push `json:"push,omitempty"`
	// Pruned, once Complete has set it, says that the store has only its status and its cost.
	Pruned bool `json:"pruned,omitempty"`
	// Digest names the run in the store, as far as Temporal has accepted it.
	Digest string `json:"digest"`
	// Result, once Complete has added it, has the fields of `vernier run --json`.
	*loop.Result `json:",omitempty"`

	state workflowState
	// sent is the id of the answer that Resume has sent.
	sent string
	// toPush says that its batch has it pushed, and held that its batch's budget has paused it.
	toPush, held bool
}

func (s workflowState) run(id string) *Run {
	return &Run{
		RunID:       id,
		LoopID:      s.Loop,
		Status:      s.Status,
		Repository:  s.Repository,
		LastStep:    s.Step,
		SubmittedAt: s.SubmittedAt,
		Problem:     cmp.Or(s.Problem, s.Lacks),
		Waiting:     s.Waiting,
		Digest:      s.Digest,
		state:       s,
	}
}

// EndedOrParked reports whether the run has ended, or goes no further without a person.
func (r *Run) EndedOrParked() bool { return r.Status.Finished() || parked(r.Status) }

// LacksWorker reports whether the run waits because no worker can take it. Problem says why not.
func (r *Run) LacksWorker() bool { return r.Status == Waiting && r.state.Lacks != "" }

// Begun reports whether a worker has stored anything of the run.
func (r *Run) Begun() bool { return r.state.Begun || r.Result != nil }

// Held reports, after Complete, whether the run's batch has paused it over its budget.
func (r *Run) Held() bool { return r.held }

// ToPush reports whether a run of a batch was submitted with --push.
func (r *Run) ToPush() bool { return r.toPush }

// Brief says in a few words what state the run is in.
func (r *Run) Brief() string {
	text := string(r.Status)
	if r.LastStep != "" && r.Status != journal.Done {
		text += " at " + r.LastStep
	}
	if problem := firstLine(r.Problem); problem != "" {
		text += ": " + problem
	} else if r.Waiting != nil {
		text += ": " + r.Waiting.Reason
	}
	return text
}

// errUnknown is for a run that neither Temporal nor the store has.
var errUnknown = errors.New("no run")

// describe returns a run by its whole id.
func (p *Pool) describe(ctx context.Context, id string) (*Run, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := p.client.DescribeWorkflow(ctx, id, "")
	if _, unknown := errors.AsType[*serviceerror.NotFound](err); unknown {
		return p.describeStored(ctx, id)
	} else if err != nil {
		return nil, p.serverError(err)
	}
	r, ok := runOf(answer.RawResponse.GetWorkflowExecutionInfo())
	if !ok {
		return nil, errUnknown
	}
	for _, a := range answer.RawResponse.GetPendingActivities() {
		// A failure stays in the record while the next try is under way.
		r.Problem = a.GetLastFailure().GetMessage()
		if a.GetState() != enums.PENDING_ACTIVITY_STATE_SCHEDULED {
			r.Worker, r.Problem = a.GetLastWorkerIdentity(), ""
			// A heartbeat with no details reports no problem.
			_ = converter.GetDefaultDataConverter().FromPayloads(a.GetHeartbeatDetails(), &r.Problem)
		}
		if a.GetLastFailure().GetTimeoutFailureInfo() != nil && r.Worker == "" {
			r.Problem = "its worker stopped answering, so it waits for another"
		}
	}
	return r, nil
}

func runOf(info *workflowpb.WorkflowExecutionInfo) (*Run, bool) {
	var s workflowState
	memo := info.GetMemo().GetFields()[memoKey]
	if info.GetType().GetName() != workflowName || memo == nil ||
		converter.GetDefaultDataConverter().FromPayload(memo, &s) != nil {
		return nil, false
	}
	closed := info.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING &&
		info.GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW
	if closed && !s.Status.Finished() {
		s.Status, s.Problem = journal.Stopped, "its workflow was ended from outside vernier: "+info.GetStatus().String()
	}
	return s.run(info.GetExecution().GetWorkflowId()), true
}

// describeStored returns a finished run that Temporal has forgotten.
func (p *Pool) describeStored(ctx context.Context, id string) (*Run, error) {
	if !isRunID(id) {
		return nil, errUnknown
	}
	digest, err := p.store.published(ctx, id)
	if err != nil {
		return nil, err
	}
	if digest == "" {
		var stub prunedRun
		if pruned, err := p.store.readJSON(ctx, prunedPrefix+id, &stub); !pruned {
			return nil, cmp.Or(err, errUnknown)
		}
		digest = stub.Digest
	}
	r := &Run{RunID: id, Status: journal.Stopped, Digest: digest}
	if err := p.Complete(ctx, r); err != nil || r.Result == nil {
		return r, err
	}
	r.LoopID, r.Repository = r.Result.LoopID, r.Result.Repository
	if r.Result.Status.Finished() {
		r.Status = r.Result.Status
	} else {
		r.Problem = "it was cancelled, and no worker could record that"
	}
	return r, nil
}

// Complete adds the run's Result, unless no worker has begun it.
func (p *Pool) Complete(ctx context.Context, r *Run) error {
	stub, err := p.store.stubOf(ctx, r)
	l := &stub.Last
	if err == nil && !r.Pruned {
		l, err = p.store.layer(ctx, r.Digest)
	}
	if err != nil || l.Result == nil {
		return err
	}
	// Those paths were the worker's.
	r.Result = l.Result
	r.Journal, r.Workdir = "", ""
	r.Push, r.held = l.Push, l.Held != nil && r.Status == journal.Interrupted
	switch {
	case r.Problem != "" || r.Status != journal.Interrupted:
	case r.held:
		r.Batch, r.Problem = l.Held.Batch, l.Held.Reason
	case l.Push != nil:
		r.Problem = notPushed + l.Push.Error
	}
	if r.Status == Waiting {
		// An earlier release kept this only in the layer.
		r.Waiting = cmp.Or(r.Waiting, r.Result.Waiting)
	}
	if r.Pruned {
		return nil
	}
	r.GivenUp, err = p.store.givenUp(ctx, r.RunID, r.Digest)
	for _, g := range r.GivenUp {
		r.Spent = r.Spent.Plus(g.Spent)
	}
	return err
}

// maxSearched is how many runs a part of an id is looked for in.
const maxSearched = 10_000

// Find returns a run, given its id or a unique prefix or suffix of that.
func (p *Pool) Find(ctx context.Context, ref string) (*Run, error) {
	if ref == "" {
		return nil, errors.New("the run's id is empty")
	}
	if r, err := p.describe(ctx, ref); !errors.Is(err, errUnknown) {
		return r, err
	}
	runs, err := p.List(ctx, Filter{Limit: maxSearched, Trials: true})
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs,
		func(r *Run) bool { return !strings.HasPrefix(r.RunID, ref) && !strings.HasSuffix(r.RunID, ref) })
	switch len(runs) {
	case 0:
		return nil, fmt.Errorf("pool %q has no run %q; `vernier-fleet status` lists them", p.queue, ref)
	case 1:
		return p.describe(ctx, runs[0].RunID)
	}
	return nil, fmt.Errorf("%q fits %d runs, such as %s and %s; give more of the id",
		ref, len(runs), runs[0].RunID, runs[1].RunID)
}

// Filter chooses runs.
type Filter struct {
	Loop   string
	Status journal.Status
	Limit  int
	Trials bool
}

// List returns the pool's runs: those that are open, and then the others, the last to end first.
// It may lag by a moment.
func (p *Pool) List(ctx context.Context, f Filter) ([]*Run, error) {
	return p.list(ctx, " AND TaskQueue = "+strconv.Quote(p.queue), f)
}

// list is List for all pools, but for a condition to add to its query.
func (p *Pool) list(ctx context.Context, condition string, f Filter) ([]*Run, error) {
	query := fmt.Sprintf(`WorkflowType = %q AND ExecutionStatus != "ContinuedAsNew"`, workflowName) + condition
	if f.Status != "" && !f.Status.Finished() {
		query += ` AND ExecutionStatus = "Running"`
	}
	runs, request := []*Run{}, &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 1000}
	for {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		page, err := p.client.ListWorkflow(call, request)
		cancel()
		if err != nil {
			return nil, p.serverError(err)
		}
		for _, info := range page.GetExecutions() {
			r, ok := runOf(info)
			if !ok || f.Loop != "" && r.LoopID != f.Loop || f.Status != "" && r.Status != f.Status ||
				r.Repository == nil && !f.Trials {
				continue
			}
			runs = append(runs, r)
			if len(runs) == f.Limit {
				return runs, nil
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return runs, nil
		}
	}
}

// HasWorkers reports whether a worker has asked for work in the last minutes. In doubt, it says yes.
func (p *Pool) HasWorkers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	queue, err := p.client.DescribeTaskQueue(ctx, p.queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	return err != nil || len(queue.GetPollers()) > 0
}
