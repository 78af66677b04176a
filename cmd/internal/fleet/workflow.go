package fleet

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// The names that Temporal knows things by.
const (
	workflowName = "vernier-run"
	advanceName  = "advance"
	publishName  = "publish"
	answerSignal = "answer"
	memoKey      = "vernier"
)

// The statuses that only a run on a pool has.
const (
	// Queued: no worker has begun it.
	Queued journal.Status = "queued"
	// Waiting: it waits out a rate limit, on no worker.
	Waiting journal.Status = "waiting"
)

const (
	// maxLosses is how often a run may lose its worker with no attempt finished, before it is taken for the cause.
	maxLosses = 5
	// maxActivity only has to be longer than any step. Heartbeats tell a lost worker.
	maxActivity = 365 * 24 * time.Hour
)

// workflowState is all that a workflow knows. It is its input, its memo and its
// result, so a run can be looked up with no worker alive.
type workflowState struct {
	report
	// These are for lists. A trial of an eval has no Repository.
	Loop        string              `json:"loop"`
	Repository  *journal.Repository `json:"repository,omitempty"`
	SubmittedAt time.Time           `json:"submittedAt"`
	// Heartbeat is how long a worker may be silent.
	Heartbeat time.Duration `json:"heartbeat"`

	// Answer is one that no worker has recorded yet, and Answered the id of the last that was taken up.
	Answer   *answer `json:"answer,omitempty"`
	Answered string  `json:"answered,omitempty"`
	Cancel   bool    `json:"cancel,omitempty"`
	Begun    bool    `json:"begun,omitempty"`
	Losses   int     `json:"losses,omitempty"`
	// Problem says why the pool has set the run aside.
	Problem string `json:"problem,omitempty"`
}

// task is what an activity is given.
type task struct {
	Digest string  `json:"digest"`
	Answer *answer `json:"answer,omitempty"`
	Cancel bool    `json:"cancel,omitempty"`
}

// report is what it returns: a digest, and what the workflow needs to choose its next move.
type report struct {
	Digest string         `json:"digest"`
	Status journal.Status `json:"status"`
	Step   string         `json:"step,omitempty"`
	// Queue, if set, reaches the one worker that is ready to begin what the digest announces.
	Queue string `json:"queue,omitempty"`
	// Wait is how long a run that is Waiting has nothing to do.
	Wait time.Duration `json:"wait,omitempty"`
	// AttemptFinished says that an attempt has finished.
	AttemptFinished bool `json:"gained,omitempty"`
}

// answer is the signal that takes a parked run on.
type answer struct {
	ID string `json:"id"`
	// Digest is the run as its sender saw it, so that it cannot answer a later question.
	Digest string      `json:"digest"`
	Resume loop.Resume `json:"resume"`
}

func parked(s journal.Status) bool { return s == journal.NeedsHuman || s == journal.Interrupted }

// stepsQueue is where any worker of a pool takes up a run.
func stepsQueue(pool string) string { return pool + ":runs" }

// runWorkflow is one run. A change to what it asks of Temporal, or to the order
// of that, breaks the runs in flight unless workflow.GetVersion guards it.
func runWorkflow(ctx workflow.Context, s workflowState) (workflowState, error) {
	// A cancellation does not end this context, so that `finally` steps can run after one.
	detached, _ := workflow.NewDisconnectedContext(ctx)
	// The workflow starts with its input as its memo.
	for memoIsStale := false; ; memoIsStale = true {
		s.Cancel = s.Cancel || ctx.Err() != nil
		if s.Cancel && !s.Begun {
			s.Status = journal.Stopped
			memoIsStale = true
		}
		if memoIsStale {
			if err := workflow.UpsertMemo(detached, map[string]any{memoKey: s}); err != nil {
				return s, err
			}
		}
		switch {
		case s.Status.Finished():
			return s, s.publish(detached)
		case parked(s.Status) && !s.Cancel:
			s.awaitAnswer(ctx, nil)
		case s.Status == Waiting && !s.Cancel:
			// A cancellation ends the wait too, and is seen above.
			s.awaitAnswer(ctx, workflow.NewTimer(ctx, s.Wait))
			s.Wait = 0
		case workflow.GetInfo(ctx).GetContinueAsNewSuggested():
			return s, workflow.NewContinueAsNewError(detached, workflowName, s)
		case s.Cancel:
			s.advance(detached, detached)
		default:
			s.advance(ctx, detached)
		}
	}
}

