package history

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/journal"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type records = []journal.Record

// try is one attempt. An empty cause passes.
type try struct {
	step, executor string
	pass, number   int
	cause          journal.Cause
	usage          journal.Usage
	digest         string
	reused         bool
}

func (a try) records() records {
	pass, number := max(a.pass, 1), max(a.number, 1)
	place := journal.Place{
		StepID:    a.step,
		Address:   fmt.Sprintf("r[%d]/%s#%d", pass, a.step, number),
		Iteration: pass,
		Attempt:   number,
	}
	started, result := &journal.Started{ExecutorID: a.executor}, &journal.Result{Usage: a.usage}
	if a.digest != "" {
		started.Skills = &journal.Delivery{Resolved: []journal.Skill{{Name: "style", Digest: a.digest}}}
		result.Skills = []journal.SkillLoad{{Name: "style", Evidence: "invoked"}}
	}
	decision := &journal.Decision{Kind: journal.Continue, Cause: a.cause}
	if a.cause != "" {
		decision.Kind = journal.Retry
	}
	return records{
		{Type: journal.TypeStepStarted, Place: place, Reused: a.reused, Started: started},
		{Type: journal.TypeStepResult, Place: place, Reused: a.reused, Result: result},
		{Type: journal.TypeDecision, Place: place, Reused: a.reused, Decision: decision},
	}
}

func used(in, out int, cost *float64) journal.Usage {
	return journal.Usage{InputTokens: in, OutputTokens: out, CostUSD: cost, DurationMs: 10}
}

func ends(status journal.Status) records {
	return records{{Type: journal.TypeStatus, Outcome: &journal.Outcome{Status: status}}}
}

// record writes a run as a driver does. Runs begin `hour` hours after the start of 2020.
func record(t testing.TB, root, id string, hour int, meta journal.Meta, parts ...records) (dir string) {
	dir = filepath.Join(root, "runs", id)
	must(t, os.MkdirAll(dir, 0o700))
	w, err := journal.Create(filepath.Join(dir, journal.FileName))
	must(t, err)
	if meta.RunID = id; meta.LoopID == "" {
		meta.LoopID = "fix"
	}
	var tally Tally
	for _, part := range append([]records{{{Type: journal.TypeMeta, Meta: &meta}}}, parts...) {
		for _, r := range part {
			r.At = time.Date(2020, 1, 1, hour, 0, 0, 0, time.UTC)
			must(t, w.Append(&r))
			tally.Add(&r)
		}
	}
	must(t, w.Close())
	tally.Store(root, dir)
	return dir
}

// place puts a journal where a run's would be.
func place(t testing.TB, root, id string, text []byte) {
	must(t, os.MkdirAll(filepath.Join(root, "runs", id), 0o700))
	must(t, os.WriteFile(filepath.Join(root, "runs", id, journal.FileName), text, 0o600))
}

func read(t testing.TB, path ...string) []byte {
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return text
}

// many makes n finished runs of three steps, one of them with a skill.
func many(t testing.TB, n int) (root string) {
	root = t.TempDir()
	text := read(t, record(
		t,
		t.TempDir(),
		"model",
		0,
		journal.Meta{},
		try{
			step:     "implement",
			executor: "claude",
			usage:    used(9000, 700, new(0.04)),
			digest:   fmt.Sprintf("sha256:%064d", 1),
		}.records(),
		try{step: "test", executor: journal.ScriptExecutor}.records(),
		try{
			step:     "review",
			executor: "codex",
			usage:    used(5000, 200, nil),
		}.records(),
		ends(journal.Done),
	), journal.FileName)
	for i := range n {
		place(t, root, fmt.Sprintf("fix-20200101000000-%06x", i), text)
	}
	_, err := List(root, Filter{})
	must(t, err)
	return root
}

func Benchmark10000Runs(b *testing.B) {
	root := many(b, 10000)
	dir := filepath.Join(root, "runs", "fix-20200101000000-000001")
	var tally Tally
	must(b, journal.Scan(filepath.Join(dir, journal.FileName), tally.Add))
	for name, work := range map[string]func() error{
		"List":  func() error { _, err := List(root, Filter{}); return err },
		"Stats": func() error { _, err := Stats(root, StatsOptions{By: BySkill}); return err },
		"Store": func() error { tally.Store(root, dir); return nil },
		"Rebuild": func() error {
			must(b, journal.IndexOf(root).Drop())
			_, err := List(root, Filter{})
			return err
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, work())
			}
		})
	}
}
