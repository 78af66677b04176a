package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// Gate is a question or an escalation that waits for a person.
type Gate = state.Gate

// ErrGateGone is wrapped by the error about an answer whose gate no longer waits.
var ErrGateGone = errors.New("what it was meant for no longer waits")

// gateGone is an ErrGateGone with its own text.
type gateGone string

func (e gateGone) Error() string { return string(e) }
func (gateGone) Unwrap() error   { return ErrGateGone }

// answers returns the records of a person's answer, one for each gate that it is meant for.
func (r *Run) answers(o Resume) (records []journal.Record, err error) {
	if o.Answer == nil {
		return nil, nil
	}
	if r.parkedOnSecrets() {
		return r.answerSecrets(o)
	}
	all := r.gates()
	gates := slices.DeleteFunc(slices.Clone(all), func(g Gate) bool {
		return o.Step != "" && !g.Within(o.Step) || o.Seen != 0 && g.Seq > o.Seen
	})
	switch {
	case len(gates) > 0:
	case len(all) == 0:
		return nil, gateGone(fmt.Sprintf("run %s is not waiting for a person; `vernier resume %[1]s` goes on with it",
			r.ID()))
	case o.Step != "" && !slices.ContainsFunc(all, func(g Gate) bool { return g.Within(o.Step) }):
		return nil, gateGone(fmt.Sprintf("no step %q is waiting; these are: %s", o.Step, addresses(all)))
	default:
		return nil, gateGone(fmt.Sprintf("the run has moved on since you looked, so the answer was not recorded\n"+
			"%s waits now; `vernier show %s` says for what", addresses(all), r.ID()))
	}
	// A change out of scope holds up every branch that saw it, and a retry grants nothing that needs a second look.
	alike := !slices.ContainsFunc(gates, func(g Gate) bool {
		return g.Cause != journal.CauseScope || !slices.Equal(g.Paths, gates[0].Paths) ||
			!slices.Equal(g.Artifacts, gates[0].Artifacts)
	})
	verdict := o.Answer.Verdict
	if verdict == journal.Recheck && o.Rollback {
		return nil, errors.New("--rollback would undo the very work that --recheck is to check; leave one out")
	}
	if verdict == journal.TryAgain || verdict == journal.Recheck {
		retriable := slices.DeleteFunc(slices.Clone(gates), func(g Gate) bool { return !g.Takes(verdict) })
		if len(retriable) > 0 {
			gates, alike = retriable, true
		}
	}
	if len(gates) > 1 && !alike && !o.All {
		return nil, fmt.Errorf("%d steps are waiting: %s\nname one with --step, or answer them all with --all",
			len(gates), addresses(gates))
	}
	for _, g := range gates {
		record, err := answerRecord(cmp.Or(r.state.Interrupt, r.project.Interrupt), g, *o.Answer)
		if err != nil {
			return nil, err
		}
		records = append(records, *record)
	}
	return records, nil
}

// answerRecord returns the record of an answer to one gate, or why the gate cannot take it.
func answerRecord(ctx context.Context, g Gate, a journal.Answer) (*journal.Record, error) {
	a.By = cmp.Or(a.By, os.Getenv("USER"))
	return state.Answer(ctx, g, a)
}

func addresses(gates []Gate) string {
	list := make([]string, len(gates))
	for i, g := range gates {
		list[i] = g.Address
	}
	return some(list)
}
