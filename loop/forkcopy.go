package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// Copy is a private copy of an origin's tree. It serves one run at a time, and
// is reset by difference for the next.
type Copy struct {
	Origin *Origin
	// Dir is a folder under the project's root that the copy may fill and empty.
	// By default the copy lies in its run's folder.
	Dir string
	// Edit, if set, changes the fresh tree, and Setup is shell text that runs in it after that.
	Edit  func(workdir string) error
	Setup string

	// made is what Setup has added, if that is all it did.
	made *workspace.Extras
}

// StartIn is Start, for a run that begins at the copy's origin and works in the copy.
func (pl *Plan) StartIn(ctx context.Context, c *Copy) (*Run, error) {
	o := c.Origin
	if o.kept.Parent != nil && o.run == nil && pl.only == "" {
		return nil, errors.New("a saved origin serves only plans of its one step")
	}
	return pl.start(func(r *Run, meta *journal.Meta) error {
		if err := o.copyInto(r.dir); err != nil {
			return err
		}
		checkpoint := o.kept.Checkpoint
		if pl.only == "" && o.at.Address != "" {
			checkpoint = o.workdir
		}
		if err := c.fill(r, checkpoint); err != nil {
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
		return c.prepare(ctx, r)
	})
}

// fill makes the copy equal to a checkpoint, and the run's workdir.
func (c *Copy) fill(r *Run, checkpoint string) error {
	dir := cmp.Or(c.Dir, r.dir)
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
	r.trees = newTrees(r.project.Root(), r.dir, "")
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
	if made != nil {
		if err := made.PutBack(); err != nil {
			return err
		}
	}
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

// prepare edits the tree and sets it up, unless what the last setup made is still there.
func (c *Copy) prepare(ctx context.Context, r *Run) error {
	tree := r.trees.byAddress[""]
	if c.Edit != nil {
		if err := c.Edit(tree.Dir()); err != nil {
			return err
		}
	}
	if c.Setup == "" || c.made != nil {
		return nil
	}
	if c.Dir == "" || c.Edit != nil {
		return c.setUp(ctx, r)
	}
	before, err := r.trees.checkpoint(state.Tree{})
	if err != nil {
		return err
	}
	made, err := tree.Additions(func() error { return c.setUp(ctx, r) })
	if err != nil {
		return err
	}
	// A reset undoes what setup does to watched files, so such a setup runs for every run.
	after, changes, err := tree.Observe(before)
	altered := slices.ContainsFunc(changes, func(c checkpoint.Change) bool { return c.Kind != stored.ChangeCreated })
	if err == nil && !altered && r.trees.store.SameRepository(before, after) {
		c.made = made
	}
	return err
}

func (c *Copy) setUp(ctx context.Context, r *Run) error {
	log, err := r.recorder.create("setup.log")
	if err != nil {
		return err
	}
	defer log.Close()
	printed := &sharedText{text: executor.Text{Limit: maxDetail}}
	out := io.MultiWriter(log, printed)
	exit, err := r.supervisor.Run(ctx, proc.Command{
		Argv: []string{"sh", "-e", "-c", c.Setup}, Dir: r.trees.workdir, Stdout: out, Stderr: out,
		Env: append(r.trees.environ(), r.trees.ceiling(), "PWD="+r.trees.workdir, "VERNIER_SOURCE="+c.Origin.Source),
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if why := commandFailure(exit, err, printed.text.String()); why != "" {
		return fmt.Errorf("the setup command failed: %s", why)
	}
	return nil
}

// Remove deletes the copy's Dir. Its runs can still be shown and compared.
func (c *Copy) Remove() error {
	c.made = nil
	return disk.RemoveAll(c.Dir)
}
