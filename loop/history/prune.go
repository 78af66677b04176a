package history

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/space"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/starting"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// PruneOptions chooses the runs to delete. With both OlderThan and Keep, a run must meet both.
type PruneOptions struct {
	// OlderThan chooses the runs whose last record is at least that old.
	OlderThan time.Duration
	// Keep chooses all but that many of the newest.
	Keep int
	// All must be set if neither of those is, and then chooses every run.
	All bool
	// Runs, in place of those three, names the runs as Find takes them.
	Runs []string
	// Discard deletes a finished run even if it holds the last copy of some work.
	Discard bool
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
	// Bytes is the size of the files in the removed runs' folders and trees, without those that others share.
	Bytes int64 `json:"bytes"`
	// Space says what takes those bytes.
	Space  Space    `json:"space"`
	Spared []Spared `json:"spared"`
	// KeptBranches are the branches of removed runs that stay, as the user named them and may need them.
	KeptBranches []string `json:"keptBranches,omitempty"`
}

// Space has the bytes that a prune gives back by kind of file and for the largest runs, and those that stay shared.
type Space = space.Tally

// Spared is a run that was chosen and is still there.
type Spared struct {
	RunID  string `json:"runId"`
	Reason string `json:"reason"`
	// LastCopy says that Discard would delete it.
	LastCopy bool `json:"lastCopy,omitempty"`
}

// Prune deletes finished runs, with their worktrees and branches. It spares a run that is unfinished, held,
// unreadable or the Node.js tool's, and one that holds the last copy of some work.
// If a deletion fails it goes on, and returns the result together with the error.
func Prune(root string, o PruneOptions) (*Pruned, error) {
	entries, err := o.choose(root)
	if err != nil {
		return nil, err
	}
	pruned := &Pruned{DryRun: o.DryRun, Removed: []string{}, Spared: []Spared{}}
	var failures []error
	if !o.DryRun {
		failures = append(failures, finishDeleting(runfolder.Root(root)), starting.Sweep(runfolder.Root(root)))
	}
	gone := map[string][]byte{}
	for _, e := range entries {
		folder := runfolder.Root(root).Run(e.id)
		holds, spared := e.examine(folder, o.Discard)
		if next := folder.Successor(); spared == nil && next != "" && !slices.Contains(pruned.Removed, next) {
			spared = &Spared{RunID: e.id, Reason: "run " + next + " has gone on in its tree; prune that with it"}
		}
		if spared != nil {
			pruned.Spared = append(pruned.Spared, *spared)
			continue
		}
		if parent := holds.meta.Parent; parent != nil && parent.Failed {
			// The worktree and the branch go with the run that made them, which is older and so comes later.
			holds.meta.Worktree = nil
		}
		files := space.Measure(folder.Path(), holds.treeFolders()...)
		keepBranch := keepsBranch(holds.meta.Worktree)
		if !o.DryRun {
			if err := holds.remove(keepBranch); err != nil {
				reason := "it could not be deleted: " + err.Error()
				pruned.Spared = append(pruned.Spared, Spared{RunID: e.id, Reason: reason})
				failures = append(failures, fmt.Errorf("cannot delete run %s: %w", e.id, err))
				continue
			}
			gone[e.id] = nil
		}
		pruned.Removed = append(pruned.Removed, e.id)
		pruned.Bytes += pruned.Space.Add(e.id, files)
		if keepBranch {
			pruned.KeptBranches = append(pruned.KeptBranches, holds.meta.Worktree.Branch)
		}
	}
	if len(gone) > 0 {
		// Rows that stay are dropped by the next listing.
		_ = journal.IndexOf(root).Put(gone)
	}
	return pruned, errors.Join(failures...)
}

func (o PruneOptions) choose(root string) ([]*entry, error) {
	if o.OlderThan < 0 || o.Keep < 0 {
		return nil, errors.New("the age and the number of runs to keep cannot be negative")
	}
	if o.OlderThan == 0 && o.Keep == 0 && !o.All && len(o.Runs) == 0 {
		return nil, errors.New("say which runs to prune: those past an age, or all but a number of the newest")
	}
	var named []string
	for _, ref := range o.Runs {
		dir, err := Find(root, ref)
		if err != nil {
			return nil, err
		}
		named = append(named, runfolder.Folder(dir).ID())
	}
	entries, err := choose(root, Filter{Loop: o.Loop, Trials: o.Trials || named != nil, Warn: o.Warn})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(entries[min(o.Keep, len(entries)):], func(e *entry) bool {
		recent := o.OlderThan > 0 && time.Since(instant(e.updatedAt)) < o.OlderThan
		return recent || named != nil && !slices.Contains(named, e.id)
	}), nil
}

// examine returns what a run holds if the run may be deleted, and otherwise why it may not.
func (e *entry) examine(folder runfolder.Folder, discard bool) (*holdings, *Spared) {
	if reason := e.reasonToKeep(folder); reason != "" {
		return nil, &Spared{RunID: e.id, Reason: reason}
	}
	holds, err := holdingsOf(folder)
	if err != nil {
		return nil, &Spared{RunID: e.id, Reason: "its state is unknown: " + err.Error()}
	}
	if discard {
		return holds, nil
	}
	if reason := holds.lastCopies(); reason != "" {
		return nil, &Spared{RunID: e.id, Reason: reason, LastCopy: true}
	}
	return holds, nil
}

// remove renames each folder before it deletes the first file in it. After a kill or a failure, a folder is
// therefore whole or marked as deleted, and the run stays listed until its worktree and branch are gone.
func (h *holdings) remove(keepBranch bool) error {
	if h.trees != h.folder {
		if err := removeFolder(h.trees.Path()); err != nil {
			return err
		}
	}
	if w := h.meta.Worktree; w != nil {
		if err := removeFolder(w.Path); err != nil {
			return err
		}
		removeInGit := worktree.Worktree(*w).Remove
		if keepBranch {
			removeInGit = worktree.Worktree(*w).RemoveTree
		}
		if err := removeInGit(); err != nil {
			return err
		}
	}
	// If the run was linked here from elsewhere, only the link goes.
	return removeFolder(h.folder.Path())
}

func removeFolder(dir string) error {
	marked := runfolder.Deleted(dir)
	if err := os.Rename(dir, marked); err != nil && !absent(err) {
		return err
	}
	return disk.RemoveAll(marked)
}

// finishDeleting removes the folders of runs that an earlier prune had marked.
func finishDeleting(root runfolder.Root) error {
	entries, err := os.ReadDir(root.Runs())
	if absent(err) {
		return nil
	}
	for _, entry := range entries {
		if runfolder.IsDeleted(entry.Name()) {
			err = errors.Join(err, disk.RemoveAll(filepath.Join(root.Runs(), entry.Name())))
		}
	}
	return err
}

// treeFolders returns those that go with the run, and lie outside its folder.
func (h *holdings) treeFolders() (dirs []string) {
	if h.trees != h.folder {
		dirs = append(dirs, h.trees.Path())
	}
	if w := h.meta.Worktree; w != nil {
		dirs = append(dirs, w.Path)
	}
	return dirs
}
