package spec_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/loop/spec"
)

func faults(t testing.TB, err error) (all []*source.Fault) {
	t.Helper()
	errs := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		errs = joined.Unwrap()
	}
	for _, err := range errs {
		var f *source.Fault
		if !errors.As(err, &f) {
			t.Fatalf("got %v, want a fault", err)
		}
		all = append(all, f)
	}
	return all
}

// refused checks that text has one fault, at the mark ‸, whose message or hint holds want.
func refused(t *testing.T, name, text, want string) {
	t.Helper()
	at := source.At(name, text, strings.Index(text, "‸"))
	_, err := spec.Parse(name, strings.Replace(text, "‸", "", 1))
	if err == nil {
		t.Errorf("this loads:\n%s", text)
		return
	}
	all := faults(t, err)
	if f := all[0]; len(all) > 1 || f.String() != at.String() || f.Snippet != strings.Replace(at.Snippet, "‸", "", 1) ||
		!strings.Contains(f.Message+"\n"+f.Hint, want) {
		t.Errorf("%.600s\ngot %v\nwant %s: %s", text, err, at, want)
	}
}

// head gives the cases an input and a step to read.
const head = `input: {task: string, dry-run: boolean, files: "string[]"}
steps:
- {id: test, run: x, output: {passed: boolean, found: {type: array, items: {properties: {title: string}}}}}
- {id: my-step, run: x}
`

func refusedSteps(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		refused(t, "a.loop.yaml", head+c[0], c[1])
	}
}

func TestYAMLTraps(t *testing.T) {
	refusedSteps(t, [][2]string{
		{"- id: a\n  run: x\n  if: ‸! steps.test.ok", `put it in quotes: "! steps.test.ok"`},
		{"- id: a\n  run: x\n  if: ‸!steps.test.ok", `put it in quotes: "!steps.test.ok"`},
		{"- id: a\n  run: x\n  if: ‸!steps.test.ok && true", `"!steps.test.ok && true"`},
		{
			"- id: a\n  run: x\n  if: ‸!(steps.test.ok || steps[\"my-step\"].ok)",
			`'!(steps.test.ok || steps["my-step"].ok)'`,
		},
		{"- id: a\n  run: ‸! grep -q x y", `"! grep -q x y"`},
		{"- {id: a, if: ‸! steps.test.ok, run: x}", `"! steps.test.ok"`},
		{"- id: a\n  run: x\n  writes:\n  - src/**\n  - ‸!src/gen/**", `"!src/gen/**"`},
		{"- id: a\n  run: x\n  writes: [src/**, ‸!src/gen/**]", `"!src/gen/**"`},
		{"- id: a\n  run: x\n  writes: [‸*.go]", `"*.go"`},
		{"- id: a\n  run: x\n  writes:\n  - ‸**/*.go", `"**/*.go"`},
		{"- id: a\n  run: x\n  if: all(input.files,‸ # != \"\")", `'all(input.files, # != "")'`},
		{"- id: a\n  run: x\n  if: input.task contains \"bug‸ #3\"", `'input.task contains "bug #3"'`},
		{"- id: a\n  prompt: ${{ map(input.files,‸ #) }} now", `"${{ map(input.files, #) }} now"`},
		{"- id: a\n  prompt: Fix issue‸ #12 today", `"Fix issue #12 today"`},
		{"- id: a\n  prompt: Fix‸ #${{ input.task }}", `"Fix #${{ input.task }}"`},
		{"- id: a\n  run: echo 'a‸ # b'", `"echo 'a # b'"`},
		{"- id: a\n  run: x\n  contract:\n  - file: a\n    contains:‸ ## Risks", `"## Risks"`},
		{"- id: a\n  run: [echo, ‸${{ input.task }}]", `"${{ input.task }}"`},
		{"- {id: a, prompt: ‸Do ${{ input.task }} now}", `"Do ${{ input.task }} now"`},
		{"- id: a\n  run: x\n  env: {\n    A: b,\n    C: ‸${{ input.task }}\n  }", `"${{ input.task }}"`},
		{"- id: a\n  run: x\n  output: {n: integer, tags: ‸string[]}", `"string[]"`},
		{"- id: a\n  prompt: Review this‸: ${{ input.task }}", `"Review this: ${{ input.task }}"`},
		{"- id: a\n  prompt: ‸{{ input.task }}", "${{ ... }}"},
		{"- id: a\n  run: ‸[ -f x ] && y", `"[ -f x ] && y"`},
		{"- id: a\n  run: ‸[ -f x ]", `"[ -f x ]"`},
		{"- id: a\n  run: ‸\"$X\" --help", `'"$X" --help'`},
		{"- id: a\n‸\trun: x", "a tab indents this line"},
		{"- id: a\n  run: x\n ‸if: true", "check the indentation"},
		{"- id: a\n  run: x\n  ‸run: y", `key "run" appears twice; the first is on line 6`},
		{"- &a {id: a, steps: [‸*a]}", "inside its own anchor"},
		{"---\n‸steps: []", "a second YAML document"},
	})
}

