package replay

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
)

var awkwardText = rapid.Custom(func(t *rapid.T) string {
	parts := []string{
		"a",
		"b",
		"\n",
		"\n",
		"\n",
		" ",
		"\t",
		"\r\n",
		"@@ ",
		"\\",
		"-",
		"+",
		"#",
		": ",
		"é",
		"\u2028",
		"<<",
		"null",
		"\x1b",
		"\ufeff",
		"---",
	}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 40).Draw(t, "parts"), "")
})

func TestAnyTextSurvivesItsFile(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		given := text(awkwardText.Draw(t, "text"))
		r := &Recording{
			Format: format,
			Loop:   "fix",
			Steps:  []*entry{{At: "a#1", Prompt: given, Agent: &reply{Changes: []file{{Path: "f", Text: &given}}}}},
		}
		raw, err := r.encode()
		if err != nil {
			t.Fatal(err)
		}
		if back, err := parse(string(raw)); err != nil || !reflect.DeepEqual(back, r) {
			t.Fatalf("%v:\n%s", err, raw)
		}
	})
}

func TestAPatchFindsItsLinesAfterOthersHaveMoved(t *testing.T) {
	was := "1\n2\n3\n4\n\n6\n7\n8\n9"
	patch := diffLines(was, strings.Replace(was, "6", "six", 1))
	if got, err := applyPatch("new\nnew\n"+was, patch); got != "new\nnew\n1\n2\n3\n4\n\nsix\n7\n8\n9" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := applyPatch(strings.Replace(was, "6", "other", 1), patch); err == nil {
		t.Error("it applied to lines that are gone")
	}
}

func TestBadRecordings(t *testing.T) {
	const head = "format: 1\nloop: fix\n"
	for content, want := range map[string]string{
		"":                                      "no `format`",
		head + "step: []":                       "there is no key `step`",
		head + "ignore: ['(']":                  "`ignore`",
		head + "steps: [{at: a}, {at: a}]":      "an `at` of its own",
		head + "start: [{path: ../x, text: a}]": "not a path inside",
		head + "start: [{path: x}]":             "exactly one of",
	} {
		if _, err := parse(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func TestOnlyWholePathsAreHidden(t *testing.T) {
	p := marks{{homeMark, "/ann"}, {workdirMark, "/ann/app"}}
	const given = `/ann/app/x /ann/y src/ann /anna "a\n/ann"`
	want := text(workdirMark + `/x ` + homeMark + `/y src/ann /anna "a\n` + homeMark + `"`)
	if got := p.hide(given); got != want || p.reveal(got) != given {
		t.Errorf("got %s", got)
	}
}

func FuzzRecording(f *testing.F) {
	f.Add(
		"format: 1\nloop: fix\nsteps: [{at: a#1, agent: {changes: [{path: f, patch: \"@@ -1 +1 @@\\n-a\\n+b\\n\\\\ No newline\"}]}}]",
	)
	f.Fuzz(func(t *testing.T, content string) {
		r, err := parse(content)
		if err != nil {
			return
		}
		for _, e := range r.Steps {
			for i := 0; e.Agent != nil && i < len(e.Agent.Changes); i++ {
				_, _ = applyPatch("a\n", string(e.Agent.Changes[i].Patch))
			}
		}
		if diff := r.compare(r).Diff; diff != "" {
			t.Errorf("it differs from itself: %s", diff)
		}
	})
}
