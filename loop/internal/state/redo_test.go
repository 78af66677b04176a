package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/redo"
)

// redone starts a run that goes on from s, in its tree.
func (s *simulation) redone(text string) (*simulation, *journal.Redo) {
	next := simulate(s.t, text, journal.Meta{Format: journal.Format})
	next.trees[""] = maps.Clone(s.trees[""])
	kept, again := redo.Plan(s.records)
	for _, r := range kept {
		if r.Resumed == nil {
			r.Reused = true
			next.append(r)
		}
	}
	again.Checkpoint = next.checkpoint(Tree{})
	next.append(journal.Record{Type: journal.TypeRedo, Redo: again})
	return next, again
}

func failingAt(addresses ...string) func(*Work) fate {
	return func(w *Work) fate {
		if slices.Contains(addresses, stepOf(w.Address)) {
			return fails("failed")
		}
		return passes("")
	}
}

func TestRedo(t *testing.T) {
	const work = "prompt: a, attempts: 1"
	tests := []struct {
		name, steps  string
		failing      []string
		again, later string
	}{
		{
			"items start over, and the steps after them follow",
			`{id: plan, WORK}, {id: all, each: {in: [a, b, c, d]}, allowFailure: true, steps: [{id: fix, WORK}, {id: test, WORK}]}, {id: sum, WORK}`,
			[]string{"all[1]/test", "all[3]/fix"},
			"all[1]/fix all[1]/test all[3]/fix all[3]/test sum", "[sum]",
		},
		{
			"a stop leaves items that never began",
			`{id: all, each: {in: [a, b, c]}, steps: [{id: fix, WORK}], finally: [{id: tidy, WORK}]}`,
			[]string{"all[1]/fix"},
			"all[1]/fix all[2]/fix all/tidy", "[tidy]",
		},
		{
			"items inside an item",
			`{id: all, each: {in: [a, b]}, steps: [{id: plan, WORK}, {id: inner, each: {in: [x, y]}, steps: [{id: fix, allowFailure: true, WORK}]}, {id: sum, WORK}]}`,
			[]string{"all[0]/inner[1]/fix"},
			"all[0]/inner[1]/fix all[0]/sum", "[sum]",
		},
		{
			"a branch",
			`{id: both, parallel: true, allowFailure: true, steps: [{id: a, WORK}, {id: b, WORK}]}`,
			[]string{"both[0]/a"},
			"both[0]/a", "[]",
		},
		{
			"a failure that a later pass followed is none",
			`{id: r, repeat: {max: 2, until: steps.a.ok}, steps: [{id: a, allowFailure: true, WORK}]}, {id: b, allowFailure: true, WORK}`,
			[]string{"r[1]/a", "b"},
			"b", "[]",
		},
		{
			"a repeat that has had its passes starts over",
			`{id: r, repeat: {max: 2, until: steps.a.ok}, allowFailure: true, steps: [{id: a, allowFailure: true, WORK}]}`,
			[]string{"r[1]/a", "r[2]/a"},
			"r[1]/a", "[]",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			text := "steps: [" + strings.ReplaceAll(test.steps, "WORK", work) + "]"
			s := simulate(t, text, journal.Meta{Format: journal.Format, NoPark: true})
			s.fate = failingAt(test.failing...)
			s.drive()
			next, again := s.redone(text)
			next.pick = func(running int) int {
				if running > 1 {
					t.Errorf("%d attempts ran at once", running)
				}
				return 0
			}
			next.drive()
			var ran []string
			for _, w := range next.starts {
				ran = append(ran, stepOf(w.Address))
			}
			if got := strings.Join(ran, " "); got != test.again || fmt.Sprint(again.Later) != test.later {
				t.Errorf("ran %s, and listed %v\nwant %s, and %s", got, again.Later, test.again, test.later)
			}
			if next.state.Outcome.Status != journal.Done {
				t.Errorf("it is %s", next.state.Outcome.Status)
			}
		})
	}
}

// However a run ends, others can go on from it, one after another. Once nothing fails, nothing is left to redo.
func TestRedoGoesOnFromAnyEnd(t *testing.T) {
	checkFewer(t, func(t *rapid.T) {
		text := drawLoop(t)
		s := simulate(t, text, journal.Meta{Format: journal.Format})
		seed := rapid.Int().Draw(t, "seed")
		for generation := range 2 {
			s.fate = seededFate(seed+generation, false)
			s.pick = func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "finishes") }
			cancelAt := len(s.records) + rapid.IntRange(1, 150).Draw(t, "cancelAt")
			s.crash = func() bool {
				cancels := len(s.records) == cancelAt && s.state.Outcome == nil
				if cancels {
					s.append(*Stop("cancelled"))
				}
				return cancels
			}
			for s.drive(); s.state.Outcome.Status == journal.NeedsHuman; {
				g := s.state.Gates()[0]
				if g.Recheck {
					g.Verdicts = append(g.Verdicts, journal.Recheck)
				}
				s.answer(rapid.SampledFrom(g.Verdicts).Draw(t, "verdict"), "")
			}
			s, _ = s.redone(text)
		}
		s.approveAll()
		results := map[string]bool{}
		for _, r := range s.records {
			if r.Result != nil && results[r.Address] {
				t.Fatalf("%s has two results\n%s", r.Address, text)
			}
			results[r.Address] = results[r.Address] || r.Result != nil
		}
		mayFail := strings.Contains(text, `"stopped"`) || strings.Contains(text, `"repeat"`)
		if _, again := redo.Plan(s.records); len(again.Failed) > 0 && !mayFail {
			t.Fatalf("%v is still to redo\n%s\n%s", again.Failed, text, s.trail())
		}
	})
}
