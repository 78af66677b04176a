package loop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// requestRollbacks records that the interrupted and escalated attempts among which are to be undone.
// It must come before the answer that goes with it, so that no kill can leave that answer alone.
func (r *Run) requestRollbacks(which func(address string) bool) error {
	for _, record := range r.state.RequestRollbacks() {
		if !which(record.Address) {
			continue
		}
		record.RollbackRequest = &journal.RollbackRequest{By: os.Getenv("USER")}
		if err := r.append(&record); err != nil {
			return err
		}
	}
	return nil
}

// undo puts files back, after saving what is there. The records before it say that it is due, and
// only its own says that it is done. So the next driver does it again, and each part of it allows that.
func (d *driver) undo(w *state.Work) error {
	if err := d.recorder.sync(); err != nil {
		return err
	}
	record, err := d.undoAll(w)
	if err != nil {
		return fmt.Errorf("cannot undo the changes of %s: %w", w.Address, err)
	}
	return d.append(&journal.Record{Type: journal.TypeRollback, Place: w.Place, Rollback: record})
}

func (d *driver) undoAll(w *state.Work) (record *journal.Rollback, err error) {
	saved := filepath.Join(runfolder.SavedName, w.Undo.Name)
	saveDir := filepath.Join(d.dir, saved)
	if err := d.artifactFolder().Restore(w.Undo.Artifacts, saveDir); err != nil {
		return nil, err
	}
	record = &journal.Rollback{Reason: w.Undo.Reason, Paths: []string{}}
	if !w.Undo.OnlyArtifacts {
		if record, err = d.undoChanges(w); err != nil {
			return nil, err
		}
	}
	record.Artifacts = w.Undo.Artifacts
	if _, err := os.Stat(saveDir); err == nil {
		record.Saved = saved
	} else if disk.MachineFault(err) {
		return nil, err
	}
	return record, nil
}

func (d *driver) undoChanges(w *state.Work) (*journal.Rollback, error) {
	now, err := d.trees.checkpoint(w.Tree)
	if err != nil {
		return nil, err
	}
	tree, store := d.trees.byAddress[w.Tree.Address], d.trees.store
	shares, err := tree.SharesGitFiles()
	if err != nil {
		return nil, err
	}
	record := &journal.Rollback{Reason: w.Undo.Reason, Paths: []string{}}
	var files []checkpoint.Span
	for _, file := range w.Undo.Files {
		if shares && disk.Within(file.Path, ".git") {
			record.Shared = append(record.Shared, file.Path)
			continue
		}
		file.To = now
		files = append(files, file)
		record.Paths = append(record.Paths, file.Path)
	}

	saved := filepath.Join(runfolder.SavedName, w.Undo.Name)
	saveDir := filepath.Join(d.dir, saved)
	if record.Edited, err = tree.EditedSince(w.Base, files, saveDir); err != nil {
		return nil, err
	}
	attempt := workspace.Attempt{Before: w.Undo.Before, After: w.Base, Now: now, Whole: w.Undo.Whole}
	if record.Repositories, err = takeBackRepositories(tree.Tree, attempt, files, saveDir); err != nil {
		return nil, err
	}
	if w.Undo.Reason == stored.RollbackFailed && !d.othersHaveCommitted(w, now) {
		if ok, err := tree.SaveCommits(w.Undo.Head, saveDir+".bundle"); err != nil {
			return nil, err
		} else if ok {
			record.SavedCommits = saved + ".bundle"
		}
	}
	if err := tree.Restore(files, saveDir); err != nil {
		return nil, err
	}

	if w.Undo.Head != "" {
		record.KeptCommits = d.othersHaveCommitted(w, now)
		if !record.KeptCommits {
			if record.SavedCommits == "" {
				d.keepDetached()
			}
			if err := tree.RestoreHead(w.Undo.Head); err != nil {
				return nil, err
			}
		}
	}
	if record.After, err = d.trees.checkpoint(w.Tree); err != nil {
		return nil, err
	}
	attempt.Now = record.After
	held, err := tree.StillInGit(attempt, files)
	record.Committed, record.Staged = slices.Concat(held.Committed, held.Nested), held.Staged
	if len(held.Committed) > 0 && len(held.Nested) == 0 {
		record.Commit = store.Head(record.After).Commit
	}
	return record, err
}

// othersHaveCommitted reports whether putting HEAD back would drop a commit that the undone work did not make.
func (d *driver) othersHaveCommitted(w *state.Work, now string) bool {
	moved := func(from, to string) bool { return d.trees.store.Head(from).Commit != d.trees.store.Head(to).Commit }
	inGap := slices.ContainsFunc(w.Undo.Gaps, func(gap checkpoint.Span) bool { return moved(gap.From, gap.To) })
	return inGap || moved(w.Base, now) && moved(w.Undo.Head, now)
}

// takeBackRepositories also takes those that earlier attempts made, whose changes out of scope are undone only now.
func takeBackRepositories(
	tree *workspace.Tree, a workspace.Attempt, files []checkpoint.Span, saveDir string,
) ([]string, error) {
	taken, err := tree.TakeBackRepositories(a, files, saveDir)
	searched := map[string]bool{a.Before: true}
	for _, file := range files {
		if err != nil || searched[file.From] {
			continue
		}
		searched[file.From] = true
		a.Before, a.Whole = file.From, false
		var more []string
		more, err = tree.TakeBackRepositories(a, files, saveDir)
		taken = append(taken, more...)
	}
	return taken, err
}
