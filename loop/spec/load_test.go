package spec_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/loop/spec"
)

func parse(t testing.TB, text string) *spec.Loop {
	t.Helper()
	l, err := spec.Parse("a.loop.yaml", text)
	if err != nil {
		t.Fatalf("%v\nin\n%.2000s", err, text)
	}
	return l
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %#v\nwant %#v", got, want)
	}
}

func write(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestEveryKeyIsRead(t *testing.T) {
	l := must(spec.Load("testdata/every.loop.yaml"))
	equal(
		t,
		[]any{l.ID, l.Version, l.Summary, l.Trust, l.Budget},
		[]any{
			"all-keys",
			"1.10",
			"Every key.",
			"active",
			spec.Budget{USD: 2.5, Tokens: 2000000, Time: 45 * time.Minute},
		},
	)
	var kinds []spec.Kind
	for _, s := range l.Steps {
		kinds = append(kinds, s.Kind)
	}
	equal(t, kinds,
		[]spec.Kind{spec.Recall, spec.Repeat, spec.Each, spec.Parallel, spec.Block, spec.Uses, spec.Ask, spec.Remember})

	repeat, each, parallel := l.Steps[1], l.Steps[2], l.Steps[3]
	equal(
		t,
		[]any{
			repeat.Max,
			repeat.Until.String(),
			repeat.Feedback.String(),
			repeat.While[0].File.Contains,
			repeat.Finally[0].ID,
		},
		[]any{3, "steps.test.output.passed", "steps.test.text", []string{"- [ ]"}, "tidy"},
	)
	equal(t, []any{each.Concurrency, each.Worktree, each.AllowFailure, parallel.Concurrency, parallel.Worktree},
		[]any{4, true, true, 2, false})

	agent, command, plain := repeat.Steps[0], repeat.Steps[1], parallel.Steps[0]
	equal(
		t,
		[]any{
			agent.Role,
			agent.Skills[1].Text,
			agent.Skills[1].Pos.Col,
			agent.Offer[0].Text,
			agent.Tools[0].Text,
			agent.Shell,
			agent.Revert,
			agent.RerunAsk,
			agent.Attempts,
			agent.Timeout,
			agent.Cwd.String(),
			len(agent.Writes),
		},
		[]any{"coder", "tests", 25, "go-*", "web", true, true, true, 3, 90 * time.Second, "src", 2},
	)
	equal(t, []any{plain.Role, plain.Attempts, plain.Timeout, plain.Shell, plain.Revert, plain.RerunAsk},
		[]any{"agent", 2, 30 * time.Minute, false, false, false})
	equal(
		t,
		[]any{
			command.Role,
			command.Attempts,
			len(command.Run.Argv),
			command.Env[0].Value.String(),
			l.Finally[0].Run.Shell,
		},
		[]any{"script", 1, 3, "007", "true"},
	)
	var labels []string
	for _, c := range agent.Contract {
		labels = append(labels, c.Label)
	}
	equal(t, labels, []string{"it builds", "len(steps.implement.changed) > 0", "file NOTES.md", "lint"})
	file := must(agent.Contract[2].Expect(spec.Env{Input: map[string]any{"task": "T"}}))
	equal(
		t,
		[]any{file.Contains, file.Headings, file.MaxLines, file.Matches[0].MatchString("a\nv1\n"), file.Schema != nil},
		[]any{[]string{"Task T"}, []string{"Risks"}, 40, true, true},
	)
	equal(t, string(must(l.Input.Conform([]byte(`{"task": "T"}`)))), `{"files":["a"],"task":"T"}`)
}

func TestWhatLoads(t *testing.T) {
	const b = "{id: b, run: x}"
	for _, steps := range []string{
		"- id: a\n  run: make # build it\n  if: steps.test.ok # only then",
		"- id: a\n  prompt: Go! # a comment",
		"- &a {id: a, run: x, env: &e {A: b}}\n- {<<: *a, id: b}\n- {id: c, run: y, env: *e}\n---\n",
		"- {id: a, run: x, contract: [{assert: steps.a.exitCode == 0}]}",
		"- {id: r, repeat: {max: 2}, steps: [{id: a, prompt: '${{ steps.b.diff }} ${{ steps.a.changed }} ${{ steps.r.diff }}'}, " + b + "]}",
		"- {id: r, repeat: {max: 2, while: [{assert: not steps.b.ok}]}, steps: [" + b + "], finally: [{id: c, run: x, if: steps.b.ok}]}",
		"- {id: p, parallel: true, steps: [" + b + ", {id: c, run: x}], finally: [{id: d, run: x, if: steps.b.ok && steps.c.ok}]}",
		"- {id: e, each: {in: input.files}, steps: [" + b + "], finally: [{id: ok, run: x, if: 'all(steps.e.items, .b.ok)'}]}",
		"- {id: e, each: {in: fromJSON(steps.test.text)}, steps: [{id: b, prompt: '${{ item.any.thing }}'}]}",
		"- {id: e, each: {in: [{os: linux}, {os: mac}]}, steps: [{id: b, prompt: '${{ item.os }}'}]}",
		"- {id: p, parallel: true, steps: [{id: a, run: x, writes: ['**', '!docs/**']}, {id: b, run: x, writes: [docs/**]}]}",
		"- {id: p, parallel: true, worktree: true, steps: [{id: a, run: x, writes: [a]}, {id: b, run: x, writes: [a]}]}",
		"- {id: e, each: {in: input.files}, steps: [{id: a, run: x, writes: [a]}]}",
		"- {id: a, run: x, output: {tree: {properties: {n: {$ref: '#/$defs/n'}, kids: {type: array, items: {$ref: '#'}}}, $defs: {n: integer}}}}\nreturns: ${{ steps.a.output.tree.n + steps.a.output.tree.kids[0].n }}",
		"- {id: a, run: x, output: {type: string, m: {type: object}}}\nreturns: ${{ steps.a.output.m.free }}",
		"- {id: a, run: x, output: {v: {anyOf: [{enum: [x]}, {enum: [y]}]}, w: {enum: [x]}}}\nreturns: ${{ steps.a.output.v == 'y' && (steps.a.output.w ?? 'z') == 'z' }}",
		"finally: [" + b + "]\nreturns: ${{ steps.b.ok }}",
	} {
		parse(t, head+steps)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "steps:\n- id: a\n  prompt: |\n    é\n    two\n"
	utf16 := []byte{0xFF, 0xFE}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), 0)
	}
	for name, text := range map[string]string{
		"crlf.loop.yaml":  "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"utf16.loop.yml":  string(utf16),
		"jsonc.loop.json": "\uFEFF// a [comment\r\n{\"$schema\": \"x\",\r\n\t\"steps\": [{\"id\": \"a\", \"prompt\": \"\\u00e9\\ntwo\\n\"},]} // end",
	} {
		l := must(spec.Load(filepath.Join(write(t, map[string]string{name: text}), name)))
		equal(t, []string{l.ID, l.Steps[0].Prompt.String()}, []string{strings.Split(name, ".")[0], "é\ntwo\n"})
	}
}

