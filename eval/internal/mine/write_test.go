package mine

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/eval/internal/suite"
)

// Whatever a commit's message holds, the suite gives it back.
func FuzzATaskReadsBackTheSame(f *testing.F) {
	for _, task := range []string{
		"Fix #12: x", "a\n\n\tindented\n  - b", "\t a\nb", "! tag", "1e5", "null", "${{ x }}", "a \nb\u2028c\x1b[0m", "é\r\n",
	} {
		f.Add(task)
	}
	f.Fuzz(func(t *testing.T, task string) {
		if !utf8.ValidString(task) {
			return
		}
		// An id of digits must stay text.
		c := suiteCase{ID: "0123456789e1", Input: map[string]text{"task": text(task)}, Check: "! false"}
		c.Hidden = suiteHidden{Commit: "a", Paths: []string{"**/*.{a,b}", "!x", `\[id\].ts`}}
		for _, name := range []string{"s.yaml", "s.json"} {
			raw, err := suiteFile{Cases: []suiteCase{c}}.encode(name)
			if err != nil {
				t.Fatal(err)
			}
			s, err := suite.Parse(name, string(raw))
			if err != nil {
				t.Fatalf("%v\n%s", err, raw)
			}
			var input struct{ Task string }
			got := s.Cases[0]
			if err := json.Unmarshal(got.Input, &input); err != nil || input.Task != task || got.ID != c.ID {
				t.Errorf("got case %q with task %q, %v from\n%s", got.ID, input.Task, err, raw)
			}
		}
	})
}
