package loop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// observe records what has changed in an attempt's tree since its base.
func (d *driver) observe(w *state.Work, cut bool) error {
	tree, err := d.trees.open(w.Tree)
	if err != nil {
		return d.unwatched(err)
	}
	after, seen, err := tree.Observe(w.Base)
	if err != nil {
		return d.unwatched(err)
	}
	tree.seen = after
	effects, err := d.state.Judge(w, after, seen, tree.Differing)
	if err != nil {
		return d.unwatched(err)
	}
	effects.Cut = cut
	return d.append(&journal.Record{Type: journal.TypeEffects, Place: w.Place, Effects: effects})
}

// unwatched explains a failure to scan. The likeliest cause is a step that removed the run itself.
func (d *driver) unwatched(err error) error {
	if lost := d.recorder.sync(); lost != nil {
		return lost
	}
	return fmt.Errorf("cannot tell what the step changed: %w", err)
}

func (d *driver) rebase(w *state.Work) error {
	id, err := d.trees.before(w.Tree)
	if err != nil {
		return err
	}
	checkpoint := &journal.Checkpoint{Checkpoint: id}
	return d.append(&journal.Record{Type: journal.TypeCheckpoint, Place: w.Place, Checkpoint: checkpoint})
}

// undo puts files back, after saving what is there.
func (d *driver) undo(w *state.Work) error {
	// The record of the change must outlive its undoing.
	if err := d.recorder.sync(); err != nil {
		return err
	}
	now, err := d.trees.checkpoint(w.Tree)
	if err != nil {
		return err
	}
	tree := d.trees.byAddress[w.Tree.Address]
	record := &journal.Rollback{Reason: w.Undo.Reason, Paths: []string{}}
	for i, file := range w.Undo.Files {
		w.Undo.Files[i].To, record.Paths = now, append(record.Paths, file.Path)
	}
	// After a crash in here some files are back already, and their saved copies must stay.
	files, err := tree.Differing(w.Undo.Files)
	if err != nil {
		return err
	}
	since := slices.Clone(files)
	for i := range since {
		since[i].From = w.Base
	}
	if since, err = tree.Differing(since); err != nil {
		return err
	}
	for _, file := range since {
		record.Edited = append(record.Edited, file.Path)
	}
	saved := filepath.Join(runfolder.SavedName, w.Started.Files)
	if w.Undo.Number > 1 {
		saved += fmt.Sprint("-", w.Undo.Number)
	}
	if len(files) > 0 {
		if err := tree.Restore(files, filepath.Join(d.dir, saved)); err != nil {
			return fmt.Errorf("cannot undo the changes of %s: %w", w.Address, err)
		}
	}
	if _, err := os.Stat(filepath.Join(d.dir, saved)); err == nil {
		record.Saved = saved
	}
	if w.Undo.Head != "" {
		head := d.trees.store.Head(now).Commit
		record.KeptCommits = head != d.trees.store.Head(w.Base).Commit && head != d.trees.store.Head(w.Undo.Head).Commit
	}
	if w.Undo.Head != "" && !record.KeptCommits {
		if err := tree.RestoreHead(w.Undo.Head); err != nil {
			return fmt.Errorf("cannot undo the commits of %s: %w", w.Address, err)
		}
	}
	if record.After, err = d.trees.checkpoint(w.Tree); err != nil {
		return err
	}
	return d.append(&journal.Record{Type: journal.TypeRollback, Place: w.Place, Rollback: record})
}

// merge brings a branch's changes into the tree around it, or saves them as a patch.
func (d *driver) merge(w *state.Work) (err error) {
	// A merge that is cut short is made again, so the branch's end must be on record first.
	if err := d.recorder.sync(); err != nil {
		return err
	}
	b, m := w.Branch, &journal.Merge{}
	if m.Before, err = d.trees.before(w.Tree); err != nil {
		return err
	}
	tree := d.trees.byAddress[w.Tree.Address]
	if b.OK && b.Checkpoint != b.Base {
		if m.Changed, m.Conflicts, err = tree.Merge(b.Base, b.Checkpoint); err != nil {
			return fmt.Errorf("cannot merge %s: %w", b.Address, err)
		}
	}
	m.Merged, m.After = b.OK && len(m.Conflicts) == 0, m.Before
	if m.Merged && len(m.Changed) > 0 {
		if m.After, err = d.trees.checkpoint(w.Tree); err != nil {
			return err
		}
	}
	if !m.Merged && len(b.Changes) > 0 {
		m.Changed = nil
		m.Saved = filepath.Join(runfolder.SavedName, address.Address(b.Address).FileName()+".patch")
		if err := d.trees.writePatch(filepath.Join(d.dir, m.Saved), b.Changes); err != nil {
			return err
		}
	}
	w.Address = b.Address
	return d.append(&journal.Record{Type: journal.TypeMerge, Place: w.Place, Merge: m})
}

// spansOf returns what the attempts that step names have changed, by their records.
func spansOf(records []journal.Record, step string) (spans []workspace.Span, found bool) {
	index := map[string]int{}
	note := func(paths []string, from, to string) {
		for _, path := range paths {
			if _, known := index[path]; !known {
				index[path], spans = len(spans), append(spans, workspace.Span{Path: path, From: from})
			}
			spans[index[path]].To = to
		}
	}
	for _, r := range records {
		if !r.Within(step) {
			continue
		}
		found = true
		switch {
		case r.Effects != nil:
			note(r.Effects.Observation.Changed, r.Effects.Before, r.Effects.After)
		case r.Rollback != nil:
			note(r.Rollback.Paths, r.Rollback.After, r.Rollback.After)
		case r.Merge != nil && r.Merge.Merged:
			note(r.Merge.Changed, r.Merge.Before, r.Merge.After)
		}
	}
	return spans, found
}
