package state

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/journal"
)

func (f fate) writing(path, text string) fate {
	f.writes = map[string]string{path: text}
	return f
}

func (f fate) costing(usd *float64, tokens int) fate {
	f.result.Usage = journal.Usage{CostUSD: usd, OutputTokens: tokens}
	return f
}

func (f fate) loading(evidence string, damage ...string) fate {
	f.result.Skills = []journal.SkillLoad{{Name: "style", Evidence: evidence, Damage: damage}}
	return f
}

func (f fate) giving(output string) fate {
	f.result.Output = json.RawMessage(output)
	return f
}

func TestPolicy(t *testing.T) {
	ok, interrupted := passes("fine"), fate{result: journal.Result{Status: journal.AttemptInterrupted}}
	styled := journal.Meta{
		Pinned: journal.Pinned{Bindings: map[string]journal.Binding{"a": {Skills: []journal.Skill{{Name: "style"}}}}},
	}
	const one = "steps: [{id: a, prompt: p, writes: [src]}]"
	const two = "steps: [{id: a, prompt: p, attempts: 9}, {id: b, prompt: p}]\nfinally: [{id: z, prompt: p}]"
	const repeat = `steps: [{id: r, repeat: {until: steps.j.output.passed, max: 2, feedback: steps.j.text}, steps: [{id: a, prompt: p}, {id: j, prompt: q, output: {passed: boolean}}]}]`
	no, yes := passes("too long").giving(`{"passed":false}`), ok.giving(`{"passed":true}`)

	for name, c := range map[string]struct {
		loop     string
		meta     journal.Meta
		fates    []fate
		verdicts []journal.Verdict
		trail    string
		// prompts maps the number of a start to a part of its prompt, or to "=" and all of it.
		prompts map[int]string
	}{
		"a failure retries with its cause, then escalates": {
			loop: one, fates: []fate{fails("failed"), fails("timeout")},
			trail: "a#1 retry failed|a#2 escalate failed|needs_human", prompts: map[int]string{0: "=p", 1: "failed:\n    it broke"},
		},
		"a retry grants one attempt, with the note": {
			loop: one, fates: []fate{fails("failed"), fails("failed"), fails("failed")}, verdicts: []journal.Verdict{journal.TryAgain},
			trail: "a#1 retry failed|a#2 escalate failed|needs_human|a#2 retry|a#3 escalate failed|needs_human", prompts: map[int]string{2: "says:\nmind the gap"},
		},
		"a failed check reaches the hint": {
			loop: `steps: [{id: a, prompt: p, contract: [{assert: 'steps.a.text == "fine"', label: tone}]}]`, fates: []fate{passes("rude"), ok},
			trail: "a#1 retry failed|a#2 continue|done", prompts: map[int]string{1: "- tone\n    steps.a.text is \"rude\""},
		},
		"a bad login escalates at once, whatever is allowed": {
			loop: "steps: [{id: a, prompt: p, allowFailure: true}]", fates: []fate{fails("login")}, trail: "a#1 escalate setup|needs_human",
		},
		"an outage waits, uses no attempt, and ends at the timeout": {
			loop: "steps: [{id: a, prompt: p, attempts: 1, timeout: 4s}]", fates: []fate{fails("rate_limit"), fails("outage"), fails("outage"), fails("outage")},
			trail: "a#1 retry outage|a#1 wait 1s|a#2 retry outage|a#2 wait 2s|a#3 retry outage|a#3 wait 1s|a#4 escalate outage|needs_human",
		},
		"scope comes before a bad login": {
			loop: one, fates: []fate{fails("login").writing("x", "1")}, trail: "a#1 escalate scope|needs_human",
		},
		"a stray write stays open across a clean retry, until it is undone": {
			loop: one, fates: []fate{ok.writing("x", "1"), ok, ok.writing("x", "")}, verdicts: []journal.Verdict{journal.TryAgain, journal.TryAgain},
			trail: "a#1 escalate scope|needs_human|a#1 retry|a#2 escalate scope|needs_human|a#2 retry|a#3 continue|done", prompts: map[int]string{1: "Put them back as they were: x"},
		},
		"approving the stray write of an interrupted attempt still runs the step": {
			loop: one, fates: []fate{interrupted.writing("x", "1"), ok}, verdicts: []journal.Verdict{journal.Approve},
			trail: "a#1 escalate scope|needs_human|a#1 retry interrupted|a#2 continue|done",
		},
		"revert undoes only the stray write, and fails the attempt": {
			loop: "steps: [{id: a, prompt: p, writes: [src], outOfScope: revert}]", fates: []fate{ok.writing("x", "1"), ok},
			trail: "a#1 rollback [x]|a#1 retry failed|a#2 continue|done", prompts: map[int]string{1: "changes to x were undone"},
		},
		"an interruption uses no attempt, and names what had changed": {
			loop: "steps: [{id: a, prompt: p, attempts: 1, writes: [src]}]", fates: []fate{interrupted.writing("src/a.go", "1"), ok},
			trail: "a#1 retry interrupted|a#2 continue|done", prompts: map[int]string{1: "half done: src/a.go"},
		},
		"in a worktree it is rolled back": {
			loop: one, meta: journal.Meta{Worktree: &journal.Worktree{}}, fates: []fate{interrupted.writing("src/a.go", "1"), ok},
			trail: "a#1 rollback [src/a.go]|a#1 retry interrupted|a#2 continue|done", prompts: map[int]string{1: "start afresh"},
		},
		"rerun: ask escalates an interruption": {
			loop: "steps: [{id: a, prompt: p, rerun: ask}]", fates: []fate{interrupted}, trail: "a#1 escalate interrupted|needs_human",
		},
		"an unloaded skill is embedded, for free": {
			loop: "steps: [{id: a, prompt: p, attempts: 1}]", meta: styled, fates: []fate{ok.loading("none"), ok.loading("embedded")},
			trail: "a#1 retry unloaded|a#2 continue|done",
		},
		"a trial scores an unloaded skill by the contract": {
			loop: one, meta: journal.Meta{Pinned: styled.Pinned, Trial: &journal.Trial{}}, fates: []fate{ok.loading("none")}, trail: "a#1 continue|done",
		},
		"a damaged skill fails the attempt": {
			loop: one, meta: styled, fates: []fate{ok.loading("invoked", "SKILL.md"), ok.loading("invoked")},
			trail: "a#1 retry failed|a#2 continue|done", prompts: map[int]string{1: "skills-intact"},
		},
		"feedback goes to the first agent only": {
			loop: repeat, fates: []fate{ok, no, ok, yes},
			trail:   "r[1]/a#1 continue|r[1]/j#1 continue|r iterate|r[2]/a#1 continue|r[2]/j#1 continue|r continue|done",
			prompts: map[int]string{2: "previous pass:\ntoo long", 3: "=q"},
		},
		"max escalates, and a retry grants one pass": {
			loop: repeat, fates: []fate{ok, no, ok, no, ok, yes}, verdicts: []journal.Verdict{journal.TryAgain},
			trail:   "r[1]/a#1 continue|r[1]/j#1 continue|r iterate|r[2]/a#1 continue|r[2]/j#1 continue|r escalate passes|needs_human|r iterate|r[3]/a#1 continue|r[3]/j#1 continue|r continue|done",
			prompts: map[int]string{4: "too long\n\nA person"},
		},
		"a skipped step has no stale value": {
			loop:  `steps: [{id: r, repeat: {until: iteration == 2, max: 2}, steps: [{id: a, if: iteration == 1, prompt: p}, {id: b, prompt: "[${{ steps.a.text }}] ${{ steps.a.skipped }}"}]}]`,
			fates: []fate{ok, ok, ok}, trail: "r[1]/a#1 continue|r[1]/b#1 continue|r iterate|r[2]/b#1 continue|r continue|done",
			prompts: map[int]string{1: "=[fine] false", 2: "=[] true"},
		},
		"one stubborn item does not stop the others": {
			loop:  `steps: [{id: e, each: {in: '["x", "y"]'}, allowFailure: true, steps: [{id: a, prompt: p, attempts: 1}, {id: b, prompt: p}]}, {id: c, prompt: '${{ map(steps.e.items, .ok) }} ${{ steps.e.ok }}'}]`,
			fates: []fate{fails("failed"), ok, ok, ok}, trail: "e[0]/a#1 continue failed|e[1]/a#1 continue|e[1]/b#1 continue|c#1 continue|done",
			prompts: map[int]string{3: "=[false,true] false"},
		},
		"an escalation lets running items finish and starts no more": {
			loop:  `steps: [{id: e, each: {in: '[1, 2, 3]', concurrency: 2}, steps: [{id: a, prompt: p, attempts: 1}, {id: b, prompt: p}]}]`,
			fates: []fate{fails("failed"), ok, ok}, trail: "e[0]/a#1 escalate failed|e[1]/a#1 continue|e[1]/b#1 continue|needs_human",
		},
		"a write into the scope of a branch that has finished is a stray": {
			loop:  `steps: [{id: p, parallel: true, steps: [{id: a, prompt: p, writes: [a]}, {id: b, prompt: p, writes: [b]}]}]`,
			fates: []fate{ok, ok.writing("a/x", "by b")}, trail: "p[0]/a#1 continue|p[1]/b#1 escalate scope|needs_human",
		},
		"a spent budget escalates before the next attempt": {
			loop: two, meta: journal.Meta{Budget: journal.Budget{Tokens: 10}}, fates: []fate{ok.costing(nil, 10), ok}, verdicts: []journal.Verdict{journal.Reject},
			trail: "a#1 continue|b escalate budget|needs_human|b stop rejected|z#1 continue|stopped",
		},
		"an unknown cost counts as the dearest known one": {
			loop: two, meta: journal.Meta{Budget: journal.Budget{USD: 1}}, fates: []fate{fails("failed").costing(new(0.6), 0), interrupted},
			trail: "a#1 retry failed|a#2 retry interrupted|a#2 escalate budget|needs_human",
		},
		"no-park stops, and still cleans up": {
			loop: two, meta: journal.Meta{NoPark: true}, fates: []fate{fails("login"), ok}, trail: "a#1 stop setup|z#1 continue|stopped",
		},
		"a rejection with allowFailure is a value": {
			loop:  `steps: [{id: r, repeat: {until: steps.q.ok, max: 3, feedback: steps.q.text}, steps: [{id: a, prompt: p}, {id: q, ask: "Ok?", allowFailure: true}]}]`,
			fates: []fate{ok, ok}, verdicts: []journal.Verdict{journal.Reject, journal.Approve},
			trail:   "r[1]/a#1 continue|needs_human|r[1]/q#1 continue rejected|r iterate|r[2]/a#1 continue|needs_human|r[2]/q#1 continue|r continue|done",
			prompts: map[int]string{1: "mind the gap"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := simulate(t, c.loop, c.meta)
			s.fate = func(w *Work) fate {
				for i, start := range s.starts {
					if start == w && i < len(c.fates) {
						return c.fates[i]
					}
				}
				t.Fatalf("one attempt too many: %s\n%s", w.Address, s.trail())
				return fate{}
			}
			s.drive()
			for _, verdict := range c.verdicts {
				s.answer(verdict, "mind the gap")
			}
			if got := strings.ReplaceAll(s.trail(), "\n", "|"); got != c.trail {
				t.Fatalf("got  %s\nwant %s", got, c.trail)
			}
			for i, want := range c.prompts {
				if got := s.starts[i].Prompt; "="+got != want && !strings.Contains(got, want) {
					t.Errorf("prompt %d is %q, want %q", i, got, want)
				}
			}
		})
	}
}