func TestUndeclaredFieldsAreRefusedOnlyFromPeople(t *testing.T) {
	dir := write(t, map[string]string{"in.json": `{"properties": {"n": {}}}`})
	l := must(
		spec.Parse(filepath.Join(dir, "a.loop.yaml"),
			"input: in.json\nsteps: [{id: a, ask: x, output: {n: integer}}, {id: b, run: x, output: {n: integer}}]"),
	)
	extra := []byte(`{"n": 1, "m": 2}`)
	_, input := l.Input.Conform(extra)
	_, none := parse(t, "steps: [{id: a, run: x}]").Input.Conform(extra)
	_, ask := l.Steps[0].Output.Conform(extra)
	_, command := l.Steps[1].Output.Conform(extra)
	equal(t, []bool{input != nil, none != nil, ask != nil, command != nil}, []bool{true, true, true, false})
}

func project() map[string]string {
	return map[string]string{
		"loops/main.loop.yaml":  "steps:\n- {id: a, promptFile: ../prompts/a.md, output: out.json}\n- {id: b, uses: lib, with: {v: 1.10, n: '${{ steps.a.output.user.age }}'}}\nreturns: ${{ steps.b.output.next + 1 }}",
		"prompts/a.md":          "Run ${{ run.id }}\n",
		"loops/out.json":        `{"properties": {"user": {"$ref": "parts/user.yaml"}}} // a comment`,
		"loops/parts/user.yaml": "properties: {age: {type: integer}}",
		"lib/lib.loop.yaml":     "input: {v: string, n: integer, o: {type: boolean, default: false}}\nsteps: [{id: a, promptFile: p.md, writes: [out]}]\nreturns: {next: '${{ input.n + 1 }}'}",
		"lib/p.md":              "Hello",
	}
}

