package spec_test

import (
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/loop/spec"
)

func TestFaultsOfArtifacts(t *testing.T) {
	refusedSteps(t, [][2]string{
		{"- {id: a, prompt: p, artifacts: [‸../plan.md]}", "leaves the folder of artifacts"},
		{"- {id: a, prompt: p, artifacts: [‸notes/]}", "is a folder"},
		{`- {id: a, prompt: p, artifacts: [‸"*.md"]}`, "is a pattern"},
		{`- {id: a, prompt: p, artifacts: ‸"a.md, b.md"}`, "takes a list"},
		{`- {id: a, prompt: p, artifacts: [‸"${{ run.artifacts }}/plan.md"]}`, "write only the name"},
		{"- {id: a, prompt: p, artifacts: [‸plan.md~]}", "editors or git"},
		{"- {id: a, prompt: p, reads: ‸false, artifacts: [plan.md]}", "cannot have `artifacts`"},
		{"- {id: a, ask: q, edit: ‸/etc/hosts}", "leaves the folder of artifacts"},
		{"- {id: a, prompt: p, ‸edit: plan.md}", "it is for an `ask` step"},
		{"- {id: e, each: {in: '1..2', concurrency: 2}, worktree: true, steps: [{id: a, run: x, artifacts: [‸r]}]}",
			"put ${{ index }} or ${{ item }} in the name"},
		{"- {id: p, parallel: true, steps: [{id: a, run: x, artifacts: [r]}, {id: b, run: x, artifacts: [‸R/s]}]}",
			`overlap: "r" and "R/s"`},
		{"- {id: p, parallel: true, steps: [{id: a, run: x, artifacts: [r]}, {id: b, ask: q, edit: ‸./r}]}", "overlap"},
		{"- {id: p, parallel: true, steps: [{id: a, run: x, artifacts: [r/s/t]}, {id: b, run: x, artifacts: [r/u, ‸r/S]}]}",
			`overlap: "r/s/t" and "r/S"`},
	})
}

func TestNamesOfArtifactsAreRendered(t *testing.T) {
	l := must(spec.Parse("a.loop.yaml", `
input: {one: string, many: "string[]"}
steps: [{id: a, run: x, artifacts: ["./notes/${{ input.one }}.md", "${{ input.many }}"]}]`))
	for _, c := range []struct{ one, many, want string }{
		{"a [1]*", "b", "b|notes/a [1]*.md"},
		{"a", "notes//a.md", "notes/a.md"},
		{"../../x", "b", "leaves the folder"},
		{"", "b", "needs a name from input.one"},
		{"a", "two\nlines", "line break"},
	} {
		names, err := l.Steps[0].ArtifactNames(spec.Env{Input: map[string]any{"one": c.one, "many": []any{c.many}}})
		if err == nil && strings.Join(names, "|") != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q and %q give %q, %v; want %s", c.one, c.many, names, err, c.want)
		}
	}
}