func TestKeyFaults(t *testing.T) {
	refusedSteps(t, [][2]string{
		{"- {id: a, ‸promt: x}", `did you mean "prompt"?`},
		{"- {id: a, run: x, ‸timout: 1s}", `did you mean "timeout"?`},
		{"- ‸{id: a}", "does not say what to do"},
		{"- ‸{run: x}", "has no `id`"},
		{"- ‸echo hi", "a step must be a map"},
		{"- {id: ‸a.b, run: x}", "may hold only letters"},
		{"- {id: a, steps: [{id: ‸test, run: x}]}", "already used on line 3"},
		{"- {id: a, run: x, ‸prompt: y}", "both `run` and `prompt`"},
		{"- {id: a, run: x, ‸skills: [s]}", "declares skills but no prompt template"},
		{"- {id: a, ‸skills: [s]}", "declares skills but no prompt template"},
		{"- {id: a, prompt: x, skills: [‸'${{ input.task }}']}", "cannot hold ${{ }}"},
		{"- {id: a, prompt: ‸' '}", "`prompt` is empty"},
		{"- {id: a, promptFile: ‸gone.md}", "gone.md does not exist"},
		{"- {id: a, run: x, ‸shell: true}", "it is for an agent step"},
		{"- {id: a, ask: x, ‸timeout: 1s}", "does not apply"},
		{"- {id: a, steps: [{id: b, run: x}], ‸writes: [x]}", "set it on the steps inside"},
		{"- {id: a, steps: [{id: b, run: x}], ‸worktree: true}", "does not apply"},
		{"- {id: a, steps: [{id: b, run: x}], ‸until: x}", "belongs under `repeat`"},
		{"- {id: a, steps: [{id: b, run: x}], repeat: ‸{until: true}}", "needs `max`"},
		{"- {id: a, steps: [{id: b, run: x}], repeat: {max: 1}, ‸parallel: true}", "nest one block in another"},
		{"- {id: a, steps: ‸[]}", "`steps` is empty"},
		{
			"- {id: a, each: {in: input.files}, steps: [{id: b, steps: [{id: ‸ok, run: x}]}]}",
			"reserved inside an `each`",
		},
		{"- {id: a, each: {in: [‸input.task]}, steps: [{id: b, run: x}]}", "holds plain values"},
		{"- {id: a, remember: ‸{topic: t}}", "needs `rule`"},
		{"- {id: a, run: x, attempts: ‸0}", "1 or more"},
		{"- {id: a, run: x, timeout: ‸30}", "a number and a unit"},
		{"- {id: a, prompt: x, shell: ‸yes}", "true or false"},
		{"- {id: a, run: x, outOfScope: ‸revret}", `did you mean "revert"?`},
		{"- {id: a, run: x, cwd: ‸a/../..}", "inside the workdir"},
		{"- {id: a, run: x, cwd: ‸/tmp}", "inside the workdir"},
		{"- {id: a, run: x, writes: [‸'../${{ input.task }}']}", "inside the workdir"},
		{"- {id: a, run: x, env: {‸A-B: c}}", "name of a variable"},
		{"- {id: a, run: x, env: {‸VERNIER_STEP: c}}", "sets VERNIER_STEP itself"},
		{"- id: a\n  run: |\n    true\n    echo ‸${{ input.task }}\n", `env: {VALUE: "${{ input.task }}"}`},
		{"- {id: a, run: x, contract: [‸make test]}", "- run: make test"},
		{"- {id: a, run: x, contract: [{run: x, ‸assert: true}]}", "a check of its own"},
		{"- {id: a, run: x, contract: [{run: x, ‸contains: y}]}", "only to a `file` check"},
		{"- {id: a, run: x, contract: [{file: x, matches: ‸'(?=a)'}]}", "RE2"},
		{"- {id: a, run: x, output: {n: ‸int}}", `did you mean "integer"?`},
		{"- {id: a, run: x, output: ‸string}", "a map of fields"},
		{"- {id: a, run: x, output: ‸{type: object, properties: {}}}", "a whole JSON Schema"},
		{"- {id: a, run: x, output: {n: {type: integer, ‸minimun: 1}}}", `did you mean "minimum"?`},
		{"- {id: a, run: x, output: {user: {‸name: string}}}", "an object is written"},
		{"- {id: a, run: x, output: ‸{n: {type: integer, default: x}}}", `the default of "n" does not fit`},
		{"- {id: a, run: x, output: ‸{n: {$ref: 'https://schemas.invalid/n'}}}", "is not fetched"},
		{"trust: ‸stable", "active or draft"},
		{"budget: {usd: ‸-1}", "above 0"},
		{"‸retruns: x", `did you mean "returns"?`},
	})
}