func loadProject(dir string) (*spec.Loop, error) {
	return spec.Loader{Find: func(id string) (string, []string) {
		if id == "lib" {
			return filepath.Join(dir, "lib/lib.loop.yaml"), nil
		}
		return "", []string{"lib"}
	}}.Load(filepath.Join(dir, "loops/main.loop.yaml"))
}

func TestBundlePinsEveryFile(t *testing.T) {
	dir := write(t, project())
	bundle := must(loadProject(dir)).Bundle()
	equal(t, []any{len(bundle.Files), len(bundle.Drift())}, []any{6, 0})
	equal(t, must(loadProject(write(t, project()))).Bundle().Digest(), bundle.Digest())

	for name := range project() {
		edited := project()
		edited[name] += "\n"
		if must(loadProject(write(t, edited))).Bundle().Digest() == bundle.Digest() {
			t.Errorf("the digest does not cover %s", name)
		}
	}
	equal(t, os.WriteFile(filepath.Join(dir, "prompts/a.md"), []byte("edited"), 0o600), nil)
	equal(t, os.Remove(filepath.Join(dir, "lib/p.md")), nil)
	equal(t, bundle.Drift(), []string{filepath.Join(dir, "lib/p.md"), filepath.Join(dir, "prompts/a.md")})

	equal(t, os.RemoveAll(dir), nil)
	var stored spec.Bundle
	equal(t, json.Unmarshal(must(json.Marshal(bundle)), &stored), nil)
	l := must(stored.Load())
	equal(t, must(l.Steps[0].Prompt.Render(spec.Env{RunID: "r"})), "Run r\n")
	equal(t, string(must(l.Steps[1].With.JSON(spec.Env{}))), `{"v":"1.10","n":0}`)
	equal(t, []string{l.Steps[1].Loop.Steps[0].Prompt.String(), l.Bundle().Digest()},
		[]string{"Hello", bundle.Digest()})
}

func TestFaultsAcrossFiles(t *testing.T) {
	const main, use = "loops/main.loop.yaml", "{id: b, uses: lib, with: {v: a, n: 1}}"
	for _, c := range [][3]string{
		{"prompts/a.md", "One\nTwo ${{ run.idd }}", `a.md:2:13: run has no field "idd"`},
		{"prompts/a.md", "\n", "a.md is empty"},
		{"loops/out.json", "{\n  oops}", "out.json:2:3: not valid JSON"},
		{"loops/parts/user.yaml", "a: 1\na: 2", "user.yaml:2:1: key"},
		{"loops/parts/user.yaml", "$ref: gone.json", "gone.json does not exist"},
		{"lib/lib.loop.yaml", "steps: [{id: a, uses: ../loops/main.loop.yaml}]", "cycle: lib.loop.yaml -> main.loop.yaml -> lib.loop.yaml"},
		{"lib/lib.loop.yaml", "trust: draft\n" + project()["lib/lib.loop.yaml"], `loop "lib" is a draft`},
		{main, "steps: [{id: a, promptFile: ../prompts/aa.md}]", `did you mean "a.md"?`},
		{main, "steps: [{id: b, uses: lbi}]", `did you mean "lib"?`},
		{main, "steps: [{id: b, uses: lib}]", `missing required field "n"; missing required field "v"`},
		{main, "steps: [{id: b, uses: lib, with: {v: '${{ run.id }}'}}]", `missing required field "n"`},
		{main, "steps: [{id: b, uses: lib, with: {v: a, n: 1.5}}]", "n: expected integer"},
		{main, "steps: [{id: b, uses: lib, with: {v: a, n: '${{ run.id }}'}}]", `1:44: loop "lib" takes an integer here, but this is a string`},
		{main, "steps: [{id: b, uses: lib, with: {v: a, n: 1, vv: 1}}]", `has no input "vv"`},
		{main, "steps: [" + use + "]\nreturns: ${{ steps.b.output.nxet }}", `did you mean "next"?`},
		{main, "steps: [{id: p, parallel: true, steps: [" + use + ", {id: c, run: x, writes: [out/x]}]}]", "their writes overlap"},
	} {
		files := project()
		files[c[0]] = c[1]
		if _, err := loadProject(
			write(t, files),
		); err == nil || len(faults(t, err)) != 1 ||
			!strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s\n got %v\nwant %s", c[1], err, c[2])
		}
	}
}