// publish has a worker note the finished run's last digest in the store.
func (s *workflowState) publish(ctx workflow.Context) error {
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout:    callTimeout / 2,
		ScheduleToCloseTimeout: maxActivity,
		RetryPolicy:            &temporal.RetryPolicy{MaximumInterval: time.Minute},
	})
	return workflow.ExecuteLocalActivity(ctx, publishName, s.Digest).Get(ctx, nil)
}

// awaitAnswer returns once the run is to go on, at the latest when the timer fires, if there is one.
func (s *workflowState) awaitAnswer(ctx workflow.Context, timer workflow.Future) {
	selector := workflow.NewSelector(ctx)
	woken := false
	selector.AddReceive(workflow.GetSignalChannel(ctx, answerSignal), func(c workflow.ReceiveChannel, _ bool) {
		var a answer
		if c.ReceiveAsync(&a) && a.Digest == s.Digest && a.ID != s.Answered {
			s.Answer, s.Answered, woken = &a, a.ID, true
		}
	})
	selector.AddReceive(ctx.Done(), func(workflow.ReceiveChannel, bool) { woken = true })
	if timer != nil {
		selector.AddFuture(timer, func(workflow.Future) { woken = true })
	}
	for !woken {
		selector.Select(ctx)
	}
	s.Status, s.Problem, s.Losses = journal.Running, "", 0
	if !s.Begun {
		s.Status = Queued
	}
}

// advance runs one activity.
func (s *workflowState) advance(ctx, detached workflow.Context) {
	options := workflow.ActivityOptions{
		TaskQueue:           stepsQueue(workflow.GetInfo(ctx).TaskQueueName),
		StartToCloseTimeout: maxActivity,
		HeartbeatTimeout:    s.Heartbeat,
		WaitForCancellation: true,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 30 * time.Second},
	}
	assigned := s.Queue != ""
	if assigned {
		// If that worker is gone, any other takes the run up.
		options.TaskQueue = s.Queue
		options.ScheduleToStartTimeout = s.Heartbeat
		options.RetryPolicy = &temporal.RetryPolicy{MaximumAttempts: 1}
	}
	t := task{Digest: s.Digest, Answer: s.Answer, Cancel: s.Cancel}
	var next report
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), advanceName, t).Get(detached, &next)
	switch {
	case err == nil:
		s.report, s.Answer, s.Begun = next, nil, true
		if next.AttemptFinished {
			s.Losses = 0
		}
	case temporal.IsCanceledError(err):
		// It never reached its worker, which is still ready.
	case ctx.Err() != nil:
		// The worker gave up over the cancellation, which the next activity carries.
		s.Queue = ""
	case !assigned:
		s.setAside(causeOf(err))
	default:
		s.Queue = ""
		s.Losses++
		if s.Losses >= maxLosses {
			const why = "it lost its worker %d times with no attempt finished; the last time: %s"
			s.setAside(fmt.Sprintf(why, s.Losses, causeOf(err)))
		}
	}
}

// setAside leaves a run that no worker can go on with to a person. One that they have cancelled just ends.
func (s *workflowState) setAside(why string) {
	s.Status, s.Problem = journal.Interrupted, why
	if s.Cancel {
		s.Status, s.Problem = journal.Stopped, "it was cancelled, and its `finally` steps could not run: "+why
	} else if s.Answer != nil && s.Answer.Resume.Answer != nil {
		s.Problem += "\nthe last answer was not recorded, so the run will ask again"
	}
	s.Answer = nil
}

func causeOf(err error) string {
	if temporal.IsTimeoutError(err) {
		return "the worker stopped answering"
	}
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return failure.Message()
	}
	return err.Error()
}
