package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// PruneOptions chooses the runs to delete. With both OlderThan and Keep, a run must meet both.
type PruneOptions struct {
	// OlderThan chooses the runs whose last record is at least that old.
	OlderThan time.Duration
	// Keep chooses all but that many of the newest.
	Keep int
	// All must be set if neither of those is, and then chooses every run.
	All bool
	// DryRun reports the same, and deletes nothing.
	DryRun bool
	// Loop, Trials and Warn are as in Filter.
	Loop   string
	Trials bool
	Warn   func(message string)
}

// Pruned says what became of the chosen runs.
type Pruned struct {
	DryRun  bool     `json:"dryRun"`
	Removed []string `json:"removed"`
	// Bytes is the size of the files in the removed runs' folders.
	Bytes  int64    `json:"bytes"`
	Spared []Spared `json:"spared"`
}

// Spared is a run that was chosen and is still there.
type Spared struct {
	RunID  string `json:"runId"`
	Reason string `json:"reason"`
}

// Prune deletes finished runs, with their worktrees and branches. It spares a run that is
// unfinished, held, unreadable or the Node.js tool's, and one whose work was never merged.
// If a deletion fails it goes on, and returns the result together with the error.
func Prune(root string, o PruneOptions) (*Pruned, error) {
	if o.OlderThan < 0 || o.Keep < 0 {
		return nil, errors.New("the age and the number of runs to keep cannot be negative")
	}
	if o.OlderThan == 0 && o.Keep == 0 && !o.All {
		return nil, errors.New("say which runs to prune: those past an age, or all but a number of the newest")
	}
	entries, err := choose(root, Filter{Loop: o.Loop, Trials: o.Trials, Warn: o.Warn})
	if err != nil {
		return nil, err
	}
	pruned := &Pruned{DryRun: o.DryRun, Removed: []string{}, Spared: []Spared{}}
	gone := map[string][]byte{}
	var failures []error
	for _, e := range entries[min(o.Keep, len(entries)):] {
		if o.OlderThan > 0 && time.Since(instant(e.updatedAt)) < o.OlderThan {
			continue
		}
		dir := filepath.Join(runsIn(root), e.id)
		worktree, reason := e.reasonToSpare(dir)
		if reason != "" {
			pruned.Spared = append(pruned.Spared, Spared{e.id, reason})
			continue
		}
		size := sizeOf(dir)
		if !o.DryRun {
			if err := remove(dir, worktree); err != nil {
				pruned.Spared = append(pruned.Spared, Spared{e.id, "it could not be deleted: " + err.Error()})
				failures = append(failures, fmt.Errorf("cannot delete run %s: %w", e.id, err))
				continue
			}
			gone[e.id] = nil
		}
		pruned.Removed, pruned.Bytes = append(pruned.Removed, e.id), pruned.Bytes+size
	}
	if len(gone) > 0 {
		// Rows that stay are dropped by the next listing.
		_ = journal.IndexOf(root).Put(gone)
	}
	return pruned, errors.Join(failures...)
}

// reasonToSpare returns "" and the run's worktree, if any, when nothing is lost with it.
// It takes no lock, which a full disk might refuse: a finished run cannot be driven again.
func (e *entry) reasonToSpare(dir string) (worktree *workspace.Worktree, reason string) {
	switch {
	case e.problem != "":
		return nil, "its state is unknown: " + e.problem
	case e.legacy:
		return nil, "it is a run of the Node.js vernier, which this one only reads"
	case e.status == journal.Running:
		return nil, "it is running"
	case !e.status.Finished():
		return nil, fmt.Sprintf("it is unfinished (%s); `vernier cancel %s` ends it", e.status, e.id)
	}
	if pid, held := journal.Holder(dir); held {
		return nil, fmt.Sprintf("it is held by process %d", pid)
	}
	var patches []string
	// copied is the tree of a fork, where nothing tells whether its changes were ever taken.
	copied, changed := "", false
	err := journal.Scan(filepath.Join(dir, journal.FileName), func(r *journal.Record) {
		if r.Meta != nil && r.Meta.Worktree != nil {
			w := r.Meta.Worktree
			worktree = &workspace.Worktree{Repository: w.Repository, Path: w.Path, Branch: w.Branch, Base: w.Base}
		}
		if r.Meta != nil && r.Meta.Source != "" && r.Meta.Trial == nil {
			copied = filepath.Join(dir, "tree")
		}
		changed = changed || !r.Reused && r.Effects != nil && len(r.Effects.Observation.Changed) > 0
		var saved string
		if r.Merge != nil {
			saved = r.Merge.Saved
		} else if r.Rollback != nil && len(r.Rollback.Edited) > 0 {
			saved = r.Rollback.Saved
		}
		if saved != "" && !r.Reused {
			if _, err := os.Lstat(filepath.Join(dir, saved)); !absent(err) {
				patches = append(patches, filepath.Join(dir, saved))
			}
		}
	})
	if err != nil {
		return nil, "its state is unknown: " + err.Error()
	}
	if _, err := os.Lstat(copied); changed && err == nil {
		patches = append(patches, copied)
	}
	if n := len(patches); n > 3 {
		patches = append(patches[:3], fmt.Sprintf("and %d more", n-3))
	}
	if len(patches) > 0 {
		return nil, "it has unmerged work; apply or discard it, then delete " + strings.Join(patches, ", ")
	}
	if worktree == nil {
		return nil, ""
	}
	if unmerged, err := worktree.Unmerged(); err != nil {
		return nil, fmt.Sprintf("it may have unmerged work on branch %s: %v", worktree.Branch, err)
	} else if unmerged {
		return nil, fmt.Sprintf(
			"it has unmerged work on branch %s; to discard that, remove the worktree %s and delete the branch",
			worktree.Branch,
			worktree.Path,
		)
	}
	return worktree, ""
}

// remove deletes the journal last, so that a run which is half deleted is still there to be pruned.
func remove(dir string, worktree *workspace.Worktree) error {
	if worktree != nil {
		if err := worktree.Remove(); err != nil {
			return err
		}
	}
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		// The run was linked here from elsewhere, and only the link is ours.
		return os.Remove(dir)
	}
	inside, err := os.ReadDir(dir)
	if err != nil && !absent(err) {
		return err
	}
	for _, file := range inside {
		if file.Name() != journal.FileName {
			if err := os.RemoveAll(filepath.Join(dir, file.Name())); err != nil {
				return err
			}
		}
	}
	return os.RemoveAll(dir)
}

func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