func TestUsesCannotMultiplyWithoutBound(t *testing.T) {
	files := map[string]string{"l8.loop.yaml": "steps: [{id: a, run: x}]"}
	for level := range 8 {
		text := "steps:\n"
		for i := range 10 {
			text += fmt.Sprintf("- {id: s%d, uses: l%d.loop.yaml}\n", i, level+1)
		}
		files[fmt.Sprintf("l%d.loop.yaml", level)] = text
	}
	if _, err := spec.Load(
		filepath.Join(write(t, files), "l0.loop.yaml"),
	); err == nil ||
		!strings.Contains(err.Error(), "over the limit of 1000000") {
		t.Fatal(err)
	}
}

func TestPeek(t *testing.T) {
	dir := write(
		t,
		map[string]string{
			"a.b.loop.yaml": "version: 007\ntrust: draft\nsummary: Hi\nsteps: [{nonsense: 1}]",
			"bad.loop.yaml": "a: [",
		},
	)
	equal(t, must(spec.Peek(filepath.Join(dir, "a.b.loop.yaml"))),
		spec.Header{ID: "a", Version: "007", Summary: "Hi", Trust: "draft"})
	h, err := spec.Peek(filepath.Join(dir, "bad.loop.yaml"))
	equal(t, []any{h.ID, err != nil}, []any{"bad", true})
}

func TestBuild(t *testing.T) {
	d := spec.Definition{
		ID:     "built",
		Dir:    write(t, map[string]string{"p.md": "<${{ item }}>"}),
		Budget: spec.Budget{Time: time.Hour},
		Input:  map[string]string{"files": "string[]"},
		Steps: []spec.StepDefinition{
			{ID: "all", Each: &spec.EachDefinition{In: "input.files"}, Steps: []spec.StepDefinition{
				{
					ID:         "a",
					PromptFile: "p.md",
					Timeout:    time.Minute,
					Contract:   []spec.CheckDefinition{{Run: "a && b"}, {Check: "lint"}},
				},
				{ID: "b", Argv: []string{"echo", "${{ steps.a.text }}"}},
			}},
		},
	}
	bundle := must(spec.Build(d)).Bundle()
	l := must(bundle.Load())
	a, b := l.Steps[0].Steps[0], l.Steps[0].Steps[1]
	equal(
		t,
		[]any{
			l.Budget.Time,
			a.Timeout,
			a.Contract[0].Run.Shell,
			a.Contract[1].Func,
			len(b.Run.Argv),
			must(a.Prompt.Render(spec.Env{Item: "x"})),
			len(bundle.Drift()),
		},
		[]any{time.Hour, time.Minute, "a && b", "lint", 2, "<x>", 0},
	)

	for want, step := range map[string]spec.StepDefinition{
		"declares skills but no prompt template": {ID: "a", Run: "x", Skills: []string{"s"}},
		"both Run and Argv":                      {ID: "a", Run: "x", Argv: []string{"x"}},
	} {
		if _, err := spec.Build(
			spec.Definition{ID: "x", Steps: []spec.StepDefinition{step}},
		); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func ExampleBuild() {
	_, err := spec.Build(spec.Definition{ID: "greet", Input: map[string]string{"name": "string"},
		Steps: []spec.StepDefinition{{ID: "hello", Prompt: "Greet ${{ input.nane }}."}}})
	fmt.Println(err)
	// Output:
	// greet.loop.json:9:34: input has no field "nane"
	//    9 |       "prompt": "Greet ${{ input.nane }}."
	//                                         ^
	// did you mean "name"?
}

// BenchmarkLoad shows that the time is linear in the number of steps.
func BenchmarkLoad(b *testing.B) {
	for _, c := range [][3]string{
		{"commands", "steps:\n", "- id: s%[1]d\n  run: true\n"},
		{"expressions", "steps:\n- {id: s0, run: x, output: {n: integer}}\n", "- {id: s%[1]d, run: x, output: {n: integer}, if: '!steps.s%[2]d.skipped && steps.s%[2]d.output.n > 0'}\n"},
		{"branches", "steps:\n- id: p\n  parallel: true\n  steps:\n", "  - {id: s%[1]d, run: x, writes: [pkg/%[1]d/**]}\n"},
	} {
		for _, n := range []int{1000, 10_000} {
			text := []byte(c[1])
			for i := range n {
				text = fmt.Appendf(text, c[2], i+1, i)
			}
			b.Run(fmt.Sprint(c[0], "/", n), func(b *testing.B) {
				for b.Loop() {
					parse(b, string(text))
				}
			})
		}
	}
}
