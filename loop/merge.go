package loop

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// endBranch records the end of a branch that has its own tree.
func (d *driver) endBranch(w *state.Work, record *journal.Record) error {
	_, made, err := d.trees.branchWorkdir(w.Tree.Address)
	if err != nil {
		return err
	}
	if made {
		tree, err := d.trees.open(w.Tree)
		// With no scan to go by, a person may have edited the tree while the branch waited for them.
		if err == nil && tree.seen == "" {
			record.Ended.Checkpoint, _, err = tree.Observe(w.Tree.Checkpoint)
		}
		if err != nil {
			return fmt.Errorf("cannot tell what %s changed: %w", w.Address, err)
		}
		last := cmp.Or(record.Ended.Checkpoint, w.Tree.Checkpoint)
		if d.trees.store.Head(last).Commit != d.trees.store.Head(w.Branch.Base).Commit {
			if record.Ended.Commits, err = d.bundleCommits(w.Tree, w.Branch.Base); err != nil {
				return fmt.Errorf("cannot save the commits of %s: %w", w.Address, err)
			}
		}
	}
	d.dropAfterCommit(w.Branch)
	return d.append(record)
}

// dropAfterCommit removes a branch's tree once the records that name its last checkpoint are durable.
func (d *driver) dropAfterCommit(b *state.Branch) {
	d.queued = append(d.queued, func() { d.trees.drop(b) })
}

func workOf(b *state.Branch) workspace.Branch {
	return workspace.Branch{Base: b.Base, Tip: b.Checkpoint, BeforeSetup: b.BeforeSetup}
}

// merge brings a branch's changes into the tree around it, or saves them as a patch.
func (d *driver) merge(w *state.Work) error {
	b := w.Branch
	now, err := d.trees.before(w.Tree)
	if err != nil {
		return err
	}
	m := &journal.Merge{Merged: b.OK, Before: cmp.Or(b.Before, now), After: now}
	if b.OK && b.Checkpoint != b.Base {
		if err := d.mergeFiles(w, m); err != nil {
			return fmt.Errorf("cannot merge %s: %w", b.Address, err)
		}
	}
	if !m.Merged {
		changes, err := d.trees.byAddress[w.Tree.Address].BranchSpans(workOf(b))
		if err == nil && len(changes) > 0 {
			m.Saved = filepath.Join(runfolder.SavedName, address.Address(b.Address).FileName()+".patch")
			err = d.trees.writePatch(filepath.Join(d.dir, m.Saved), changes)
		}
		if err != nil {
			return fmt.Errorf("cannot save the changes of %s: %w", b.Address, err)
		}
	}
	if len(m.Commits) == 0 {
		m.SavedCommits = b.Commits
	}
	d.queued = append(d.queued, func() { d.trees.dropSpare(b.Address) })
	// The driver that ended the branch may have been killed before it removed the tree.
	d.dropAfterCommit(b)
	w.Address = b.Address
	return d.append(&journal.Record{Type: journal.TypeMerge, Place: w.Place, Merge: m})
}

// mergeFiles first records the tree as it finds it. From that the next driver knows
// that a merge was cut short, and what to go back to if it conflicts by then.
func (d *driver) mergeFiles(w *state.Work, m *journal.Merge) (err error) {
	b, tree := w.Branch, d.trees.byAddress[w.Tree.Address]
	repeated := b.Before != ""
	if !repeated {
		found := &journal.Checkpoint{Checkpoint: m.Before}
		err := d.append(&journal.Record{Type: journal.TypeCheckpoint, Place: w.Place, Checkpoint: found})
		if err != nil {
			return err
		}
	}
	if err := d.recorder.sync(); err != nil {
		return err
	}
	if err := d.mergeOnce(w, m); err != nil {
		return err
	}
	m.Merged = len(m.Conflicts) == 0
	if repeated && !m.Merged {
		if err := tree.Unmerge(workOf(b), b.Before); err != nil {
			return err
		}
	}
	if repeated || len(m.Changed)+len(m.Commits) > 0 {
		m.After, err = d.trees.checkpoint(w.Tree)
	}
	return err
}

// mergeOnce merges the files and then the commits. So if an earlier driver has moved HEAD, it has done all.
func (d *driver) mergeOnce(w *state.Work, m *journal.Merge) error {
	b, tree := w.Branch, d.trees.byAddress[w.Tree.Address]
	carry, err := d.carryOf(w, m)
	if err == nil && carry != nil && b.Before != "" {
		m.Commits, err = carry.Finished()
	}
	if err != nil {
		return err
	}
	if len(m.Commits) > 0 {
		spans, err := tree.BranchSpans(workOf(b))
		for _, span := range spans {
			m.Changed = append(m.Changed, span.Path)
		}
		slices.Sort(m.Changed)
		return err
	}
	work := workOf(b)
	if w.Tree.Address == "" && b.BeforeSetup != "" {
		if work.Replaceable, err = d.madeBySetup(); err != nil {
			return err
		}
	}
	m.Changed, m.Conflicts, err = tree.Merge(work)
	if err == nil && carry != nil && len(m.Conflicts) == 0 {
		m.Commits, err = carry.Do()
	}
	return err
}
