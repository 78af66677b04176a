package spec_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/loop/spec"
)

// samples holds a good value for each key of a step.
const samples = `{"if": "true", "allowFailure": true, "prompt": "x", "promptFile": "review.md", "executor": "judge", "skills": ["a"], "offer": "a", "tools": ["web"],
	"shell": ["go test *"], "reads": true, "conversation": "continue", "maxWait": "8h", "run": "x", "stdin": "", "ask": "x", "recall": "x", "remember": {"topic": "t", "rule": "r"}, "uses": "leaf", "with": {},
	"output": {"n": "integer"}, "contract": [{"run": "x"}], "writes": ["a"], "outOfScope": "revert", "attempts": 2, "timeout": "1m30s", "cwd": "a", "rerun": "ask", "env": {"A": 1},
	"steps": [{"id": "inner", "run": "x"}], "finally": [], "repeat": {"max": 1}, "each": {"in": "1..2"}, "parallel": true, "worktree": true,
	"budget": {"usd": 1}, "onFailure": "rollback", "idle": "5m", "end": "done", "reason": "x", "onConflict": "retry",
	"artifacts": ["plan.md"], "edit": "plan.md"}`

func TestSchemaAndLoaderAgreeOnEveryKeyOfEveryKind(t *testing.T) {
	published := must(contract.Compile("loop.schema.json", spec.Schema(), nil))
	dir := write(t, map[string]string{"review.md": "x", "leaf.loop.yaml": "steps: [{id: a, run: x}]"})
	loader := spec.Loader{Find: func(string) (string, []string) { return dir + "/leaf.loop.yaml", nil }}
	agree := func(step map[string]any) {
		t.Helper()
		text := must(json.Marshal(map[string]any{"steps": []any{step}}))
		_, bySchema := published.Conform(text)
		if _, byLoader := loader.Parse(dir+"/a.loop.json", string(text)); (bySchema == nil) != (byLoader == nil) {
			t.Errorf("%s\nthe schema says %.200v\nthe loader says %v", text, bySchema, byLoader)
		}
	}
	good := must(contract.Decode([]byte(samples))).(map[string]any)
	for _, kind := range []string{"", "prompt", "promptFile", "run", "ask", "recall", "remember", "uses", "end", "steps", "steps repeat", "steps each", "steps parallel", "steps each worktree"} {
		for key := range good {
			for _, value := range []any{good[key], nil, []any{[]any{}}, map[string]any{"no such": []any{}}} {
				step := map[string]any{"id": "a"}
				for _, own := range strings.Fields(kind) {
					step[own] = good[own]
				}
				if _, isMap := value.(map[string]any); key == "with" && isMap && len(value.(map[string]any)) > 0 {
					continue // only the loader knows the used loop's input
				}
				step[key] = value
				agree(step)
			}
		}
	}
	checks := map[string]any{
		"label":    "x",
		"run":      "x",
		"assert":   "true",
		"file":     "x",
		"check":    "x",
		"contains": "x",
		"matches":  []string{"x"},
		"headings": "x",
		"maxLines": 1,
		"schema":   map[string]any{},
	}
	for a := range checks {
		for b := range checks {
			agree(map[string]any{"id": "a", "run": "x", "contract": []any{map[string]any{a: checks[a], b: checks[b]}}})
		}
	}
}

