package loop

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// Copy is a private copy of an origin's tree. It serves one run at a time, and
// is reset by difference for the next.
type Copy struct {
	Origin *Origin
	// Dir is a folder under the project's Root or MakeTreesRoot that the copy may fill and empty.
	// By default the copy is its run's alone.
	Dir string
	// Edit, if set, changes the fresh tree, and the tree is set up after that.
	// Setup is shell text that replaces that of the project's Trees.
	Edit  func(workdir string) error
	Setup string

	// made is what set-up has added, if that is all it did.
	made *workspace.Extras
}

// StartIn is Start, for a run that begins at the copy's origin and works in the copy.
func (pl *Plan) StartIn(ctx context.Context, c *Copy) (*Run, error) {
	o := c.Origin
	if o.kept.Parent != nil && o.run == nil && pl.only == "" {
		return nil, errors.New("a saved origin serves only plans of its one step")
	}
	var setup *treeSetup
	run, err := pl.start(func(r *Run, meta *journal.Meta) (err error) {
		if err := o.copyInto(r.dir); err != nil {
			return err
		}
		checkpoint := o.kept.Checkpoint
		if pl.only == "" && o.at.Address != "" {
			checkpoint = o.workdir
		}
		if err := c.fill(r, meta.Location, checkpoint); err != nil {
			return err
		}
		meta.Workdir, meta.Source, meta.Pinned.Settings = r.trees.workdir, o.Source, o.kept.Settings
		if o.kept.Parent != nil {
			meta.Branch = o.kept.Branch
			meta.Parent = &journal.Parent{
				RunID:   o.kept.Parent.RunID,
				Address: o.kept.Parent.Address,
				Only:    pl.only != "",
			}
		}
		r.reused = o.recordsFor(meta)
		if pl.only == "" {
			if err := o.rewind(r); err != nil {
				return err
			}
		}
		setup, err = c.prepare(ctx, r, meta)
		return err
	})
	if err != nil || setup == nil {
		return run, err
	}
	if err = run.protectWork(setup, run.state.Meta.Checkpoint); err == nil {
		err = run.setUpNow(ctx, setup)
	}
	if err != nil {
		return nil, errors.Join(err, run.discard())
	}
	c.made = setup.extras
	return run, nil
}

// fill makes the copy equal to a checkpoint, and the run's workdir.
func (c *Copy) fill(r *Run, at journal.Location, checkpoint string) error {
	r.trees = r.newTrees(at, "")
	dir := cmp.Or(c.Dir, r.trees.place.Run(r.ID()).Path())
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return err
	}
	if c.made != nil && !c.made.SetAside(filepath.Join(dir, "set-aside")) {
		c.made = nil
	}
	made := c.made
	c.made = nil
	source := c.Origin.Source
	if _, err := os.Stat(source); err != nil {
		source = r.project.Dir
	}
	options := workspace.Options{Cache: runfolder.Root(dir).StatCache(), OwnHistory: c.Origin.kept.OwnHistory}
	from, err := workspace.Open(r.trees.store, source, options)
	if err != nil {
		return err
	}
	tree, err := from.Materialize(checkpoint, filepath.Join(dir, "tree"))
	if err != nil {
		return err
	}
	if err := tree.LeaveOut(c.Origin.kept.LeftOut); err != nil {
		return err
	}
	r.trees.workdir, r.trees.byAddress[""] = tree.Dir(), &watched{Tree: tree}
	c.made = made
	return nil
}

// rewind gives the step's branch its tree, and undoes the attempts that were half done beside the step.
func (o *Origin) rewind(r *Run) error {
	if _, err := r.trees.open(o.at); err != nil {
		return err
	}
	for _, a := range o.cut {
		tree, err := r.trees.open(a.tree)
		if err != nil {
			return err
		}
		_, changes, err := tree.Observe(a.started.Checkpoint)
		if err != nil {
			return err
		}
		var own []checkpoint.Span
		writes := scope.New(a.started.Writes)
		for _, change := range changes {
			if writes.Allows(change.Path) {
				own = append(own, checkpoint.Span{Path: change.Path, From: a.started.Checkpoint})
			}
		}
		if err := tree.Restore(own, filepath.Join(r.dir, runfolder.SavedName, "half-done")); err != nil {
			return err
		}
	}
	return nil
}

// prepare edits the tree, and returns its set-up if it needs one. A trial has had that on return:
// its eval does not know of it yet, so a kill must leave no run.
func (c *Copy) prepare(ctx context.Context, r *Run, meta *journal.Meta) (*treeSetup, error) {
	if c.Edit != nil {
		if err := c.Edit(meta.Workdir); err != nil {
			return nil, err
		}
	}
	kept := c.Origin.kept
	meta.Setup = withCommand(*cmp.Or(kept.Setup, &journal.Setup{}), c.Setup)
	s := r.newSetup(meta, meta.Workdir, meta.Setup)
	s.noHistory, s.leftOut = kept.OwnHistory, kept.LeftOut
	s.keep, s.extras, c.made = c.Dir != "" && c.Edit == nil, c.made, nil
	if needed, err := s.examine(meta.Workdir); err != nil || !needed {
		return nil, err
	}
	if meta.Trial == nil {
		meta.SetupDue = true
		return s, nil
	}
	started := s.started()
	ended, err := s.run(ctx)
	r.reused, c.made = append(r.reused, *started, *ended), s.extras
	return nil, err
}

// discard removes a run whose copy could not be set up. Nothing has run in it.
func (r *Run) discard() error {
	marked := runfolder.Deleted(r.dir)
	if err := errors.Join(r.release(), os.Rename(r.dir, marked)); err != nil {
		return err
	}
	return errors.Join(disk.RemoveAll(r.trees.place.Run(r.ID()).Path()), disk.RemoveAll(marked))
}

// Remove deletes the copy's Dir. Its runs can still be shown and compared.
func (c *Copy) Remove() error {
	c.made = nil
	return disk.RemoveAll(c.Dir)
}
