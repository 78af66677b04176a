package history

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

func TestPruneChooses(t *testing.T) {
	root := t.TempDir()
	for id, hour := range map[string]int{"a": 0, "b": 24, "c": 48} {
		record(t, root, id, hour, journal.Meta{}, ends(journal.Done))
	}
	record(t, root, "trial", 1, journal.Meta{Trial: &journal.Trial{}}, ends(journal.Done))
	beforeC := time.Since(time.Date(2020, 1, 1, 36, 0, 0, 0, time.UTC))
	for want, o := range map[string]PruneOptions{
		"[b a]": {OlderThan: beforeC}, "[a]": {OlderThan: beforeC, Keep: 2}, "[]": {Keep: 9},
		"[c b a]": {All: true}, "[b trial a]": {Keep: 1, Trials: true},
	} {
		o.DryRun = true
		if pruned, err := Prune(root, o); err != nil || fmt.Sprint(pruned.Removed) != want {
			t.Errorf("%+v: got %+v, %v", o, pruned, err)
		}
	}
	if _, err := Prune(root, PruneOptions{}); err == nil {
		t.Error("no choice was taken for all")
	}
}

func TestPruneSparesWhatCouldBeLost(t *testing.T) {
	root, repo := t.TempDir(), t.TempDir()
	git := func(dir string, args ...string) string {
		user := []string{"-C", dir, "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"}
		out, err := exec.Command("git", append(user, args...)...).CombinedOutput()
		if err != nil {
			t.Fatal(string(out), err)
		}
		return string(out)
	}
	git(repo, "init")
	git(repo, "commit", "--allow-empty", "-m", "base")
	inWorktree := func(id string) string {
		w, _, err := worktree.Plan(repo, filepath.Join(root, "worktrees", id), "vernier/"+id)
		if err == nil {
			err = w.Add()
		}
		must(t, err)
		record(t, root, id, 0, journal.Meta{Worktree: new(journal.Worktree(w))}, ends(journal.Done))
		git(w.Path, "commit", "--allow-empty", "-m", id)
		return w.Path
	}
	merged := inWorktree("merged")
	inWorktree("branch")
	git(repo, "merge", "vernier/merged")
	saved := records{{Type: journal.TypeMerge, Merge: &journal.Merge{Saved: "left.patch"}}}
	unmerged := record(t, root, "patch", 0, journal.Meta{}, saved, ends(journal.Done))
	must(t, os.WriteFile(filepath.Join(unmerged, "left.patch"), nil, 0o600))
	record(t, root, "applied", 0, journal.Meta{}, saved, ends(journal.Stopped))
	record(t, root, "parked", 0, journal.Meta{}, ends(journal.NeedsHuman))
	lock, err := journal.Acquire(record(t, root, "held", 0, journal.Meta{}, ends(journal.Done)))
	must(t, err)
	defer func() { must(t, lock.Release()) }()
	place(t, root, "damaged", []byte("junk\n"))
	place(t, root, "node", read(t, "../../testdata/node-journal.jsonl"))

	dry, err := Prune(root, PruneOptions{All: true, DryRun: true})
	must(t, err)
	pruned, err := Prune(root, PruneOptions{All: true})
	must(t, err)
	if dry.DryRun = false; !reflect.DeepEqual(dry, pruned) || fmt.Sprint(pruned.Removed) != "[merged applied]" ||
		pruned.Bytes == 0 {
		t.Errorf("the dry run gave %+v, and the real one %+v", dry, pruned)
	}
	reasons := map[string]string{
		"branch": "unmerged work on branch vernier/branch", "patch": "left.patch", "parked": "unfinished",
		"held": "held by process", "damaged": "damaged", "node": "Node.js",
	}
	for _, s := range pruned.Spared {
		if !strings.Contains(s.Reason, reasons[s.RunID]) {
			t.Errorf("got %+v", s)
		}
	}
	left, _ := os.ReadDir(filepath.Join(root, "runs"))
	if _, err := os.Stat(merged); err == nil || len(left) != len(reasons) || len(pruned.Spared) != len(reasons) {
		t.Errorf("%v are left; the merged worktree: %v", left, err)
	}
	branches := git(repo, "branch")
	if strings.Contains(branches, "vernier/merged") || !strings.Contains(branches, "vernier/branch") {
		t.Errorf("the branches are %s", branches)
	}
}