// The loader's message for an unknown key lists the keys that it knows.
func TestSchemaAndLoaderKnowTheSameKeys(t *testing.T) {
	const inner = ", steps: [{id: b, run: x}]}]"
	for pointer, loops := range map[string][]string{
		"":                                     {"qqqqqq: 1"},
		"properties defaults":                  {"defaults: {qqqqqq: 1}"},
		"properties budget":                    {"budget: {qqqqqq: 1}"},
		"definitions check":                    {"steps: [{id: a, run: x, contract: [{qqqqqq: 1}]}]"},
		"definitions step properties repeat":   {"steps: [{id: a, repeat: {qqqqqq: 1}" + inner},
		"definitions step properties each":     {"steps: [{id: a, each: {qqqqqq: 1}" + inner},
		"definitions step properties remember": {"steps: [{id: a, remember: {qqqqqq: 1}}]"},
		"definitions step": {"steps: [{id: a, qqqqqq: 1, prompt: x}]", "steps: [{id: a, qqqqqq: 1, run: x}]", "steps: [{id: a, qqqqqq: 1, ask: x}]",
			"steps: [{id: a, qqqqqq: 1, recall: x}]", "steps: [{id: a, qqqqqq: 1, remember: x}]", "steps: [{id: a, qqqqqq: 1, uses: x}]", "steps: [{id: a, qqqqqq: 1, end: x}]",
			"steps: [{id: a, qqqqqq: 1, repeat: x" + inner, "steps: [{id: a, qqqqqq: 1, each: x" + inner, "steps: [{id: a, qqqqqq: 1, parallel: true" + inner},
	} {
		node := must(contract.Decode(spec.Schema())).(map[string]any)
		for _, key := range strings.Fields(pointer + " properties") {
			node = node[key].(map[string]any)
		}
		var known []string
		for _, text := range loops {
			_, err := spec.Parse("a.loop.yaml", text)
			known = append(
				known,
				strings.Split(regexp.MustCompile(`the keys are (.*)`).FindStringSubmatch(err.Error())[1], ", ")...)
		}
		slices.Sort(known)
		equal(t, slices.Compact(known), slices.Sorted(maps.Keys(node)))
		if pointer == "definitions step" {
			sampled := append(slices.Collect(maps.Keys(must(contract.Decode([]byte(samples))).(map[string]any))), "id")
			equal(t, slices.Sorted(slices.Values(sampled)), slices.Sorted(maps.Keys(node)))
		}
	}
}

func fitsSchema(published *contract.Schema, text string) error {
	var tree any
	if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
		return err
	}
	_, err := published.Conform(must(json.Marshal(tree)))
	return err
}

func TestTheManualsExamplesLoad(t *testing.T) {
	published := must(contract.Compile("loop.schema.json", spec.Schema(), nil))
	equal(t, fitsSchema(published, string(must(os.ReadFile("testdata/every.loop.yaml")))), nil)
	examples := regexp.MustCompile(
		"(?s)```yaml\n(.*?)```",
	).FindAllStringSubmatch(string(must(os.ReadFile("../../docs/loops.md"))),
		-1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	loader := spec.Loader{Find: func(string) (string, []string) { return "testdata/publish.loop.json", nil }}
	for _, example := range examples {
		_, err := loader.Parse("example.loop.yaml", example[1])
		if err = errors.Join(err, fitsSchema(published, example[1])); err != nil {
			t.Errorf("%v\nin\n%s", err, example[1])
		}
	}
}

// survives checks that any text either loads and can be pinned, or is refused with faults that point into it.
func survives(t *testing.T, name, text string) {
	l, err := spec.Parse(name, text)
	if err == nil {
		equal(t, len(must(l.Bundle().Load()).Steps), len(l.Steps))
		return
	}
	for _, f := range faults(t, err) {
		if f.Message == "" || f.File == "" || f.Line < 0 || f.File == name && f.Line > len(text)+1 {
			t.Fatalf("%#v for %q", f, text)
		}
	}
}

func TestDamagedFilesAreRefusedCleanly(t *testing.T) {
	damage := rapid.SampledFrom(
		[]string{
			"",
			"!",
			" #",
			"\t",
			"\n",
			"\r",
			"\u2028",
			"é",
			"[",
			"{",
			"}",
			": ",
			"- ",
			"&a ",
			"*a",
			"<<: ",
			"? ",
			"'",
			`"`,
			"\\",
			"${{",
			"|",
			"~",
			"\x00",
		},
	)
	for _, name := range []string{"testdata/every.loop.yaml", "testdata/publish.loop.json"} {
		whole := string(must(os.ReadFile(name)))
		seeded.Check(t, func(r *rapid.T) {
			text := whole
			for range rapid.IntRange(1, 3).Draw(r, "edits") {
				at := rapid.IntRange(0, len(text)).Draw(r, "at")
				text = text[:at] + damage.Draw(r,
					"damage") + text[min(at+rapid.IntRange(0, 12).Draw(r, "cut"), len(text)):]
			}
			survives(t, name, text)
		})
	}
}

func FuzzLoop(f *testing.F) {
	f.Add(head+"- &a {id: a, if: 'steps.test.ok', prompt: \"${{ input.task }}\"}\n- {<<: *a, id: b} # c", false)
	f.Add(
		"steps:\n- id: e\n  each: {in: [1]}\n  steps:\n  - id: a\n    run: |\n      x\n    writes: [a]\nreturns: ${{ steps.e.items }}",
		false,
	)
	f.Add(string(must(os.ReadFile("testdata/publish.loop.json"))), true)
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		name := "testdata/a.loop.yaml"
		if isJSON {
			name = "testdata/a.loop.json"
		}
		survives(t, name, text)
	})
}
