package history

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/vernier-loops/vernier/journal"
)

// list gives "id=status" for each run, and the warnings.
func list(t *testing.T, root string, f Filter) (runs, warnings string) {
	t.Helper()
	f.Warn = func(message string) { warnings += message + "\n" }
	all, err := List(root, f)
	must(t, err)
	for _, r := range all {
		runs += fmt.Sprintf("%s=%s ", r.RunID, r.Status)
	}
	return strings.TrimSpace(runs), warnings
}

func TestStatusesAndFilters(t *testing.T) {
	root := t.TempDir()
	step, resumed := try{step: "a", executor: "claude"}.records(), records{{Type: journal.TypeResumed}}
	record(t, root, "done", 1, journal.Meta{}, step, ends(journal.Done))
	record(t, root, "parked", 2, journal.Meta{LoopID: "ship"}, ends(journal.NeedsHuman))
	record(t, root, "killed", 3, journal.Meta{}, ends(journal.NeedsHuman), resumed, step[:1])
	lock, err := journal.Acquire(record(t, root, "live", 4, journal.Meta{}, ends(journal.NeedsHuman)))
	must(t, err)
	defer func() { must(t, lock.Release()) }()
	record(t, root, "trial", 5, journal.Meta{Trial: &journal.Trial{EvalID: "e"}}, ends(journal.Done))
	must(t, os.Mkdir(filepath.Join(root, "runs", "no journal"), 0o700))
	must(t, os.WriteFile(filepath.Join(root, "runs", ".DS_Store"), nil, 0o600))
	for want, f := range map[string]Filter{
		"live=running killed=interrupted parked=needs_human done=done": {},
		"parked=needs_human":      {Loop: "ship"},
		"done=done":               {Status: journal.Done, Limit: 1},
		"trial=done live=running": {Trials: true, Limit: 2},
	} {
		if got, warnings := list(t, root, f); got != want || warnings != "" {
			t.Errorf("%+v: got %s %s", f, got, warnings)
		}
	}
	if r := Describe(filepath.Join(root, "runs", "live")); r.Status != journal.Running || r.PID != os.Getpid() {
		t.Errorf("got %+v", r)
	}
	if _, err := List(root, Filter{Status: "stoped"}); err == nil || !strings.Contains(err.Error(), `"stopped"`) {
		t.Errorf("got %v", err)
	}
}

func TestListingAnEmptyRootWritesNothing(t *testing.T) {
	root := t.TempDir()
	runs, err := List(root, Filter{})
	if left, _ := os.ReadDir(root); err != nil || runs == nil || len(runs)+len(left) != 0 {
		t.Errorf("got %v, %v, %v", runs, left, err)
	}
}

