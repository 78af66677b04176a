package loop

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/memory"
	"github.com/vernier-loops/vernier/loop/spec"
)

// maxRecalled is the most rules that one `recall` gives.
const maxRecalled = 10

// memory runs a `recall` or a `remember` step.
func (d *driver) memory(w *state.Work) performer {
	store := d.project.Memory()
	if d.state.Meta.Trial != nil && w.Step.Kind == spec.Remember {
		// What a trial learns must reach neither the user's runs nor the next trial.
		store = memory.At(runfolder.Folder(d.dir).Memory())
	}
	// A rule outlives the run and reaches other people's prompts, so it never holds a secret.
	mask := d.recorder.secrets.Mask
	var given []memory.Rule
	if d.Recall != nil && w.Step.Kind == spec.Recall {
		var rules []string
		d.observers.now(func() { rules = d.Recall(w.Address) })
		for _, rule := range rules {
			given = append(given, memory.Rule{Rule: rule})
		}
	}
	return func(context.Context) executor.Result {
		out := executor.Result{Usage: executor.Usage{CostUSD: new(float64)}}
		var err error
		if w.Step.Kind == spec.Recall {
			if d.Recall == nil {
				given, err = store.Recall(mask(w.Topic), maxRecalled)
			}
			if err == nil {
				out.Text, out.Output, err = recalled(given)
			}
		} else {
			out.Text, out.Output, err = remember(store,
				memory.Rule{Topic: mask(w.Topic), Rule: mask(w.Rule), Evidence: mask(w.Evidence), RunID: d.ID()})
		}
		switch {
		case errors.As(err, new(badRule)):
			out.Failure = &executor.Failure{Class: executor.Failed, Message: err.Error()}
		case err != nil:
			// The store is at fault and not the step, so `allowFailure` must not let it pass.
			out.Failure = &executor.Failure{Class: executor.Setup, Message: err.Error()}
		}
		return out
	}
}

func recalled(found []memory.Rule) (text string, output json.RawMessage, err error) {
	rules := []string{}
	for i, rule := range found {
		if i > 0 {
			text += "\n"
		}
		rules, text = append(rules, rule.Rule), text+"- "+rule.Rule
	}
	output, err = json.Marshal(map[string][]string{"rules": rules})
	return text, output, err
}

// badRule is the error about a rule that no store would take.
type badRule struct{ error }

func remember(store *memory.Store, rule memory.Rule) (text string, output json.RawMessage, err error) {
	rule, err = store.Remember(rule)
	if err != nil && rule.ID == "" {
		// A rule gets its id once it is known to be valid.
		err = badRule{err}
	}
	if err != nil {
		return "", nil, err
	}
	output, err = json.Marshal(map[string]string{"id": rule.ID})
	return rule.Rule, output, err
}
