package spec_test

import (
	"testing"
	"time"

	"github.com/vernier-loops/vernier/loop/spec"
)

func TestFaultsOfTheKeysThatSteerALoop(t *testing.T) {
	inRepeat := func(steps string) string { return "- {id: r, repeat: {max: 2}, steps: [" + steps + "]}" }
	refusedSteps(t, [][2]string{
		{"- {id: a, prompt: '${{ previous.‸test.text }}'}", "only inside a `repeat`"},
		{inRepeat("{id: a, prompt: '${{ previous.‸test.text }}'}"), "read it as steps.test"},
		{inRepeat("{id: a, prompt: '${{ previous.a.‸txt }}'}"), `did you mean "text"?`},
		{inRepeat("{id: a-b, prompt: '${{ previous.‸a-b.text }}'}"), `previous["a-b"]`},
		{
			inRepeat("{id: a, if: previous.‸x.ok, run: x}, {id: e, each: {in: [1]}, steps: [{id: x, run: x}]}"),
			"previous.e.items",
		},
		{inRepeat("{id: a, prompt: '${{ map(steps.r.passes, .a.‸txt) }}'}"), `did you mean "text"?`},
		{inRepeat("{id: a, prompt: '${{ steps.‸b.changedInPass }}'}, {id: b, run: x}"), "runs later in the pass"},
		// Reading an `each` early must not cost its item the type.
		{
			inRepeat("{id: a, prompt: '${{ steps.r.changed }}'}, {id: e, each: {in: input.files}, steps: [{id: x, run: x}]}") +
				"\nreturns: ${{ steps.e.items[0].item.‸name }}",
			"is a string",
		},
		{"- {id: r, repeat: {max: 2, stall: ‸3}, steps: [{id: a, run: x}]}", "never reached"},
		{"- {id: a, run: x, if: run.‸status == 'done'}", "only in `finally`"},
		{"finally: [{id: a, run: x, if: run.status == ‸'error'}]", "done, failed, stopped"},
		{"finally: [{id: a, end: ‸done}]", "from `finally`"},
		{"- {id: a, end: done}\n- ‸{id: b, run: x}", "can never run"},
		{"- {id: e, each: {in: [1]}, onConflict: ‸retry, steps: [{id: a, run: x}]}", "`worktree: true`"},
		{"- {id: a, ask: x, ‸budget: {usd: 1}}", "a used loop or a block"},
		{"defaults: {‸idel: 1m}", `did you mean "idle"?`},
		// No step here is an agent, so none takes it.
		{"defaults: {maxWait: ‸soon}", "length of time"},
	})
}

func TestDefaultsGoToTheStepsThatCanTakeThem(t *testing.T) {
	l := must(spec.Build(spec.Definition{
		ID:       "a",
		Defaults: &spec.StepDefinition{Idle: time.Minute, Shell: true, Budget: spec.Budget{USD: 1}},
		Steps: []spec.StepDefinition{{
			ID: "r", Repeat: &spec.RepeatDefinition{Max: 2, Every: time.Second},
			Steps: []spec.StepDefinition{{ID: "a", Prompt: "x"}, {ID: "b", Run: "x", Idle: time.Hour}},
		}},
	}))
	block, agent, command := l.Steps[0], l.Steps[0].Steps[0], l.Steps[0].Steps[1]
	equal(t, []any{block.Every, block.Budget.USD}, []any{time.Second, 0.0})
	equal(t, []any{agent.Idle, agent.Shell, agent.Budget.USD}, []any{time.Minute, true, 1.0})
	equal(t, []any{command.Idle, command.Shell}, []any{time.Hour, false})

	for _, no := range []string{"false", "False"} {
		l = parse(t, "defaults: {shell: true, writes: [a]}\nsteps: [{id: a, prompt: x, reads: "+no+"}]")
		equal(t, []any{l.Steps[0].Shell, len(l.Steps[0].Writes)}, []any{false, 0})
	}
}