func TestExpressionFaults(t *testing.T) {
	refusedSteps(t, [][2]string{
		{"- {id: a, run: x, if: steps.test.output.‸psased != false}", `did you mean "passed"?`},
		{"- {id: a, run: x, if: steps.test.‸passed}", "did you mean steps.test.output.passed?"},
		{
			"- {id: a, run: x, output: {v: {enum: [approved, rejected]}}, contract: [{assert: steps.a.output.v == ‸'aproved'}]}",
			`did you mean "approved"?`,
		},
		{
			"- {id: a, run: x, output: {v: {type: string, enum: [x, y]}}}\nreturns: ${{ steps.a.output.v not in ['x', '', ‸'zz'] }}",
			"its schema allows x, y",
		},
		{"- {id: a, run: x, if: steps.‸tset.ok}", `did you mean "test"?`},
		{"- {id: a, run: x, if: steps.‸my-step.ok}", `write steps["my-step"]`},
		{"- {id: a, run: x, if: input.‸dry-run}", `write input["dry-run"]`},
		{"- {id: a, run: x, if: ‸test.ok}", "did you mean steps.test?"},
		{"- {id: a, run: x, if: 'steps[\"my-step\"].‸output.a'}", "only if it declares that schema"},
		{"- {id: a, run: x, if: '‸steps[input.task].ok'}", "followed by a step's id"},
		{"- {id: a, run: x, if: '‸$env.input.x'}", "unknown name"},
		{"- {id: a, run: x, if: 'any(steps.test.output.found, .‸titel == \"\")'}", `did you mean "title"?`},
		{"- {id: a, run: x, if: 'first(steps.test.output.found).‸titel == \"\"'}", `did you mean "title"?`},
		{"- {id: a, run: x, if: input.files.‸length > 0}", "write len(input.files)"},
		{"- {id: a, run: x, if: ‸lenn(input.files) > 0}", `did you mean "len"?`},
		{"- {id: a, run: x, if: ‸input.task}", "but this is a string"},
		{"- {id: a, run: x, if: input.task ‸== 1}", "mismatched types string and int"},
		{"- {id: a, run: x, if: input.task ‸= 1}", "compare with =="},
		{"- {id: a, run: x, if: ‸'${{ steps.test.ok }}'}", `write if: "steps.test.ok"`},
		{"- {id: a, prompt: '${{ ‸now() }}'}", "now() is not available"},
		{"- {id: a, prompt: 'a ‸${{ input.task }'}", "never closed"},
		{"- {id: a, prompt: '‸${{ }}'}", "holds no expression"},
		{"- {id: a, prompt: '${{ ‸item }}'}", "only in the steps of an `each`"},
		{"- {id: a, each: {in: ‸input.task}, steps: [{id: b, run: x}]}", "must be a list"},
		{
			"- {id: a, each: {in: steps.test.output.found}, steps: [{id: b, prompt: '${{ item.‸tilte }}'}]}",
			`did you mean "title"?`,
		},
		{
			"- {id: a, each: {in: input.files}, steps: [{id: b, run: x}], finally: [{id: c, if: ‸index > 0, run: x}]}",
			"only in the steps",
		},
		{
			"- {id: a, each: {in: input.files}, steps: [{id: b, run: x}]}\nreturns: ${{ map(steps.a.items, .b.‸txt) }}",
			`did you mean "text"?`,
		},
	})
}

func TestPlacesInsideScalars(t *testing.T) {
	for _, prompt := range []string{
		"|\n    One é.\n\n      Two ${{ input.task }} and ${{ 'é' + input.‸tsak }}\n",
		">- # a comment\n    One\n    two\n\n    ${{\n      input.‸tsak }}\n",
		"plain é\n    and more ${{ input.‸tsak }}",
		`"a\n\"b\" \u00e9\t\\ ${{ input.‸tsak }}"`,
		"'it''s\n    ''${{ input.‸tsak }}'",
		"&p !!str ${{ input.‸tsak }}",
	} {
		refused(t, "a.loop.yaml", head+"- id: a\n  prompt: "+prompt, `did you mean "task"?`)
	}
}

