// Package app starts, resumes, answers and cancels runs, once for the terminal, the page and the pool.
// It prints nothing: what a person should hear goes to a function that the caller gives.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Start makes the run of a plan, unless ctx has ended. The caller drives or closes it.
func Start(ctx context.Context, plan *loop.Plan) (*loop.Run, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return plan.Start()
}

// Resumed is what came of a Resume.
type Resumed struct {
	RunID string
	// Run is the run, which the caller drives or closes. It is nil if the process
	// that runs it already has taken the answer, and then Receipt is that process's.
	Run     *loop.Run
	Receipt loop.Receipt
}

// Resume takes hold of a run, with the answer in o if it has one. If another process holds the run,
// the answer, or the end of a wait, goes to that process.
// An answer without Seen is for the gates that wait as Resume is called.
func Resume(ctx context.Context, project *loop.Project, ref string, o loop.Resume) (Resumed, error) {
	if o.Answer == nil && o.Note == nil && o.Reload == nil && !o.Now && len(o.Bindings.Executors) == 0 {
		return hold(project.Resume(ref, o))
	}
	now, err := project.Inspect(ref)
	if err != nil {
		return Resumed{}, err
	}
	if err := checkNote(now, o); err != nil {
		return Resumed{}, err
	}
	if o.Answer != nil && o.Seen == 0 {
		o.Seen = lastGate(now)
	}
	for {
		resumed, err := hold(project.Resume(now.RunID, o))
		held, ok := errors.AsType[*journal.HeldError](err)
		if !ok || held.Dir == "" {
			return resumed, err
		}
		m, err := asMessage(now, o)
		if err != nil {
			return Resumed{}, fmt.Errorf("%w, and %w", held, err)
		}
		// If that process leaves before it has taken the answer, this one takes the run after all.
		if receipt, err := project.Send(ctx, now.RunID, m); !errors.Is(err, loop.ErrNoDriver) {
			return Resumed{RunID: now.RunID, Receipt: receipt}, err
		}
	}
}

// checkNote refuses a resume whose note suggests that the person takes the run for parked or interrupted, wrongly.
func checkNote(now *loop.Result, o loop.Resume) error {
	rest := o
	rest.Note = nil
	retries := o.Answer != nil && o.Answer.Verdict == journal.TryAgain && o.Answer.Note != ""
	switch {
	case o.Note != nil && now.Status == journal.NeedsHuman && reflect.ValueOf(rest).IsZero():
		return fmt.Errorf("run %s waits for a person, and a note alone passes no gate\n"+
			"give --note with --retry, or with `vernier approve`; `vernier tell %[1]s TEXT` keeps a note for later",
			now.RunID)
	case retries && now.Status == journal.Interrupted && len(now.Gates) == 0:
		return fmt.Errorf("run %s is interrupted, and has no escalated step; leave out --retry, and keep --note",
			now.RunID)
	}
	return nil
}

// lastGate returns the Seen of a person who has looked at a result.
func lastGate(result *loop.Result) int {
	// The first record raises no gate, so an answer to a run that had none goes to none.
	seen := 1
	for _, g := range result.Gates {
		seen = max(seen, g.Seq)
	}
	return seen
}

func hold(run *loop.Run, err error) (Resumed, error) {
	if err != nil {
		return Resumed{}, err
	}
	return Resumed{RunID: run.ID(), Run: run}, nil
}

// asMessage returns the message that has a live run do what o says, or why there can be none.
func asMessage(now *loop.Result, o loop.Resume) (loop.Message, error) {
	if o.Reload != nil {
		return loop.Message{}, errors.New("it cannot be reloaded while it runs\n" +
			"wait until it has parked, or interrupt it first")
	}
	if o.Note != nil {
		return loop.Message{}, fmt.Errorf("it is running; `vernier tell %s TEXT` gives it a note", now.RunID)
	}
	if o.Answer == nil {
		return asEndOfWait(now, o)
	}
	rest := o
	rest.Answer, rest.Step, rest.All, rest.Seen, rest.Rollback = nil, "", false, 0, false
	switch {
	case len(now.Gates) == 0:
		return loop.Message{}, errors.New("none of its steps waits for an answer")
	case os.Getenv("VERNIER_RUN_ID") == now.RunID:
		return loop.Message{}, errors.New("a step may not answer for a person in its own run")
	case !reflect.ValueOf(rest).IsZero():
		return loop.Message{}, errors.New("while it runs it takes only an answer\n" +
			"leave out the flags that change the run, or wait until it has parked")
	}
	// The account that answers is this process's, which may not be the one that runs the loop.
	answer := *o.Answer
	answer.By = cmp.Or(answer.By, os.Getenv("USER"))
	return loop.Message{Answer: &answer, Step: o.Step, All: o.All, Seen: o.Seen, Rollback: o.Rollback}, nil
}

func asEndOfWait(now *loop.Result, o loop.Resume) (loop.Message, error) {
	rest := o
	rest.Now, rest.Bindings.Executors = false, nil
	switch {
	case os.Getenv("VERNIER_RUN_ID") == now.RunID:
		return loop.Message{}, errors.New("a step may not change its own run")
	case !reflect.ValueOf(rest).IsZero():
		return loop.Message{}, errors.New("while it runs, only --now and --executor can end a wait\n" +
			"leave out the other flags, or interrupt the run first")
	}
	return loop.Message{Now: o.Now, Executors: o.Bindings.Executors}, nil
}