func TestTheJournalsOverruleTheIndex(t *testing.T) {
	root := t.TempDir()
	for i, id := range []string{"resumed", "deleted", "edited", "newer"} {
		record(t, root, id, i, journal.Meta{}, ends(journal.NeedsHuman))
	}
	w, _, err := journal.Open(filepath.Join(root, "runs", "resumed", journal.FileName))
	must(t, err)
	must(
		t,
		errors.Join(w.Append(&ends(journal.Stopped)[0]), w.Close(),
			os.RemoveAll(filepath.Join(root, "runs", "deleted"))),
	)
	place(t, root, "edited",
		bytes.Replace(read(t, root, "runs", "edited", journal.FileName), []byte("needs_human"), []byte("done"), 1))
	place(t, root, "newer", []byte(`{"type":"meta","format":99}`+"\n"))
	place(t, root, "my-loop-20190101000000-abcdef", nil)
	for range 2 {
		if got, _ := list(
			t, root, Filter{},
		); got != "newer=unreadable edited=damaged resumed=stopped my-loop-20190101000000-abcdef=interrupted" {
			t.Errorf("got %s", got)
		}
	}
	if r := Describe(
		filepath.Join(root, "runs", "edited"),
	); r.LoopID != "fix" ||
		!strings.Contains(r.Problem, "journal.jsonl:2:") {
		t.Errorf("got %+v", r)
	}
	if report, err := Stats(root,
		StatsOptions{}); err != nil || report.Runs != 2 || report.Skipped != 2 ||
		report.Loops[1].LoopID != "my-loop" {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestATallyThatMissedRecordsIsNotStored(t *testing.T) {
	root := t.TempDir()
	dir := record(t, root, "run", 0, journal.Meta{}, ends(journal.NeedsHuman), ends(journal.Done))
	all, err := journal.Read(filepath.Join(dir, journal.FileName))
	must(t, err)
	for _, part := range []records{all[:2], all[2:]} {
		var tally Tally
		for i := range part {
			tally.Add(&part[i])
		}
		tally.Store(root, dir)
		if got, _ := list(t, root, Filter{Loop: "fix"}); got != "run=done" {
			t.Errorf("got %q", got)
		}
	}
}

func TestRunsOfTheNodeTool(t *testing.T) {
	whole := string(read(t, "../../testdata/node-journal.jsonl"))
	for text, want := range map[string]journal.Status{
		whole: journal.Done,
		strings.Replace(whole, `"success"`, `"failure"`, 1): journal.Stopped,
		strings.Replace(whole, `"stop"`, `"escalate"`, 1):   journal.NeedsHuman,
		whole[:len(whole)-20]:                               journal.Interrupted,
	} {
		root := t.TempDir()
		place(t, root, "old", []byte(text))
		runs, err := List(root, Filter{Warn: func(message string) { t.Error(message) }})
		must(t, err)
		if r := runs[0]; r.Status != want || !r.Legacy || r.LastStep != "draft" || r.Totals.InputTokens != 800 ||
			r.Totals.CostUSD != nil {
			t.Errorf("want %s, got %+v", want, r)
		}
	}
}

func TestABadIndexIsRebuiltWithAWarning(t *testing.T) {
	root := many(t, 40)
	path, sound := filepath.Join(root, "index.db"), read(t, root, "index.db")
	want, _ := list(t, root, Filter{})
	for name, c := range map[string]struct {
		harm    func() error
		warning string
	}{
		"deleted":   {func() error { return os.Remove(path) }, "missing"},
		"emptied":   {func() error { return os.Truncate(path, 0) }, "missing"},
		"garbage":   {func() error { return os.WriteFile(path, bytes.Repeat([]byte("junk"), 9000), 0o600) }, "damaged"},
		"truncated": {func() error { return os.Truncate(path, 4*int64(os.Getpagesize())) }, "damaged"},
		"edited": {func() error {
			return os.WriteFile(path, bytes.ReplaceAll(sound, []byte("done"), []byte("dune")), 0o600)
		}, "damaged"},
		"a folder": {func() error { return errors.Join(os.Remove(path), os.Mkdir(path, 0o700)) }, "damaged"},
		"another version": {func() error {
			return journal.IndexOf(root).Put(map[string][]byte{"fix-20200101000000-000001": {summaryVersion + 1}})
		}, "another version"},
	} {
		must(t, errors.Join(os.WriteFile(path, sound, 0o600), c.harm()))
		if got, warnings := list(t, root, Filter{}); got != want || !strings.Contains(warnings, c.warning) {
			t.Errorf("%s: got %.60s, and the warnings %q", name, got, warnings)
		}
		if got, warnings := list(t, root, Filter{}); got != want || warnings != "" {
			t.Errorf("%s, the next time: got %.60s, and the warnings %q", name, got, warnings)
		}
	}
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	must(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	record(t, root, "late", 1, journal.Meta{}, ends(journal.Done))
	if got, warnings := list(t, root, Filter{}); got != "late=done "+want || !strings.Contains(warnings, "locked") {
		t.Errorf("locked: got %.60s, and the warnings %q", got, warnings)
	}
}

func TestNoFlippedBitInTheIndexChangesAnAnswer(t *testing.T) {
	root := many(t, 40)
	sound, pageSize := read(t, root, "index.db"), os.Getpagesize()
	pages := len(bytes.TrimRight(sound, "\x00"))/pageSize + 1
	want, err := Stats(root, StatsOptions{By: BySkill})
	must(t, err)
	dir := filepath.Join(root, "runs", "fix-20200101000000-000007")
	var tally Tally
	must(t, journal.Scan(filepath.Join(dir, journal.FileName), tally.Add))
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		// The start of a page holds its links and lengths.
		at, harmed := random.IntN(pages)*pageSize+random.IntN(80), bytes.Clone(sound)
		harmed[at] ^= 1 << random.IntN(8)
		must(t, os.WriteFile(filepath.Join(root, "index.db"), harmed, 0o600))
		if round%2 == 0 {
			tally.Store(root, dir)
		}
		if got, err := Stats(root, StatsOptions{By: BySkill}); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("a flip in byte %d gave %+v, %v", at, got, err)
		}
	}
}

func TestConcurrentDriversLoseNothing(t *testing.T) {
	root := t.TempDir()
	var all sync.WaitGroup
	for i := range 32 {
		all.Go(func() {
			id := fmt.Sprintf("run%02d", i)
			record(t, root, id, i, journal.Meta{}, ends(journal.Done))
			if got, warnings := list(t, root,
				Filter{}); !strings.Contains(got, id+"=done") ||
				strings.Contains(got+warnings, "damaged") {
				t.Errorf("%s: got %s %s", id, got, warnings)
			}
		})
	}
	all.Wait()
	if got, _ := list(t, root, Filter{}); strings.Count(got, "=done") != 32 {
		t.Errorf("got %s", got)
	}
}

func TestFind(t *testing.T) {
	root := t.TempDir()
	if _, err := Find(root, "last"); err == nil || !strings.Contains(err.Error(), "no runs") {
		t.Errorf("got %v", err)
	}
	record(t, root, "fix-1-aaa", 2, journal.Meta{})
	record(t, root, "fix-1-aaab", 1, journal.Meta{})
	record(t, root, "ship-2-ccc", 3, journal.Meta{Trial: &journal.Trial{}})
	for ref, want := range map[string]string{"last": "fix-1-aaa", "fix-1-aaa": "fix-1-aaa", "aab": "fix-1-aaab", "sh": "ship-2-ccc"} {
		if dir, err := Find(root, ref); err != nil || dir != filepath.Join(root, "runs", want) {
			t.Errorf("%s: got %s, %v", ref, dir, err)
		}
	}
	for ref, want := range map[string]string{
		"fix": "fits 2 runs: fix-1-aaa, fix-1-aaab", "ship-2-cdc": `"ship-2-ccc"`, "": "no run", "../runs/fix-1-aaa": "no run",
	} {
		var failure *RefError
		if _, err := Find(root, ref); !errors.As(err, &failure) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", ref, err)
		}
	}
}
