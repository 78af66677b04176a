package fleet

import (
	"cmp"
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
	workflowName  = "vernier-run"
	advanceName   = "advance"
	publishName   = "publish"
	findClaimName = "find-claim"
	answerSignal  = "answer"
	memoKey       = "vernier"
)

// The statuses that only a run on a pool has.
const (
	// Queued: no worker has begun it.
	Queued journal.Status = "queued"
	// Waiting: it waits out a rate limit, or for a worker that can take it, on no worker.
	Waiting journal.Status = "waiting"
)

const (
	// maxLosses is how often a run may lose its worker with no attempt finished, before it is taken for the cause.
	maxLosses = 5
	// maxActivity only has to be longer than any step. Heartbeats tell a lost worker.
	maxActivity = 365 * 24 * time.Hour
	// reconnectTime is how long a worker with a claim may take to find the server again after an outage.
	reconnectTime = 45 * time.Second
	// A run that no worker can take is offered again after firstOffer, and then ever more slowly.
	firstOffer, slowestOffer = 5 * time.Second, 5 * time.Minute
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
	// Refused counts the times in a row that no worker could take it.
	Refused int `json:"refused,omitempty"`
	// Told is the reason that `notify` commands have had for that, since the last answer.
	Told string `json:"told,omitempty"`
	// Problem says why the pool has set the run aside.
	Problem string `json:"problem,omitempty"`
}

// task is what an activity is given.
type task struct {
	Digest string  `json:"digest"`
	Answer *answer `json:"answer,omitempty"`
	Cancel bool    `json:"cancel,omitempty"`
	// Answered is the id of the last answer that the run has had.
	Answered string `json:"answered,omitempty"`
	// Loop and Told are for a notice that no worker can take the run. A trial has no Loop, as it notifies nobody.
	Loop string `json:"loop,omitempty"`
	Told string `json:"told,omitempty"`
	// Tried is the Claim whose worker did not come for the run.
	Tried string `json:"tried,omitempty"`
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
	// Waiting says until when and why. Lacks is set if that is because no worker can take the run.
	Waiting *journal.Waiting `json:"waiting,omitempty"`
	Lacks   string           `json:"lacks,omitempty"`
	// Claim, in a report from the store, changes for as long as the worker with that Queue is at work.
	Claim string `json:"claim,omitempty"`
	// Unopened says that the activity has not opened the run, so an answer is still to be recorded.
	Unopened bool `json:"unopened,omitempty"`
	// AttemptFinished says that an attempt has finished.
	AttemptFinished bool `json:"gained,omitempty"`
}

// answer is the signal that takes a parked run on.
type answer struct {
	ID string `json:"id"`
	// Digest is the run as its sender saw it, so that it cannot answer a later question.
	Digest string      `json:"digest"`
	Resume loop.Resume `json:"resume"`
	// Wake is from a new worker. It only has a run that no worker could take offered again.
	Wake bool `json:"wake,omitempty"`
}

func parked(s journal.Status) bool { return s == journal.NeedsHuman || s == journal.Interrupted }

// runsQueue is where any worker of a pool takes up a run.
func runsQueue(pool string) string { return pool + ":runs" }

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
		switch {
		case !c.ReceiveAsync(&a) || a.Digest != s.Digest:
		case a.Wake:
			woken = s.Lacks != ""
		case a.ID != s.Answered:
			s.Answer, s.Answered, woken = a.after(s.Answer), a.ID, true
			s.Told = ""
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
	s.Waiting, s.Lacks = nil, ""
	if !s.Begun {
		s.Status = Queued
	}
}

// after returns what is to be recorded if an earlier answer still waits for a worker.
// A run in that state takes no new verdict, so the later one only adds to it.
func (a answer) after(earlier *answer) *answer {
	if earlier == nil {
		return &a
	}
	later := a.Resume
	a.Resume = earlier.Resume
	a.Resume.Now = a.Resume.Now || later.Now
	a.Resume.Note = cmp.Or(later.Note, a.Resume.Note)
	a.Resume.Budget = cmp.Or(later.Budget, a.Resume.Budget)
	if len(later.Bindings.Executors) > 0 {
		a.Resume.Bindings.Executors = later.Bindings.Executors
	}
	return &a
}

// advance runs one activity.
func (s *workflowState) advance(ctx, detached workflow.Context) {
	options := workflow.ActivityOptions{
		TaskQueue:           runsQueue(workflow.GetInfo(ctx).TaskQueueName),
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
		if s.Claim != "" {
			options.ScheduleToStartTimeout = max(s.Heartbeat, reconnectTime)
		}
		options.RetryPolicy = &temporal.RetryPolicy{MaximumAttempts: 1}
	}
	t := task{Digest: s.Digest, Answer: s.Answer, Cancel: s.Cancel, Answered: s.Answered, Tried: s.Claim}
	if s.Repository != nil {
		t.Loop, t.Told = s.Loop, s.Told
	}
	var next report
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), advanceName, t).Get(detached, &next)
	switch {
	case err == nil:
		s.take(next, workflow.Now(ctx))
	case temporal.IsCanceledError(err):
		// It never reached its worker, which is still ready.
	case ctx.Err() != nil:
		// The worker gave up over the cancellation, which the next activity carries.
		s.Queue = ""
	case !assigned:
		s.setAside(causeOf(err))
	default:
		s.loseWorker(detached, t, causeOf(err))
	}
}

// take moves the run on to a report.
func (s *workflowState) take(next report, now time.Time) {
	if !next.Unopened {
		s.Answer = nil
	}
	if next.Digest == s.Digest {
		next.Step = cmp.Or(next.Step, s.Step)
	}
	if next.AttemptFinished {
		s.Losses = 0
	}
	if next.Lacks == "" {
		s.report, s.Begun, s.Refused = next, true, 0
		return
	}
	next.Wait = min(firstOffer<<min(s.Refused, 10), slowestOffer)
	s.Told = firstLine(next.Lacks)
	next.Waiting = &journal.Waiting{Until: now.Add(next.Wait), Reason: s.Told}
	s.report = next
	s.Refused++
}

// loseWorker follows an activity that its worker did not end with a report. That worker may only have been cut off.
func (s *workflowState) loseWorker(ctx workflow.Context, t task, why string) {
	var found *report
	if workflow.GetVersion(ctx, findClaimName, workflow.DefaultVersion, 1) == 1 {
		ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{ScheduleToCloseTimeout: callTimeout})
		// After a failure, the worker that takes the run up looks again.
		_ = workflow.ExecuteLocalActivity(ctx, findClaimName, t).Get(ctx, &found)
	}
	s.Queue = ""
	if found != nil {
		s.take(*found, workflow.Now(ctx))
	}
	if s.Queue != "" || s.Status != journal.Running {
		return
	}
	s.Losses++
	if s.Losses >= maxLosses {
		const text = "it lost its worker %d times with no attempt finished; the last time: %s"
		s.setAside(fmt.Sprintf(text, s.Losses, why))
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
