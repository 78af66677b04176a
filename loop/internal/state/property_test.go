package state

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/journal"
)

func TestMain(m *testing.M) {
	// The command line can still choose others.
	_ = flag.Set("rapid.checks", "300")
	os.Exit(m.Run())
}

// grower draws a nested loop.
type grower struct {
	t   *rapid.T
	ids int
	// anyOrder allows the keys whose outcome depends on which branch finishes first.
	anyOrder bool
	// concurrent counts the blocks around that run branches at once, shared says that those share the
	// step's tree, and cleanup that the step is in `finally`.
	concurrent      int
	shared, cleanup bool
}

type stepDoc = map[string]any

func (g *grower) chance(label string, percent int) bool {
	return rapid.IntRange(0, 99).Draw(g.t, label) >= 100-percent
}

// steps draws a list. shared says that steps of other items may write the same files.
func (g *grower) steps(depth int, inEach, concurrent bool) (steps []stepDoc) {
	for range rapid.IntRange(1, 3).Draw(g.t, "steps") {
		step := g.step(depth, inEach)
		if len(steps) > 0 && !concurrent && g.chance("if", 20) {
			step["if"] = fmt.Sprintf("steps.%s.ok", steps[len(steps)-1]["id"])
		}
		steps = append(steps, step)
	}
	return steps
}

func (g *grower) step(depth int, inEach bool) stepDoc {
	g.ids++
	id := fmt.Sprint("s", g.ids)
	step := stepDoc{"id": id, "allowFailure": g.chance("allowFailure", 35)}
	kind := rapid.IntRange(0, min(depth, 1)*5+1).Draw(g.t, "kind")
	if !g.cleanup && (g.anyOrder || g.concurrent == 0) && g.chance("end", 4) {
		status := "done"
		if g.anyOrder && g.chance("stopped", 50) {
			status = "stopped"
		}
		return stepDoc{"id": id, "if": "true", "end": status}
	}
	if kind != 2 && (kind < 2 || g.anyOrder) && g.chance("budget", 20) {
		step["budget"] = stepDoc{"tokens": 15}
	}
	if kind != 2 && kind < 5 && !g.shared && g.chance("onFailure", 30) {
		step["onFailure"] = "rollback"
	}
	switch kind {
	case 0, 1:
		step["prompt"], step["attempts"] = "work", rapid.IntRange(1, 3).Draw(g.t, "attempts")
		if g.chance("writes", 60) {
			step["writes"] = []string{id + "/**"}
			if inEach {
				step["writes"] = []string{id + "/${{ item }}/**"}
			}
		}
		if g.chance("contract", 50) {
			step["contract"] = []stepDoc{{"run": "true"}, {"assert": fmt.Sprintf(`steps.%s.text != "poor"`, id)}}
		}
		return step
	case 2:
		step["ask"] = "Go on?"
		return step
	case 3:
		step["steps"] = g.steps(depth-1, inEach, false)
	case 4:
		inside := g.steps(depth-1, inEach, false)
		repeat := stepDoc{
			"max":   rapid.IntRange(1, 3).Draw(g.t, "max"),
			"until": fmt.Sprintf("steps.%s.ok && iteration > 1", inside[0]["id"]),
		}
		if g.chance("while", 40) {
			repeat["while"] = []stepDoc{{"run": "true"}, {"assert": "iteration < 3"}}
		}
		if g.chance("stall", 30) {
			repeat["stall"] = 1
		}
		if g.chance("every", 30) {
			repeat["every"] = "1m"
		}
		if first := inside[0]; first["prompt"] != nil {
			first["env"] = stepDoc{"SEEN": fmt.Sprintf("${{ previous.%s.text }} ${{ map(steps.%s.passes, .%s.changedInPass) }}",
				inside[0]["id"], id, inside[len(inside)-1]["id"])}
		}
		step["repeat"], step["steps"] = repeat, inside
	case 5:
		step["parallel"] = true
		g.branches(step, depth, inEach, true)
	case 6:
		in := []string{`["a", "b", "c"]`, `["a", "a"]`, `["a"]`}[rapid.IntRange(0, 2).Draw(g.t, "in")]
		if inEach {
			in = `[item + "x", item + "y"]`
		}
		concurrency := rapid.IntRange(1, 3).Draw(g.t, "concurrency")
		step["each"] = stepDoc{"in": in, "concurrency": concurrency}
		g.branches(step, depth, true, concurrency > 1)
	}
	if g.chance("finally", 25) {
		g.cleanup = true
		step["finally"] = []stepDoc{g.step(0, inEach)}
		g.cleanup = false
	}
	return step
}

// branches draws the rest of an `each` or a `parallel`.
func (g *grower) branches(block stepDoc, depth int, inEach, atOnce bool) {
	concurrent, shared := g.concurrent, g.shared
	worktree := g.chance("worktree", 30)
	g.shared = !worktree && (shared || atOnce)
	if atOnce {
		g.concurrent++
	}
	if worktree && g.chance("onConflict", 60) {
		block["onConflict"] = "retry"
	}
	if !g.shared && !shared && g.chance("onFailure", 30) {
		block["onFailure"] = "rollback"
	}
	block["worktree"], block["steps"] = worktree, g.steps(depth-1, inEach, block["parallel"] != nil)
	g.concurrent, g.shared = concurrent, shared
}

