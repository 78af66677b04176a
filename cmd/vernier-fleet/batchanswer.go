package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// sendToBatch sends the answer to each run of the batch that it is meant for.
func (o *answerOptions) sendToBatch(
	ctx context.Context, s *invocation, pool *fleet.Pool, prepare func(*fleet.Run) error,
) error {
	if o.edit {
		return errors.New("--edit opens one run's file, so it takes a RUN and no --batch")
	}
	if err := o.batchBudget.read(); err != nil {
		return err
	}
	c, err := s.Config()
	if err != nil {
		return err
	}
	b, all, err := findBatch(ctx, pool, o.batch.name)
	if err != nil {
		return err
	}
	approves := o.batch.cmd.Name() == "approve"
	if approves && o.Step == "" {
		return fmt.Errorf("approve --batch needs --step, to name the question that it answers\n%s", waitingIn(all))
	}
	// The runs have one loop, so any that waits can say what the step's answer is like.
	if i := slices.IndexFunc(all, o.isAsked); i >= 0 {
		err = prepare(all[i])
	} else if approves {
		return fmt.Errorf("no run of batch %s waits at a question %q\n%s", b.Name, o.Step, waitingIn(all))
	} else {
		err = prepare(&fleet.Run{})
	}
	if err != nil {
		return err
	}
	o.sign()
	runs, err := o.choose(ctx, s, b, all)
	if err != nil {
		return err
	}
	sent, failure, err := o.sendToEach(ctx, s, pool, c.Project, runs)
	if err != nil {
		return err
	}
	verb := map[string]string{"approve": "Approved", "reject": "Rejected", "resume": "Resumed"}[o.batch.cmd.Name()]
	s.say("%s %s.", verb, view.Count(sent, "run"))
	return cmp.Or(failure, s.showBatch(ctx, pool, b, o.wait, nil))
}

// choose sets the batch's new budget, if it has one, and returns the runs that are to go on.
func (o *answerOptions) choose(
	ctx context.Context, s *invocation, b *fleet.Batch, all []*fleet.Run,
) ([]*fleet.Run, error) {
	runs := slices.DeleteFunc(slices.Clone(all), func(r *fleet.Run) bool { return !o.isFor(r) })
	if len(runs) == 0 && len(o.batchBudget.given) == 0 {
		return nil, fmt.Errorf("no run of batch %s waits for that\n%s", b.Name, waitingIn(all))
	}
	if o.Answer != nil && o.Answer.Verdict == journal.Approve {
		hasEscalated := func(r *fleet.Run) bool { return slices.ContainsFunc(r.OpenGates(""), isEscalation) }
		if left := count(all, hasEscalated); left > 0 {
			s.Warn("--batch approves no escalation, and leaves %s with one", view.Count(left, "run"))
		}
	}
	if err := b.SetBudget(ctx, o.batchBudget.limits); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(runs, (*fleet.Run).Held) {
		return runs, nil
	}
	reason, err := b.Over(ctx)
	if reason == "" || err != nil {
		return runs, err
	}
	const advice = "; --batch-budget raises it"
	runs = slices.DeleteFunc(runs, (*fleet.Run).Held)
	if len(runs) == 0 {
		return nil, errors.New(reason + advice)
	}
	s.Warn("some runs stay paused, as %s%s", reason, advice)
	return runs, nil
}

// sendToEach counts the runs that have taken the answer or will, and gives one failure for all the others.
func (o *answerOptions) sendToEach(
	ctx context.Context, s *invocation, pool *fleet.Pool, project *loop.Project, runs []*fleet.Run,
) (sent int, failure, err error) {
	takenUp := make([]func(*fleet.Run) bool, len(runs))
	errs := fleet.Each(ctx, runs, func(i int, r *fleet.Run) (err error) {
		takenUp[i], err = pool.Resume(ctx, r, project, o.Resume)
		return err
	})
	var now []*fleet.Run
	index := map[string]int{}
	for i, r := range runs {
		if errs[i] == nil {
			now, index[r.RunID] = append(now, new(*r)), i
		}
	}
	isTakenUp := func(r *fleet.Run) bool { return takenUp[index[r.RunID]](r) }
	if err := s.awaitAll(ctx, pool, now, isTakenUp, o.wait); err != nil {
		return 0, nil, err
	}
	for _, r := range now {
		if i := index[r.RunID]; isTakenUp(r) && runs[i].AnsweredByAnother(r) {
			errs[i] = errors.New("someone else answered or cancelled it first")
		}
	}
	good, failure := splitFailures(runs, errs)
	return len(good), failure, nil
}

func isEscalation(g loop.Gate) bool { return g.Cause != "" }

// isAsked reports whether all that the run waits for at --step is questions.
func (o *answerOptions) isAsked(r *fleet.Run) bool {
	gates := r.OpenGates(o.Step)
	return len(gates) > 0 && !slices.ContainsFunc(gates, isEscalation)
}

// isFor reports whether what the command was given can take a run on.
func (o *answerOptions) isFor(r *fleet.Run) bool {
	gates := r.OpenGates(o.Step)
	switch {
	case o.Answer != nil && o.Answer.Verdict == journal.Approve:
		return o.isAsked(r)
	case o.Answer != nil:
		return slices.ContainsFunc(gates, func(g loop.Gate) bool { return g.Takes(o.Answer.Verdict) })
	case r.Status == journal.Interrupted:
		return true
	case r.Status == fleet.Waiting:
		return o.Now || len(o.Bindings.Executors) > 0
	}
	// A parked run keeps a new budget or executor for when it goes on.
	changes := o.Budget != (loop.Budget{}) || len(o.Bindings.Executors) > 0
	return slices.ContainsFunc(gates, func(g loop.Gate) bool {
		return changes || o.Now && g.Cause == journal.CauseOutage || o.Rollback && isEscalation(g)
	})
}

func count(runs []*fleet.Run, holds func(*fleet.Run) bool) (n int) {
	for _, r := range runs {
		if holds(r) {
			n++
		}
	}
	return n
}

// waitingIn says what the runs of a batch wait for.
func waitingIn(runs []*fleet.Run) string {
	var lines []string
	for _, g := range groupRuns(runs) {
		if g.status == journal.NeedsHuman || g.status == journal.Interrupted || g.status == fleet.Waiting {
			lines = append(lines, fmt.Sprintf("%s: %s", view.Count(len(g.runs), "run"), g.cause))
		}
	}
	if len(lines) == 0 {
		return "none of its runs waits for a person"
	}
	return strings.Join(lines, "\n")
}
