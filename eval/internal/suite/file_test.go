package suite

import (
	"encoding/json"
	"strings"
	"testing"
)

// Whatever is read without a fault has cases that can be told apart, and whose check reaches the loop as it was written.
func FuzzParseSuite(f *testing.F) {
	f.Add("loop: fix\ntrials: 3\nvariants: {none: [], new: {offer: [a]}}\ncases:\n  - {id: a, skill: none}\n  - input: 1\n")
	f.Add("check: |\n  #!/bin/sh\n  test -f 'a b'\nhidden: {commit: HEAD, paths: ['t/**']}\ncases: [{input: {task: x}}]\n")
	f.Add("cases:\n  - &a {id: a, input: &i {task: x, n: [0x1, ~]}, check: \" true\\n\"}\n  - {input: *i, check: ~}\n")
	f.Add(`{"cases": [{"input": {"task": "x"}, "check": "exit 0", "hidden": null},]}`)
	task, err := TaskLoop(f.TempDir())
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse("a.eval.yaml", strings.ToValidUTF8(text, "\uFFFD"))
		if err != nil {
			return
		}
		if len(s.Cases) == 0 || s.Trials < 0 {
			t.Fatalf("it has %d cases and %d trials", len(s.Cases), s.Trials)
		}
		seen := map[string]bool{"": true}
		for _, c := range s.Cases {
			if seen[c.ID] || c.Input != nil && !json.Valid(c.Input) {
				t.Fatalf("case %q has no id of its own, or its input is not JSON: %s", c.ID, c.Input)
			}
			seen[c.ID] = true
			if strings.TrimSpace(c.Check) == "" {
				continue
			}
			// A check may be refused, as the text of any step may.
			if checked, err := c.WithCheck(task); err == nil {
				steps := checked.Finally[0].Loop.Steps
				if got := steps[len(steps)-1].Run.Shell; got != c.Check {
					t.Errorf("the check %q became %q", c.Check, got)
				}
			}
		}
	})
}
