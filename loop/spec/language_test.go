package spec_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/loop/spec"
)

func itemsOf(l *spec.Loop) string {
	return string(must(json.Marshal(must(l.Steps[0].In.List(spec.Env{})))))
}

func TestItemsAreAsWritten(t *testing.T) {
	for _, c := range []struct{ in, condition, want string }{
		{"[3.9, 3.10, 4]", `item == "3.10"`, `["3.9","3.10","4"]`},
		{"[1234e56, abc, 12345678901234567890, 1e999]", "true", `["1234e56","abc","12345678901234567890","1e999"]`},
		{"[1, 2.5]", "item > 1", `[1,2.5]`},
		{"[{py: 3.9, n: 1}, {py: 3.10, n: 2}]", "item.n > 1", `[{"n":1,"py":"3.9"},{"n":2,"py":"3.10"}]`},
		{"[[1.0], [2]]", "true", `[["1.0"],["2"]]`},
		{"[0.5, 1.0]", "item * 2 > 1", `[0.5,1]`},
		{"[0.5, 1.0]", "item == 1", `[0.5,1]`},
		{"[0.5, 1.0]", "item in [1, 2]", `[0.5,1]`},
	} {
		l := parse(t, "steps: [{id: e, each: {in: "+c.in+"}, steps: [{id: a, run: x, if: '"+c.condition+"'}]}]")
		equal(t, itemsOf(l), c.want)
		equal(t, itemsOf(must(l.Bundle().Load())), c.want)
	}
}

// pinnedByFirstRelease is a bundle with no language.
func pinnedByFirstRelease(text string) spec.Bundle {
	return spec.Bundle{Main: "a.loop.yaml", Files: map[string]string{"a.loop.yaml": text}}
}

func TestAPinnedLoopKeepsItsLanguageAndDefaults(t *testing.T) {
	b := pinnedByFirstRelease("steps: [{id: e, each: {in: [3.10]}, steps: [{id: a, prompt: x}, {id: c, run: x}]}]")
	settings := func() []any {
		each := must(b.Load()).Steps[0]
		a, c := each.Steps[0], each.Steps[1]
		return []any{each.Concurrency, a.Attempts, c.Attempts, a.Timeout, a.Role, a.Revert, a.RerunAsk}
	}
	equal(t, itemsOf(must(b.Load())), "[3.1]")
	equal(t, settings(), []any{1, 2, 1, 30 * time.Minute, "agent", false, false})

	b.Language = language.Rules{Version: 2, Defaults: language.Defaults{
		Concurrency: 3, AgentAttempts: 4, CommandAttempts: 5, TimeoutMs: 6,
		Executor: "other", OutOfScope: "revert", Rerun: "ask",
	}}
	equal(t, settings(), []any{3, 4, 5, 6 * time.Millisecond, "other", true, true})

	b.Language.Version = language.Latest + 1
	if _, err := b.Load(); err == nil || !strings.Contains(err.Error(), "upgrade vernier") {
		t.Errorf("a later language: %v", err)
	}
}

// Each of these stands for a check that is added after a run has pinned its loop.
func TestAGuardAgainstMistakesDoesNotBlockAPinnedLoop(t *testing.T) {
	for _, step := range []string{
		"{id: p, parallel: true, steps: [{id: a, run: x, writes: [f]}, {id: b, run: x, writes: [f]}]}",
		"{id: a, run: x, writes: ['a, b']}",
		"{id: a, run: x, env: {VERNIER_STEP: x}}",
		"{id: a, run: x, output: {v: {enum: [y]}}, contract: [{assert: steps.a.output.v == 'n'}]}",
		"{id: e, each: {in: [input.a]}, steps: [{id: a, run: x}]}",
		"id: a\n  prompt: Fix issue #12",
	} {
		text := "steps:\n- " + step
		if _, err := spec.Parse("a.loop.yaml", text); err == nil {
			t.Errorf("%s loads from a file", step)
		}
		if _, err := pinnedByFirstRelease(text).Load(); err != nil {
			t.Errorf("%s: %v", step, err)
		}
	}
}
