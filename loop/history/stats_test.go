package history

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/journal"
)

func brief(name string, o Outcomes) string {
	cost, _ := json.Marshal(o.CostUSD)
	return fmt.Sprintf(
		"%s: %d runs, %d tries +%d -%d, first %d/%d, %d in, $%s, %d unknown",
		name,
		o.Runs,
		o.Attempts,
		o.Passed,
		o.Failed,
		o.FirstPassed,
		o.FirstAttempts,
		o.InputTokens,
		cost,
		o.UnknownCostAttempts,
	)
}

func TestStats(t *testing.T) {
	root, paid := t.TempDir(), used(1000, 100, new(0.1))
	record(t, root, "one", 1, journal.Meta{},
		try{step: "write", executor: "claude", digest: "old", cause: journal.CauseFailed, usage: paid}.records(),
		try{step: "write", executor: "claude", digest: "old", number: 2, usage: paid}.records(),
		try{step: "test", executor: journal.ScriptExecutor}.records(),
		try{step: "write", executor: "claude", digest: "old", pass: 2, usage: paid}.records(), ends(journal.Done))
	record(
		t,
		root,
		"two",
		2,
		journal.Meta{},
		try{step: "test", executor: journal.ScriptExecutor, reused: true, usage: paid}.records(),
		try{
			step:     "write",
			executor: "codex",
			digest:   "new",
			cause:    journal.CauseOutage,
			usage:    used(0, 0, new(0.0)),
		}.records(),
		try{step: "write", executor: "codex", digest: "new", number: 2, usage: used(2000, 500, nil)}.records(),
		try{step: "review", executor: "codex"}.records()[:1],
	)
	record(t, root, "trial", 3, journal.Meta{Trial: &journal.Trial{}},
		try{step: "write", executor: "claude", usage: paid}.records())
	record(t, root, "other", 0, journal.Meta{LoopID: "ship"}, ends(journal.Stopped))

	for _, c := range []struct {
		options StatsOptions
		want    []string
	}{
		{StatsOptions{}, []string{
			"fix: 1/2 = 0.5, 1.5 passes",
			"write: 2 runs, 5 tries +3 -1, first 2/3, 5000 in, $0.3, 1 unknown",
			"review: 1 runs, 1 tries +0 -0, first 0/0, 0 in, $null, 1 unknown",
			"test: 1 runs, 1 tries +1 -0, first 1/1, 0 in, $0, 0 unknown",
			"ship: 0/1 = 0, 1 passes",
		}},
		{StatsOptions{Loop: "ship", Last: 1}, []string{"ship: 0/1 = 0, 1 passes"}},
		{StatsOptions{By: BySkill}, []string{
			"style@old loaded 3: 1 runs, 3 tries +2 -1, first 1/2, 3000 in, $0.3, 0 unknown",
			"style@new loaded 2: 1 runs, 2 tries +1 -0, first 1/1, 2000 in, $null, 1 unknown",
		}},
		{StatsOptions{By: ByExecutor, Last: 1, Prices: &Prices{Input: 2, Output: 10}}, []string{
			"codex: 1 runs, 3 tries +1 -0, first 1/1, 2000 in, $0.009, 1 unknown",
		}},
	} {
		report, err := Stats(root, c.options)
		must(t, err)
		var got []string
		for _, l := range report.Loops {
			if c.options.By == "" {
				got = append(
					got,
					fmt.Sprintf("%s: %d/%d = %v, %v passes",
						l.LoopID, l.Succeeded, l.Runs, l.SuccessRate, l.MeanIterations),
				)
				for _, s := range l.Steps {
					got = append(got, brief(s.StepID, s.Outcomes))
				}
			}
		}
		for _, s := range report.Skills {
			got = append(got, brief(fmt.Sprintf("%s@%s loaded %d", s.Name, s.Digest, s.Loaded), s.Outcomes))
		}
		for _, e := range report.Executors {
			got = append(got, brief(e.ExecutorID, e.Outcomes))
		}
		if !slices.Equal(got, c.want) || (report.Note != "") != (c.options.By == BySkill) {
			t.Errorf("%+v: got\n%s\n%s", c.options, strings.Join(got, "\n"), report.Note)
		}
	}
	for _, o := range []StatsOptions{{By: "skills"}, {Last: -1}, {Prices: &Prices{Input: -1}}} {
		if _, err := Stats(root, o); err == nil {
			t.Errorf("%+v was accepted", o)
		}
	}
}

func TestAnOfferedSkillCountsOnlyWhenLoaded(t *testing.T) {
	root, attempt := t.TempDir(), try{step: "a", executor: "claude", usage: used(5, 5, nil)}.records()
	attempt[0].Started.Skills = &journal.Delivery{
		Offered: []journal.Skill{{Name: "taken", Digest: "d"}, {Name: "left"}},
	}
	attempt[1].Result.Skills = []journal.SkillLoad{
		{Name: "taken", Evidence: "served", Offered: true},
		{Name: "left", Evidence: "none", Offered: true},
	}
	record(t, root, "run", 0, journal.Meta{}, attempt)
	report, err := Stats(root, StatsOptions{By: BySkill})
	must(t, err)
	if s := report.Skills; len(s) != 1 ||
		brief(s[0].Name, s[0].Outcomes) != "taken: 1 runs, 1 tries +1 -0, first 1/1, 5 in, $null, 1 unknown" {
		t.Errorf("got %+v", s)
	}
}
