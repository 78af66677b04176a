package state

import (
	"cmp"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
)

// Each case runs undisturbed, and then once with a crash after each record but those that start an attempt.
func TestKeysThatSteerALoop(t *testing.T) {
	ok, broke := passes("fine"), fails("failed")
	for name, c := range map[string]struct {
		loop string
		// fates are by attempt, or else by step id. Any other attempt passes, and says its address.
		fates    map[string]fate
		verdicts []journal.Verdict
		// trail is checked if it is set, prompts by address, and output is the run's.
		trail, output, summary, tree string
		prompts                      map[string]string
	}{
		"previous is empty at first, and then has later steps too": {
			loop: `steps: [{id: r, repeat: {max: 2}, steps: [
				{id: a, prompt: "<${{ previous.a.text }}|${{ previous.b.ok }}|${{ previous.b.output.n }}>"},
				{id: b, prompt: p, output: {n: integer}}]}]`,
			fates:   map[string]fate{"b": ok.giving(`{"n":7}`)},
			prompts: map[string]string{"r[1]/a#1": "<|false|0>", "r[2]/a#1": "<r[1]/a#1|true|7>"},
		},
		"previous means the innermost repeat that holds the step": {
			loop: `steps: [{id: o, repeat: {max: 2}, steps: [
				{id: i, repeat: {max: 2}, steps: [{id: a, prompt: "<${{ previous.a.text }}|${{ previous.b.text }}>"}]},
				{id: b, prompt: "${{ previous.a.text }}"}]}]`,
			prompts: map[string]string{
				"o[2]/i[1]/a#1": "<|o[1]/b#1>", "o[2]/i[2]/a#1": "<o[2]/i[1]/a#1|o[1]/b#1>", "o[2]/b#1": "o[1]/i[2]/a#1",
			},
		},
		"until compares a pass with the one before it": {
			loop: `{steps: [{id: r, repeat: {max: 5, until: steps.a.text == previous.a.text}, steps: [{id: a, prompt: p}]}],
				returns: "${{ len(steps.r.passes) }}"}`,
			fates: map[string]fate{"r[2]/a#1": ok, "r[3]/a#1": ok}, output: "3",
		},
		"passes keep what each changed, and changedInPass only that": {
			loop: `{steps: [{id: r, repeat: {max: 5, until: len(steps.r.changedInPass) == 0}, steps: [
				{id: a, prompt: "${{ len(steps.r.passes) }}", writes: ["*"]}]}],
				returns: "${{ map(steps.r.passes, [.a.changedInPass, .a.changed]) }}"}`,
			fates:   map[string]fate{"r[1]/a#1": ok.writing("x", "1"), "r[2]/a#1": ok.writing("y", "1")},
			prompts: map[string]string{"r[3]/a#1": "2"}, output: `[[["x"],["x"]],[["y"],["x","y"]],[[],["x","y"]]]`,
		},
		"released names keep their meaning": {
			loop: `{steps: [{id: previous, prompt: p}, {id: run, steps: [{id: passes, prompt: p}]}],
				returns: "${{ let previous = steps.previous.text; [previous, keys(steps.run), keys(run)] }}"}`,
			output: `["previous#1",["changed","diff","error","ok","skipped"],["diff","dir","id"]]`,
		},
		"what a person sends back reaches the next pass with the note": {
			loop: `steps: [{id: r, repeat: {max: 2, until: steps.q.ok}, steps: [
				{id: a, prompt: p}, {id: q, ask: "Go?", allowFailure: true}]}]`,
			fates: map[string]fate{"a": passes("the plan")}, verdicts: []journal.Verdict{journal.Reject, journal.Approve},
			prompts: map[string]string{"r[2]/a#1": "p\n\nFeedback on the previous pass:\nYour answer in that pass was:\n    the plan\n\n" +
				"A person was asked this, and sent the work back:\n    Go?\n\nTheir note:\n    a note"},
		},
		"what the loop sends back itself is not said twice": {
			loop: `steps: [{id: r, repeat: {max: 2, until: steps.q.ok, feedback: steps.q.text}, steps: [
				{id: a, prompt: "${{ previous.a.text }}"}, {id: q, ask: "Go?", allowFailure: true}]}]`,
			fates: map[string]fate{"a": passes("the plan")}, verdicts: []journal.Verdict{journal.Reject, journal.Approve},
			prompts: map[string]string{"r[2]/a#1": "the plan\n\nFeedback on the previous pass:\na note"},
		},
		"end as done skips the rest, cleans up and returns": {
			loop: `{steps: [{id: r, repeat: {max: 3}, steps: [{id: e, if: "true", end: done, reason: "pass ${{ iteration }}"},
				{id: a, prompt: p}], finally: [{id: y, prompt: "${{ run.status }}"}]}, {id: b, prompt: p}],
				finally: [{id: z, prompt: "${{ run.status }}"}], returns: "${{ [steps.r.ok, steps.a.skipped, steps.b.skipped] }}"}`,
			trail: "r[1]/e continue|r/y#1 continue|z#1 continue|done", summary: "pass 1", output: "[true,true,true]",
			prompts: map[string]string{"r/y#1": "done", "z#1": "done"},
		},
		"end as stopped is not swallowed, starts no other item, and returns": {
			loop: `{steps: [{id: all, each: {in: [1, 2, 3]}, allowFailure: true, steps: [{id: e, if: item == 2, end: stopped, reason: no}],
				finally: [{id: y, prompt: "${{ run.status }}"}]}, {id: b, prompt: p}], returns: "${{ len(steps.all.items) }}"}`,
			trail: "all[1]/e stop end|all/y#1 continue|stopped", summary: "no", output: "2",
			prompts: map[string]string{"all/y#1": "stopped"},
		},
		"a branch beside an end runs to its own end, and is merged": {
			loop: `steps: [{id: p, parallel: true, worktree: true, steps: [{id: e, end: done},
				{id: g, steps: [{id: a, prompt: p}, {id: b, prompt: p, writes: [x]}]}]}, {id: c, prompt: p}]`,
			fates: map[string]fate{"b": ok.writing("x", "1")}, tree: `{"x":"1"}`,
			trail: "p[0]/e continue|p[1]/g/a#1 continue|p[1]/g/b#1 continue|done",
		},
		"run.status tells an allowed failure from a stop": {
			loop: `{steps: [{id: g, allowFailure: true, steps: [{id: a, run: x}], finally: [{id: y, prompt: "${{ run.status }}"}]},
				{id: q, ask: "Go?"}], finally: [{id: z, prompt: "${{ run.status }}"}]}`,
			fates: map[string]fate{"a": broke}, verdicts: []journal.Verdict{journal.Reject},
			prompts: map[string]string{"g/y#1": "failed", "z#1": "stopped"},
		},
		"each item has a budget, which no step inside may fail instead": {
			loop: `{steps: [{id: all, each: {in: [1, 2]}, budget: {tokens: 10}, allowFailure: true, steps: [
				{id: a, prompt: p}, {id: b, prompt: p, allowFailure: true}, {id: c, prompt: p}]}],
				returns: "${{ map(steps.all.items, .error) }}"}`,
			fates:  map[string]fate{"all[0]/a#1": ok.costing(nil, 10)},
			trail:  "all[0]/a#1 continue|all[0]/b continue own_budget|all[1]/a#1 continue|all[1]/b#1 continue|all[1]/c#1 continue|done",
			output: `["all[0]/b cannot start: the budget of 10 tokens for all[0] is spent: 10 so far",""]`,
		},
		"a block's budget escalates, spares its finally, and is granted again": {
			loop: `steps: [{id: g, budget: {usd: 1}, steps: [{id: a, prompt: p}, {id: b, prompt: p, allowFailure: true}],
				finally: [{id: z, prompt: p}]}]`,
			fates:    map[string]fate{"a": ok.costing(new(1.5), 0), "b": ok.costing(new(1.5), 0)},
			verdicts: []journal.Verdict{journal.TryAgain},
			trail:    "g/a#1 continue|g/b escalate own_budget|needs_human|g/b retry|g/b#1 continue|g/z#1 continue|done",
		},
		"an attempt is cut by the budget that is nearest to its end": {
			loop:  `steps: [{id: g, budget: {usd: 9}, steps: [{id: a, prompt: p, budget: {usd: 1}, allowFailure: true}]}]`,
			fates: map[string]fate{"a": fails(stored.ClassBudget).costing(new(0.99), 0)}, trail: "g/a#1 continue own_budget|done",
		},
		"a cost that is unknown is no failure to allow": {
			loop:  `steps: [{id: g, budget: {usd: 1}, allowFailure: true, steps: [{id: a, prompt: p}, {id: b, prompt: p}]}]`,
			fates: map[string]fate{"a": ok.costing(nil, 0)}, trail: "g/a#1 continue|g/b escalate own_budget|needs_human",
		},
		"stall counts idle passes in a row, and anew after a retry": {
			loop:  `steps: [{id: r, repeat: {max: 9, stall: 2}, steps: [{id: a, prompt: p, writes: [x]}]}]`,
			fates: map[string]fate{"r[2]/a#1": ok.writing("x", "1")}, verdicts: []journal.Verdict{journal.TryAgain},
			trail: "r[1]/a#1 continue|r iterate|r[2]/a#1 continue|r iterate|r[3]/a#1 continue|r iterate|r[4]/a#1 continue|" +
				"r escalate stall|needs_human|r iterate|r[5]/a#1 continue|r iterate|r[6]/a#1 continue|r escalate stall|needs_human",
		},
		"a pass that was rolled back has stalled": {
			loop: `steps: [{id: r, repeat: {max: 9, stall: 1}, allowFailure: true, steps: [
				{id: a, run: p, writes: [x], allowFailure: true, onFailure: rollback}]}]`,
			fates: map[string]fate{"a": broke.writing("x", "1")}, tree: "{}",
			trail: "r[1]/a#1 continue failed|r[1]/a#1 rollback [x]|r continue stall|done",
		},
		"every pauses between passes, and not after the last": {
			loop:  `steps: [{id: r, repeat: {max: 2, every: 1m, while: [{assert: "true"}]}, allowFailure: true, steps: [{id: a, run: p}]}]`,
			trail: "r iterate|r[1]/a#1 continue|r wait 1m0s|r iterate|r[2]/a#1 continue|r continue passes|done",
		},
		"a branch that conflicts runs again in its place": {
			loop: `{steps: [{id: all, each: {in: [a, b, c], concurrency: 3}, worktree: true, onConflict: retry, steps: [
				{id: a, prompt: "${{ item }} ${{ index }}${{ hint[:0] }}", writes: ["*"]}]}], returns: "${{ map(steps.all.items, .a.text) }}"}`,
			fates: map[string]fate{
				"all[0]/a#1": passes("0").writing("x", "0"), "all[1]/a#1": passes("1").writing("x", "1"),
				"all[2]/a#1": passes("2").writing("y", "2"), "all[3]/a#1": passes("1 again").writing("x", "01"),
			},
			prompts: map[string]string{"all[3]/a#1": "b 1"}, output: `["0","1 again","2"]`, tree: `{"x":"01","y":"2"}`,
		},
		"a failed item leaves nothing, and the others keep their work": {
			loop: `{steps: [{id: all, each: {in: [1, 2, 3]}, allowFailure: true, onFailure: rollback, steps: [
				{id: a, prompt: p, writes: ["*"]}, {id: b, run: p, writes: ["*"]}]}], returns: "${{ steps.all.changed }}"}`,
			fates: map[string]fate{
				"all[0]/a#1": ok.writing("x", "0"), "all[1]/a#1": ok.writing("x", "1"),
				"all[1]/b#1": broke.writing("y", "1"), "all[2]/a#1": ok.writing("z", "2"),
			},
			tree: `{"x":"0","z":"2"}`, output: `["x","z"]`,
		},
		"a stopped run keeps what it has done": {
			loop:  `steps: [{id: g, allowFailure: true, onFailure: rollback, steps: [{id: a, prompt: p, writes: [x]}, {id: q, ask: "Go?"}]}]`,
			fates: map[string]fate{"a": ok.writing("x", "1")}, verdicts: []journal.Verdict{journal.Reject}, tree: `{"x":"1"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			for crashAt, records := 0, 1; crashAt < records; crashAt++ {
				s := simulate(t, strings.ReplaceAll(c.loop, "\t", " "), journal.Meta{})
				s.fate = func(w *Work) fate {
					for _, key := range []string{w.Address, w.StepID} {
						if f, found := c.fates[key]; found {
							return f
						}
					}
					return passes(w.Address)
				}
				s.crash = func() bool {
					return len(s.records) == crashAt && len(s.flying) == 0 && s.records[crashAt-1].Started == nil
				}
				s.drive()
				for _, verdict := range c.verdicts {
					s.answer(verdict, "a note")
				}
				records = len(s.records)
				same := func(what, got, want string) {
					if got != cmp.Or(want, got) {
						t.Fatalf("with a crash at record %d, %s is\n%s\nand not\n%s", crashAt, what, got, want)
					}
				}
				same("the trail", strings.ReplaceAll(s.trail(), "\n", "|"), c.trail)
				same("the output", string(s.state.Outcome.Output), c.output)
				same("the summary", s.state.Outcome.Summary, c.summary)
				same("the tree", s.checkpoint(Tree{}), c.tree)
				prompts := map[string]string{}
				for _, w := range s.starts {
					prompts[w.Address] = w.Prompt
				}
				for address, want := range c.prompts {
					same("the prompt of "+address, prompts[address], want)
				}
			}
		})
	}
}

func TestOnlyARepeatWhosePassesAreReadKeepsThem(t *testing.T) {
	const steps = "steps: [{id: r, repeat: {max: 3}, steps: [{id: a, prompt: p}]}]\nreturns: "
	for returns, want := range map[string]int{"${{ steps.r }}": 0, "${{ steps.r.changed }}": 0, "${{ steps.r.passes }}": 3} {
		s := simulate(t, steps+returns, journal.Meta{})
		s.drive()
		if got := len(s.state.root.frame.values["r"].passes); got != want {
			t.Errorf("%s keeps %d passes, not %d", returns, got, want)
		}
	}
}

// A provider's limit is no failure of a step, so waiting for it must not spend the step's time.
func TestAWaitForALimitSpendsNoOwnBudget(t *testing.T) {
	s := simulate(t, "steps: [{id: a, prompt: p, budget: {time: 500ms}, allowFailure: true}]", journal.Meta{})
	s.fate = func(w *Work) fate {
		if w.Attempt < 3 {
			return fails(stored.ClassOutage)
		}
		return passes("")
	}
	s.crash = func() bool {
		if last := s.records[len(s.records)-1]; last.Wait != nil {
			s.now = endOfWait(&last)
		}
		return false
	}
	s.drive()
	if !strings.HasSuffix(s.trail(), "a#3 continue\ndone") || s.state.Spent().TimeMs < 3000 {
		t.Fatalf("after %d ms:\n%s", s.state.Spent().TimeMs, s.trail())
	}
}
