package state

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// reload goes over to another loop, if Vet lets it.
func (s *simulation) reload(text string) (warnings []string, err error) {
	s.t.Helper()
	l, err := spec.Parse("test.loop.yaml", text)
	if err != nil {
		s.t.Fatalf("%v\n%s", err, text)
	}
	if warnings, err = s.refolded().Vet(context.Background(), l); err != nil {
		return nil, err
	}
	pinned := journal.Pinned{Digest: fmt.Sprint(len(s.records))}
	s.state.Loops[PinOf(pinned)] = l
	s.append(journal.Record{Type: journal.TypeReload, Reload: &journal.Reload{Pinned: pinned}})
	return warnings, nil
}

// prompts has the address and the first line of the prompt of each attempt, from the one with an index on.
func (s *simulation) prompts(from int) string {
	var all []string
	for _, w := range s.starts[from:] {
		line, _, _ := strings.Cut(w.Prompt, "\n")
		all = append(all, w.Address+" "+line)
	}
	return strings.Join(all, "; ")
}

func TestReload(t *testing.T) {
	// The run parks at the question of its first item.
	const loop = `
input: {}
steps:
  - {id: first, prompt: a, output: {a: string, b: string}}
  - {id: skipped, if: "false", prompt: a}
  - id: twice
    repeat: {max: 2}
    steps: [{id: again, prompt: a}]
  - id: all
    each: {in: [x, y]}
    steps:
      - {id: work, prompt: a}
      - {id: gate, ask: Go}
      - {id: tidy, prompt: a}
  - {id: last, prompt: a}
`
	const asBefore = "all[0]/tidy#1 a; all[1]/work#1 a; all[1]/tidy#1 a; last#1 a"
	tests := []struct{ name, old, new, refused, warning, then string }{
		{name: "a prompt", old: "work, prompt: a", new: "work, prompt: b",
			then: "all[0]/tidy#1 a; all[1]/work#1 b; all[1]/tidy#1 a; last#1 a"},
		{name: "a step to come is renamed", old: "id: tidy", new: "id: neat",
			then: "all[0]/neat#1 a; all[1]/work#1 a; all[1]/neat#1 a; last#1 a"},
		{name: "a step to come is removed", old: "      - {id: tidy, prompt: a}\n", then: "all[1]/work#1 a; last#1 a"},
		{name: "a skipped step is removed", old: `  - {id: skipped, if: "false", prompt: a}` + "\n", then: asBefore},
		{name: "a finally step", old: "input: {}", new: "finally: [{id: end, prompt: b}]", then: asBefore + "; end#1 b"},
		{name: "the list of an each stays", old: "[x, y]", new: "[x, y, z]", then: asBefore},
		{name: "an output in another order", old: "a: string, b: string", new: "b: string, a: string", then: asBefore},
		{name: "a new step early in an item", old: "      - {id: work", new: "      - {id: new, prompt: b}\n      - {id: work",
			warning: `step "new" lies before where the run is, so it first runs in the next pass or item`,
			then:    "all[0]/tidy#1 a; all[1]/new#1 b; all[1]/work#1 a; all[1]/tidy#1 a; last#1 a"},

		{name: "an id", old: "id: first", new: "id: other", refused: `step "first" has started, so it keeps its id`},
		{name: "a kind", old: "work, prompt: a", new: "work, run: a", refused: "it was agent, and is now command"},
		{name: "an output", old: "b: string", new: "b: integer", refused: "keeps its `output`"},
		{name: "a new output", old: "work, prompt: a", new: "work, prompt: a, output: {a: string}", refused: "keeps its `output`"},
		{name: "nesting", old: "[{id: again, prompt: a}]", new: "[{id: around, steps: [{id: again, prompt: a}]}]",
			refused: "it was in the `steps` of \"twice\", and is now in the `steps` of \"around\""},
		{name: "order", old: "work, prompt: a}\n      - {id: gate, ask: Go}", new: "gate, ask: Go}\n      - {id: work, prompt: a}",
			refused: `step "work" came before "gate" in this run, and would now run a second time`},
		{name: "a new step behind the run", old: "  - {id: first", new: "  - {id: new, prompt: b}\n  - {id: first",
			refused: `step "new" lies before where the run is, so it would never run`},
		{name: "a new step in a block that has ended", old: "again, prompt: a}", new: "again, prompt: a}, {id: new, prompt: b}",
			refused: "would never run"},
		{name: "a tree for each item", old: "[x, y]}", new: "[x, y]}\n    worktree: true", refused: "keeps `worktree: false`"},
		{name: "a rollback", old: "[x, y]}", new: "[x, y]}\n    onFailure: rollback", refused: "cannot gain"},
		{name: "passes that were not kept", old: "last, prompt: a", new: `last, prompt: "${{ len(steps.twice.passes) }}"`,
			refused: "has not kept its `passes`"},
		{name: "an input", old: "input: {}", new: "input: {task: string}", refused: "input no longer fits"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := simulate(t, loop, journal.Meta{})
			s.drive()
			before := len(s.starts)
			if !strings.Contains(loop, test.old) {
				t.Fatalf("the loop lacks %q", test.old)
			}
			warnings, err := s.reload(strings.Replace(loop, test.old, test.new, 1))
			if (err != nil) != (test.refused != "") || !strings.Contains(fmt.Sprint(err), test.refused) {
				t.Fatalf("got %v, want %q", err, test.refused)
			}
			if err != nil {
				return
			}
			s.approveAll()
			if got := s.prompts(before); got != test.then || strings.Join(warnings, "\n") != test.warning {
				t.Errorf("got %s, and warnings %q\nwant %s", got, warnings, test.then)
			}
		})
	}
}