func drawLoop(t *rapid.T) string { return (&grower{t: t, anyOrder: true}).loop() }

func (g *grower) loop() string {
	raw, _ := json.Marshal(
		stepDoc{"steps": g.steps(3, false, false), "finally": []stepDoc{{"id": "last", "prompt": "tidy"}}},
	)
	return string(raw)
}

// seededFate depends only on the step and the counted attempt, as a resumed run's would.
func seededFate(seed int, stray bool) func(*Work) fate {
	return func(w *Work) fate {
		luck := hashOf(seed, stepOf(w.Address), w.Try)
		f := []fate{fails("failed"), passes("poor"), passes("good"), passes("good"), passes("good")}[luck%5]
		f.writes, f.result.Usage.OutputTokens = map[string]string{}, 10
		for _, glob := range w.Writes {
			f.writes[strings.TrimSuffix(glob, "**")+"file"] = fmt.Sprint(stepOf(w.Address), " try ", w.Try, w.Env)
		}
		if stray && luck%7 == 0 {
			f.writes["stray"] = w.Address
		}
		return f
	}
}

// ending is all that two runs of one loop must agree on.
func (s *simulation) ending() string {
	finished := map[string]string{}
	for _, r := range s.records {
		switch step := stepOf(r.Address); {
		case r.Result != nil && r.Result.Status != journal.AttemptInterrupted:
			finished[step] += r.Result.Status + " " + r.Result.Text + ";"
		case r.Ended != nil:
			finished[step] += fmt.Sprint(r.Ended.OK)
		case r.Skipped != nil:
			finished[step] += "skipped"
		}
	}
	var lines []string
	for _, step := range slices.Sorted(maps.Keys(finished)) {
		lines = append(lines, step+": "+finished[step])
	}
	return fmt.Sprintf("%s\n%s\n%s", s.state.Outcome.Status, s.checkpoint(Tree{}), strings.Join(lines, "\n"))
}

func (s *simulation) disturb(t *rapid.T) {
	crashes := 0
	s.pick = func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "finishes") }
	s.crash = func() bool {
		if crashes < 12 && rapid.IntRange(0, 9).Draw(t, "crash") == 7 {
			crashes++
			return true
		}
		return false
	}
}

func TestCrashesAndOrderChangeNoResult(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text, fate := (&grower{t: t}).loop(), seededFate(rapid.Int().Draw(t, "seed"), false)
		calm, rough := simulate(t, text, journal.Meta{}), simulate(t, text, journal.Meta{})
		rough.disturb(t)
		for _, s := range []*simulation{calm, rough} {
			s.fate = fate
			for s.drive(); s.state.Outcome.Status == journal.NeedsHuman; {
				if g := s.state.Gates()[0]; g.Cause == journal.CauseScope {
					t.Fatalf("a change in scope was taken for a stray: %s\n%s", g.Summary, text)
				}
				s.answer(journal.Approve, "")
			}
		}
		if calm.state.Outcome.Status != journal.Done || calm.ending() != rough.ending() {
			t.Fatalf("%s\nundisturbed:\n%s\ndisturbed:\n%s", text, calm.ending(), rough.ending())
		}
	})
}

func TestStoppedRunsEndAndCleanUp(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := simulate(t, drawLoop(t), journal.Meta{NoPark: rapid.Bool().Draw(t, "noPark")})
		s.fate = seededFate(rapid.Int().Draw(t, "seed"), true)
		s.disturb(t)
		cancelAt, crash := rapid.IntRange(2, 120).Draw(t, "cancelAt"), s.crash
		s.crash = func() bool {
			if len(s.records) == cancelAt && s.state.Outcome == nil {
				s.append(*Stop("cancelled"))
				return true
			}
			return crash()
		}
		for s.drive(); s.state.Outcome.Status == journal.NeedsHuman; {
			s.answer(rapid.SampledFrom(s.state.Gates()[0].Verdicts).Draw(t, "verdict"), "")
		}
		stopped, tidied := false, false
		for _, r := range s.records {
			stopped = stopped || r.Decision != nil && r.Decision.Kind == journal.Stop
			tidied = tidied || r.StepID == "last"
		}
		if !tidied || stopped != (s.state.Outcome.Status == journal.Stopped) {
			t.Fatalf("finally ran: %v; status %s\n%s", tidied, s.state.Outcome.Status, s.trail())
		}
	})
}

func TestStrayWriteNeedsAPerson(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := simulate(t, drawLoop(t), journal.Meta{})
		s.fate = seededFate(rapid.Int().Draw(t, "seed"), true)
		s.disturb(t)
		s.drive()
		for tries := 0; s.state.Outcome.Status == journal.NeedsHuman && tries < 40; tries++ {
			verdict := journal.Approve
			if g := s.state.Gates()[0]; len(g.Paths) > 0 || !slices.Contains(g.Verdicts, verdict) {
				verdict = journal.TryAgain
			}
			s.answer(verdict, "")
		}
		if s.state.Outcome.Status == journal.Done && s.trees[""]["stray"] != "" {
			t.Fatalf("done, with a write by %s that nobody approved\n%s", s.trees[""]["stray"], s.trail())
		}
	})
}
