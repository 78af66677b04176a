package spec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/loop/spec"
)

const endless = `steps: [{id: a, run: x, if: "let r = 1..1000; all(r, all(r, all(r, all(r, true))))"}]`

func TestAnEndlessExpressionIsEnded(t *testing.T) {
	stop := make(chan struct{})
	close(stop)
	today, pinned := parse(t, endless), must(pinnedByFirstRelease(endless).Load())
	for _, c := range []struct {
		loop *spec.Loop
		env  spec.Env
		want string
	}{
		{today, spec.Env{}, "a.loop.yaml:1:30: the expression looks at more than"},
		{today, spec.Env{Stop: stop}, "was interrupted"},
		{pinned, spec.Env{Stop: stop}, "was interrupted"},
		{pinned, spec.Env{Timeout: time.Millisecond}, "timed out after 1ms"},
	} {
		if got := outcome(c.loop.Steps[0].If.Bool(c.env)); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestCountingChangesNoResult(t *testing.T) {
	for code, want := range map[string]string{
		"filter(1..9, # > 3)[0]":                    "4",
		"filter(1..9, # > 3) | last()":              "9",
		"len(filter(1..9, # > 3))":                  "6",
		"map(filter(1..4, # > 2), # * 10)":          "[30,40]",
		"sum(map(1..3, # * 2))":                     "12",
		"sum(1..3, # * #)":                          "14",
		"reduce(1..4, #acc * #, 1)":                 "24",
		"sortBy([2, 3, 1], -#)":                     "[3,2,1]",
		"map(1..2, #index)":                         "[0,1]",
		"map(1..2, {let d = # * 2; d + 1})":         "[3,5]",
		"all(1..3, # > 0) and all(1..3, # < 3)":     "false",
		"count(1..5, # > 1) > 3":                    "true",
		"findIndex([{a: 1}, {a: 2}], .a == 2)":      "1",
		"map([[1], [2, 3]], count(#, # in [1, 3]))": "[1,1]",
	} {
		equal(t, outcome(probe(t, "prompt: "+quoted("${{ "+code+" }}")).Prompt.Render(input())), want)
	}
}

func TestALargeSchemaIsRefusedUnlessPinned(t *testing.T) {
	// The parts lie under a keyword that the compiler passes over, so that the test is quick.
	large := `{"x-parts": [` + strings.Repeat("{},", 4000) + `{}]}`
	var fields strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&fields, "f%d: string, ", i)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{"large.json": large, "outer.json": `{"items": {"$ref": "large.json"}}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, output := range []string{"{" + fields.String() + "}", "large.json", "outer.json"} {
		_, err := spec.Parse(filepath.Join(dir, "a.loop.yaml"), "steps: [{id: a, run: x, output: "+output+"}]")
		if err == nil || !strings.Contains(err.Error(), "fields and other parts, over the limit of 4000") {
			t.Errorf("%.20s: %v", output, err)
		}
	}
	b := pinnedByFirstRelease("steps: [{id: a, run: x, output: large.json}]")
	b.Files["large.json"] = large
	must(b.Load())
}