func (s *simulation) approveAll() {
	for s.drive(); s.state.Outcome.Status == journal.NeedsHuman; {
		s.answer(journal.Approve, "")
	}
}

func TestReloadBringsNewValues(t *testing.T) {
	const loop = `
input: {%s}
steps:
  - id: twice
    repeat: {max: 2}
    steps: [{id: gate, if: iteration == 2, ask: Go}, {id: work, prompt: "%s"}]
`
	s := simulate(t, fmt.Sprintf(loop, "", "a"), journal.Meta{})
	s.fate = func(w *Work) fate { return passes("from " + w.Address) }
	s.drive()
	_, err := s.reload(fmt.Sprintf(loop, "tone: {type: string, default: calm}", "${{ input.tone }} ${{ previous.work.text }}"))
	if err != nil {
		t.Fatal(err)
	}
	s.approveAll()
	if got, want := s.prompts(1), "twice[2]/work#1 calm from twice[1]/work#1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRecheckStartsNoAttempt(t *testing.T) {
	const loop = `steps: [{id: work, prompt: a, attempts: %d, contract: [{assert: "%s"}]}]`
	s := simulate(t, fmt.Sprintf(loop, 1, "1 > 2"), journal.Meta{})
	s.drive()
	for _, next := range []struct {
		check string
		want  journal.Status
	}{{"1 > 3", journal.NeedsHuman}, {"1 < 2", journal.Done}} {
		if _, err := s.reload(fmt.Sprintf(loop, 5, next.check)); err != nil {
			t.Fatal(err)
		}
		s.answer(journal.Recheck, "")
		if s.state.Outcome.Status != next.want || len(s.starts) != 1 {
			t.Fatalf("with %s the run is %s after %d attempts", next.check, s.state.Outcome.Status, len(s.starts))
		}
	}
}

// checkFewer is seeded.Check for a property that plays several runs each time.
func checkFewer(t *testing.T, property func(*rapid.T)) {
	checks := flag.Lookup("rapid.checks").Value
	all := checks.String()
	n, _ := strconv.Atoi(all)
	_ = checks.Set(strconv.Itoa(max(n/3, 1)))
	defer func() { _ = checks.Set(all) }()
	seeded.Check(t, property)
}

// reworded is the loop with other prompts, and a new last step.
func reworded(text string) string {
	var loop stepDoc
	_ = json.Unmarshal([]byte(strings.ReplaceAll(text, `"prompt":"work"`, `"prompt":"new"`)), &loop)
	loop["finally"] = append(loop["finally"].([]any), stepDoc{"id": "added", "prompt": "new"})
	raw, _ := json.Marshal(loop)
	return string(raw)
}

func TestReloadAtAnyRecordChangesOnlyWhatIsToCome(t *testing.T) {
	checkFewer(t, func(t *rapid.T) {
		text, fate := (&grower{t: t}).loop(), seededFate(rapid.Int().Draw(t, "seed"), false)
		calm, rough := simulate(t, reworded(text), journal.Meta{}), simulate(t, text, journal.Meta{})
		calm.fate, rough.fate = fate, fate
		calm.approveAll()
		at := rapid.IntRange(2, len(calm.records)).Draw(t, "at")
		rough.disturb(t)
		crash, before := rough.crash, -1
		rough.crash = func() bool {
			last := rough.records[len(rough.records)-1]
			if before >= 0 || len(rough.records) < at && last.StepID != "last" {
				return crash()
			}
			before, rough.crash = len(rough.starts), func() bool { return false }
			rough.append(journal.Record{Type: journal.TypeResumed, Resumed: &journal.Resumed{}})
			if _, err := rough.reload(reworded(text)); err != nil {
				t.Fatalf("%v\n%s", err, text)
			}
			rough.crash = crash
			return true
		}
		rough.approveAll()
		if calm.ending() != rough.ending() {
			t.Fatalf("%s\nwith the new loop:\n%s\nreloaded:\n%s", text, calm.ending(), rough.ending())
		}
		if slices.ContainsFunc(rough.starts[before:], func(w *Work) bool { return strings.HasPrefix(w.Prompt, "work") }) {
			t.Fatalf("an old prompt was sent after the reload: %s", rough.prompts(before))
		}
	})
}
