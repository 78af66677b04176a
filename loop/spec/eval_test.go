package spec_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/loop/spec"
)

// probe loads a loop whose last step has these keys.
func probe(t testing.TB, keys string) *spec.Step {
	t.Helper()
	l := parse(
		t,
		`input: {s: string, n: integer, f: number, list: "string[]", m: {type: object}, opt: {type: integer, default: null}}
steps:
- {id: a, run: x, output: {n: integer, tags: "string[]", o: {properties: {yes: boolean}}}}
- {id: b, run: x}
- {id: e, each: {in: input.list}, steps: [{id: one, run: x}, {id: two, run: x}]}
- {id: probe, `+keys+"}",
	)
	return l.Steps[3]
}

func quoted(text string) string { return string(must(json.Marshal(text))) }

func input() spec.Env {
	return spec.Env{
		Input: must(
			contract.Decode(
				[]byte(
					`{"s": "${{ run.id }}", "n": 7, "f": 2, "list": ["a[1]", "<b>"], "m": {"z": 1, "y": [2.5], "x": null}}`,
				),
			),
		),
		RunID:   "r1",
		Attempt: 2,
		Hint:    "h",
	}
}

func outcome(value any, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return fmt.Sprintf("%s", value)
}

func TestRender(t *testing.T) {
	for text, want := range map[string]string{
		"${{input.s}}!":                                                  "${{ run.id }}!",
		"$${{ a }} $ {{ b }} }} ${{ attempt }}":                          "${{ a }} $ {{ b }} }} 2",
		`${{ "}}" + '\'}}' }}`:                                           "}}'}}",
		"${{ {a: {b: 1}} }}${{ {c: 1}}}":                                 `{"a":{"b":1}}{"c":1}`,
		"${{ input.list }} ${{ input.m }}":                               `["a[1]","<b>"] {"x":null,"y":[2.5],"z":1}`,
		"${{ input.n % 2 }} ${{ input.f / 4 }}":                          "1 0.5",
		"${{ input.n * 1000000 / 1 }}":                                   "7000000",
		"[${{ input.opt }}] ${{ input.opt == 1 }} ${{ input.opt ?? 5 }}": "[] false 5",
		"${{ keys(input.m) }} ${{ values(input.m) }} ${{ input.m | toPairs() | first() }}": `["x","y","z"] [null,[2.5],1] ["x",null]`,
		"${{ groupBy(1..3, # % 2) }} ${{ keys(groupBy([10, 9], #)) }}":                     `{"0":[2],"1":[1,3]} [9,10]`,
		`${{ fromJSON("[3]")[0] % 2 }} ${{ toJSON("<") }}`:                                 `1 "<"`,
		`${{ date("2020-02-03").Year() }} ${{ let n = input.n; n + 1 }}`:                   "2020 8",
		"${{ steps.a.output }} ${{ steps.a.changed }} ${{ steps.e.items }}":                `{"n":0,"o":{"yes":false},"tags":[]} [] []`,
		"${{ input.list[5] }}": "error: a.loop.yaml:6:38: index out of range",
		"${{ input.n / 0 }}":   "error: a.loop.yaml:6:28: input.n / 0 has a value that JSON cannot hold",
	} {
		got := outcome(probe(t, "prompt: "+quoted(text)).Prompt.Render(input()))
		if got != want && (!strings.HasPrefix(want, "error") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestPreview(t *testing.T) {
	p := probe(t, `prompt: "${{ input.n }} ${{  steps.a.text }} ${{ input.s + hint }} ${{ 1 + 1 }}"`).Prompt
	equal(t, []any{p.Preview(input()), p.UsesHint(), p.Static()},
		[]any{"7 ${{  steps.a.text }} ${{ input.s + hint }} 2", true, false})
	p = probe(t, `prompt: "hint $${{ hint }}"`).Prompt
	equal(t, []any{p.UsesHint(), p.Static()}, []any{false, true})
}

func TestGlobs(t *testing.T) {
	for glob, want := range map[string]string{
		"src/**":                      "[src/**]",
		"pkg/${{ input.list[0] }}/**": `[pkg/a\[1\]/**]`,
		"${{ input.list }}":           `[a\[1\] <b>]`,
		"!${{ input.list }}":          `[!a\[1\] !<b>]`,
		"${{ '!x' }}":                 `[\!x]`,
		"${{ steps.a.changed }}":      "[]",
		"src/${{ steps.a.text }}":     "needs a path from steps.a.text",
		"src/${{ input.list }}":       "needs a path from input.list",
		"src/${{ '../..' }}":          "inside the workdir",
		"${{ '/etc' }}":               "is absolute",
	} {
		if got := outcome(
			probe(t, "run: x, writes: "+quoted(glob)).Writes[0].Globs(input()),
		); !strings.Contains(
			got, want,
		) {
			t.Errorf("%s\n got %s\nwant %s", glob, got, want)
		}
	}
}

func TestCwdCannotLeaveTheWorkdir(t *testing.T) {
	cwd := probe(t, "run: x, cwd: 'pkg/${{ hint }}'").Cwd
	equal(t, must(cwd.Render(spec.Env{Hint: "a"})), "pkg/a")
	if _, err := cwd.Render(spec.Env{Hint: "../.."}); err == nil {
		t.Error("pkg/../.. was accepted")
	}
}

func TestConditionsAndLists(t *testing.T) {
	e := probe(t, `run: x, if: "steps.a.output.n > input.n && len(input.list) > input.n"`).If
	env := input()
	env.Step = func(string) spec.StepValue { return spec.StepValue{Output: map[string]any{"n": 3}} }
	equal(t, []any{must(e.Bool(env)), e.Explain(env)},
		[]any{false, `steps.a.output.n is 3, input.n is 7, input.list is ["a[1]","<b>"]`})
	if _, err := probe(
		t, "run: x, if: input.m.z",
	).If.Bool(
		env,
	); err == nil ||
		!strings.Contains(err.Error(), "must be true or false, but is 1") {
		t.Error(err)
	}
	in := func(code string) ([]any, error) {
		return probe(t, "steps: [{id: x, run: x}], each: {in: "+code+"}").In.List(env)
	}
	equal(t, []any{must(in("1..2")), must(in(`'split("a b", " ")'`)), must(in("[007, 7, null]")), must(in("[]"))},
		[]any{[]any{1, 2}, []any{"a", "b"}, []any{"007", 7, nil}, []any{}})
	if _, err := in("input.m.gone"); err == nil || !strings.Contains(err.Error(), "must be a list, but is null") {
		t.Error(err)
	}
}

func TestValueKeepsTypes(t *testing.T) {
	l := parse(
		t,
		"input: {n: integer}\nsteps: [{id: a, run: x}]\nreturns:\n  z: ${{ input.n }}\n  text: n=${{ input.n }}\n  block: |\n    ${{ [input.n] }}\n  plain: [1.50, 007, true, null, '1', {}, 2020-01-01]",
	)
	equal(t, string(must(l.Returns.JSON(input()))),
		`{"z":7,"text":"n=7","block":[7],"plain":[1.50,"007",true,null,"1",{},"2020-01-01"]}`)
}

func TestOnlyWhatCanBeReadIsAskedFor(t *testing.T) {
	const everything = "e e.items one one.changed one.diff two two.changed two.diff"
	for code, want := range map[string]string{
		"run.id + steps.a.text":       "a",
		"steps.a.diff + steps.b.text": "a a.diff b",
		"run.diff":                    "run.diff",
		"toJSON(run)":                 "run.diff",
		"steps.b":                     "b b.changed b.diff",
		"steps.e.ok":                  "e",
		"len(steps.e.items)":          "e e.items",
		"[steps.a.diff, all(steps.e.items, .one.ok)]":   "a a.diff e e.items one",
		"map(filter(steps.e.items, .ok), .two.changed)": "e e.items two two.changed",
		"first(steps.e.items).one.diff":                 "e e.items one one.diff",
		"steps.e.items":                                 everything,
		"filter(steps.e.items, .ok)":                    everything,
		"map(steps.e.items, get(#, 'one').text)":        everything,
	} {
		var asked []string
		var step func(id string) spec.StepValue
		step = func(id string) spec.StepValue {
			asked = append(asked, id)
			return spec.StepValue{
				Diff:    func() string { asked = append(asked, id+".diff"); return "" },
				Changed: func() []string { asked = append(asked, id+".changed"); return nil },
				Items: func() []spec.ItemValue {
					asked = append(asked, id+".items")
					return []spec.ItemValue{{OK: true, Step: step}}
				},
			}
		}
		must(
			probe(
				t, "prompt: "+quoted("${{ "+code+" }}"),
			).Prompt.Render(
				spec.Env{Step: step, RunDiff: func() string { asked = append(asked, "run.diff"); return "" }},
			),
		)
		if slices.Sort(asked); strings.Join(asked, " ") != want {
			t.Errorf("%s asked for %v, want %s", code, asked, want)
		}
	}
}

// renders checks that escaped text comes out as it went in, and that a value is never expanded.
func renders(t interface{ Fatalf(string, ...any) }, text string) {
	text = strings.ToValidUTF8(text, "")
	l, err := spec.Build(
		spec.Definition{
			ID:    "a",
			Steps: []spec.StepDefinition{{ID: "a", Prompt: strings.ReplaceAll(text, "${{", "$${{") + " ${{ hint }}"}},
		},
	)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	if got := outcome(l.Steps[0].Prompt.Render(spec.Env{Hint: text})); got != text+" "+text {
		t.Fatalf("%q gave %q", text, got)
	}
}

func TestTextStaysText(t *testing.T) {
	pieces := rapid.SliceOf(
		rapid.OneOf(rapid.SampledFrom([]string{"$", "{", "}", "${{", "}}", "'", `"`, "\\", "\r\n", " #"}),
			rapid.String()),
	)
	seeded.Check(t, func(t *rapid.T) { renders(t, strings.Join(pieces.Draw(t, "pieces"), "")) })
}

func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"${{ input.m.a[0] }}", "$$${{ '}}' }}", "${{ map(steps.e.items, {a: #?.one}) }}", "${{ let x = steps.e; first(x.items) }}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		renders(t, text)
		l, err := spec.Build(
			spec.Definition{ID: "a", Input: map[string]any{"m": map[string]any{}}, Steps: []spec.StepDefinition{
				{
					ID:    "e",
					Each:  &spec.EachDefinition{In: "1..2"},
					Steps: []spec.StepDefinition{{ID: "one", Run: "x"}},
				},
				{ID: "a", Prompt: text},
			}},
		)
		if err == nil {
			_, err = l.Steps[1].Prompt.Render(input())
		}
		if err != nil {
			faults(t, err)
		}
	})
}