func TestReferencesThatNeverHaveAValue(t *testing.T) {
	const b = "{id: b, run: x}"
	refusedSteps(t, [][2]string{
		{"- {id: a, run: x, if: steps.‸b.ok}\n- " + b, "runs later"},
		{"- {id: a, prompt: '${{ steps.‸b.diff }}'}\n- " + b, "runs later"},
		{"- {id: a, prompt: '${{ steps.‸a.text }}'}", "its `contract` can"},
		{"- {id: a, if: steps.‸b.ok, steps: [" + b + "]}", "runs later"},
		{"- {id: a, steps: [{id: b, run: x, if: steps.‸a.ok}]}", "has not ended"},
		{
			"- {id: r, repeat: {max: 2}, steps: [{id: a, prompt: '${{ steps.‸b.text }}'}, " + b + "]}",
			"the repeat's `feedback`",
		},
		{
			"- {id: r, repeat: {max: 2, until: steps.‸c.ok}, steps: [" + b + "], finally: [{id: c, run: x}]}",
			"runs later",
		},
		{
			"- {id: p, parallel: true, steps: [" + b + ", {id: c, steps: [{id: d, run: x, if: steps.‸b.ok}]}]}",
			"at the same time",
		},
		{
			"- {id: e, each: {in: input.files}, steps: [" + b + "]}\n- {id: c, run: x, if: steps.‸b.ok}",
			"map(steps.e.items, #.b.ok)",
		},
		{
			"- {id: e, each: {in: input.files}, steps: [" + b + "], finally: [{id: c, run: x, if: steps.‸b.ok}]}",
			"once for each item",
		},
	})
}

func TestOverlappingWrites(t *testing.T) {
	refusedSteps(t, [][2]string{
		{
			"- {id: p, parallel: true, steps: [{id: a, run: x, writes: ['**']}, {id: b, steps: [{id: c, run: x, writes: [‸src/a/*.go]}]}]}",
			`"**" and "src/a/*.go"`,
		},
		{
			"- {id: p, parallel: true, steps: [{id: a, run: x, writes: [src/a.go]}, {id: b, run: x, writes: [‸src]}]}",
			"worktree: true",
		},
		{
			"- {id: e, each: {in: input.files, concurrency: 2}, steps: [{id: a, run: x, writes: ['${{ item }}', ‸go.sum]}]}",
			`may write "go.sum" in each`,
		},
	})
}

func TestJSONFaults(t *testing.T) {
	for _, c := range [][2]string{
		{"{\n\t\"steps\": [{\"id\": \"é\" ‸\"run\": \"x\"}]}", "not valid JSON"},
		{`{"steps": [{"id": "a", "run": "x", ‸"run": "y"}]}`, "appears twice"},
		{`{"steps": [{"id": "a", "prompt": "\ud83d\ude00\/\n${{ run.‸di }}"}]}`, "did you mean"},
		{strings.Repeat("[", 128) + "‸" + strings.Repeat("[", 1<<20), "nest deeper than the limit"},
	} {
		refused(t, "a.loop.json", c[0], c[1])
	}
}

func TestLimits(t *testing.T) {
	laughs := "steps: [{id: a, run: x}]\nreturns:\n- &a0 [x, x, x, x, x, x, x, x, x]\n"
	blocks := "{id: a, run: x}"
	for i := range 17 {
		laughs += fmt.Sprintf("- &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
		if blocks = fmt.Sprintf("{id: b%d, steps: [%s]}", i, blocks); i == 15 {
			parse(t, "steps: ["+blocks+"]")
		}
	}
	for _, c := range [][2]string{
		{laughs, "aliases expand the file"},
		{"steps: [" + blocks + "]", "nested 17 deep, over the limit of 16"},
		{"returns: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "nest deeper than the limit"},
		{"returns: " + strings.Repeat("[", 80_000), "nest deeper than the limit"},
		{strings.Repeat("#", 4<<20+1), "4194305 bytes, over the limit of 4 MiB"},
		{"steps: [{id: a, run: x, if: " + strings.Repeat("(", 20_000) + "}]", "over the limit of 16 KiB"},
		{"steps:\n" + strings.Repeat("- {run: x}\n", 5000), "more faults than these 100"},
		{"# nothing\n", "the file is empty"},
	} {
		if _, err := spec.Parse("a.loop.yaml", c[0]); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("got %.300v, want %q", err, c[1])
		}
	}
}

func TestAllFaultsComeTogetherInOrder(t *testing.T) {
	_, err := spec.Parse(
		"a.loop.yaml",
		"steps:\n- {id: a, prompt: '${{ run.idd + run.dirr }}'}\n- {id: b, run: x, if: ! true}\n- {id: c, rnu: x}\nbudget: 5",
	)
	var got []string
	for _, f := range faults(t, err) {
		got = append(got, fmt.Sprint(f.Line, ":", f.Col))
	}
	if want := "[2:28 2:38 3:23 4:11 5:9]"; fmt.Sprint(got) != want {
		t.Fatalf("got %v, want %s\n%v", got, want, err)
	}
}
