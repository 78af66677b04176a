package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/prepare"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// When a tree is set up, and what waits for that. setup.go has what is done to it.

// setUpWorkdir begins the set-up of the run's own tree if that is due, and reports whether steps must wait.
func (d *driver) setUpWorkdir(settle bool) (wait bool, err error) {
	if d.state.SetupOpen && !d.busy[""] {
		if err := d.closeOpenSetup(); err != nil {
			return true, err
		}
	}
	due := d.state.SetupDue && !d.state.Stopping()
	if running := d.busy[""]; running || !due || settle || d.paused {
		return running || due, nil
	}
	s := d.newSetup(d.state.Meta, d.state.Workdir, d.state.Setup)
	s.noHook = d.stepsChangedHook()
	if _, err := s.examine(d.trees.workdir); err != nil {
		return true, err
	}
	found, err := d.trees.checkpoint(state.Tree{})
	if err == nil {
		err = d.protectWork(s, found)
	}
	if err != nil {
		return true, err
	}
	return true, d.launchSetup(s, func(bool) error {
		d.trees.forget()
		return nil
	})
}

// waitsForTree holds an action back if its branch has no tree that is ready, and sees that one is made.
func (d *driver) waitsForTree(a *state.Action) (bool, error) {
	needsTree := slices.Contains([]state.Kind{state.Start, state.Open, state.Rebase, state.Check}, a.Kind)
	if !needsTree || a.Work.Tree.Address == "" {
		return false, nil
	}
	branch := a.Work.Tree.Address
	if !d.busy[branch] {
		made, ready, err := d.trees.branchState(branch)
		// A run must be able to stop, even where its trees cannot be set up.
		if err != nil || ready || d.state.Stopping() {
			return false, err
		}
		if d.setupFailure == nil {
			d.makeBranchTree(a.Work.Tree, made)
		}
	}
	step := address.Address(a.Work.Address).Step().String()
	d.busy[step], d.waitingForTree[step] = true, branch
	return true, nil
}

// wakeForTrees lets the steps go on whose tree is no longer being made.
func (d *driver) wakeForTrees() {
	maps.DeleteFunc(d.waitingForTree, func(step, branch string) bool {
		wakes := !d.busy[branch] && (d.setupFailure == nil || d.state.Stopping())
		if wakes {
			delete(d.busy, step)
		}
		return wakes
	})
}

// makeBranchTree makes a branch's tree in a job, unless it is made. If that needs set-up, another job follows.
func (d *driver) makeBranchTree(ref state.Tree, made bool) {
	s := d.newSetup(d.state.Meta, d.state.Workdir, d.state.Setup)
	s.address, s.parent, s.noHook = ref.Address, d.trees.workdir, d.stepsChangedHook()
	s.likeParent = d.state.Meta.Trial != nil
	s.again = made || d.state.HasBegun(ref.Address)
	s.keep = !s.again && d.state.MayHandOnTree(ref.Address)
	var unprotected error
	if !s.again {
		unprotected = d.protectWork(s, ref.Checkpoint)
	}
	d.launch(&state.Work{Place: journal.Place{Address: ref.Address}}, func(ctx context.Context) func() error {
		tree, err := d.trees.makeBranch(ref, made, !s.again)
		err = cmp.Or(err, unprotected)
		needed := false
		if err == nil {
			s.extras = tree.extras
			needed, err = s.examine(tree.workdir)
		}
		cancelled := ctx.Err() != nil
		return func() error {
			switch {
			case err != nil:
				return actionError{fmt.Errorf("cannot make the tree of %s: %w", ref.Address, err)}
			case !needed:
				return d.trees.markReady(tree)
			case cancelled || d.interrupted != nil || d.state.Stopping() || d.setupFailure != nil:
				return nil //nolint:nilerr // The run is leaving, and reports why.
			}
			return d.setUpBranch(s, tree)
		}
	})
}

func (d *driver) setUpBranch(s *treeSetup, tree *branchTree) error {
	if d.state.Meta.Sandbox {
		// By now, steps may have written the scripts that set-up runs.
		box, err := d.sandbox(s.top, nil, false)
		if err != nil {
			return err
		}
		box.Write = append(box.Write, s.top)
		s.sandbox, s.temp = box, d.temp
	}
	return d.launchSetup(s, func(ok bool) error {
		if !ok {
			return nil
		}
		// The record says what the branch's changes are measured from.
		if err := d.recorder.sync(); err != nil {
			return err
		}
		tree.extras = s.extras
		return d.trees.markReady(tree)
	})
}

// launchSetup records a set-up, and queues it. then is called once its end is recorded.
func (d *driver) launchSetup(s *treeSetup, then func(ok bool) error) error {
	if err := d.append(s.started()); err != nil {
		return err
	}
	d.launch(&state.Work{Place: journal.Place{Address: s.address}}, func(ctx context.Context) func() error {
		ended, failure := s.run(ctx)
		cancelled := ctx.Err() != nil
		return func() error {
			// Forty trees have the same warning.
			ended.SetupEnded.Warnings = slices.DeleteFunc(ended.SetupEnded.Warnings, func(warning string) bool {
				return slices.Contains(d.state.SetupWarnings, warning)
			})
			if err := d.append(ended); err != nil {
				return err
			}
			if err := then(failure == nil); err != nil || failure == nil || cancelled {
				return err
			}
			return d.setupFailed(s, failure)
		}
	})
	return nil
}

// setupFailed lets running attempts finish, and starts no more. It is no failure of a step, or of an item.
func (d *driver) setupFailed(s *treeSetup, failure error) error {
	if d.setupFailure != nil {
		return nil //nolint:nilerr // The first failure is the one that is reported.
	}
	tree := "its tree"
	if s.address != "" {
		tree = "the tree of " + s.address
	}
	d.setupFailure = fmt.Errorf("%s is not ready: %w\nthe log is %s", tree, failure,
		filepath.Join(d.dir, runfolder.SetupLogName(s.address)))
	if d.state.Meta.NoPark {
		return d.stop(d.setupFailure.Error(), "")
	}
	d.paused = true
	return nil
}

// stepsChangedHook reports whether a step has written a file that could be the hook. Nobody asked for that to be run.
func (r *Run) stepsChangedHook() bool {
	return slices.ContainsFunc(r.state.Changes(), func(change checkpoint.Span) bool {
		return path.Base(change.Path) == prepare.HookName
	})
}

// setUpNow sets up the run's own tree before it is driven.
func (r *Run) setUpNow(ctx context.Context, s *treeSetup) error {
	defer r.trees.forget()
	if err := r.append(s.started()); err != nil {
		return err
	}
	if err := r.recorder.sync(); err != nil {
		return err
	}
	ended, failure := s.run(ctx)
	return errors.Join(failure, r.append(ended))
}

// SetUp makes the run's workdir ready to work in, with shell text in place of the command that the run has.
// With again, what it does to watched files is undone, as those have had their set-up.
func (r *Run) SetUp(ctx context.Context, text string, again bool) error {
	r.state.Setup = withCommand(r.state.Setup, text)
	s := r.newSetup(r.state.Meta, r.state.Workdir, r.state.Setup)
	s.again, s.noHook = again, again && r.stepsChangedHook()
	if needed, err := s.examine(r.trees.workdir); err != nil || !needed {
		return err
	}
	// What an earlier set-up found says nothing of this one.
	if err := ignoreMissing(os.Remove(runfolder.Folder(r.dir).SetupNotes())); err != nil {
		return err
	}
	return r.setUpNow(ctx, s)
}

// renewSetup notes in a resume's record how trees are set up from now on, if that has changed.
// The config is read afresh, as a set-up that failed is mended there.
func (r *Run) renewSetup(o Resume, meta *journal.Meta, workdir string, resumed *journal.Resumed) {
	was := r.state.Setup
	now := withCommand(was, o.Setup)
	ours := cmp.Or(resumed.Location, &meta.Location).Project == r.project.location().Project
	if ours && !o.away && meta.Trial == nil {
		now = r.project.setupFor(sourceOf(meta, workdir), givenCommand(now))
	}
	if len(now.Copy)+len(was.Copy) == 0 {
		now.Copy = was.Copy
	}
	if reflect.DeepEqual(now, was) {
		return
	}
	resumed.Setup = &now
	resumed.SetupDue = resumed.SetupDue || addsTo(was, now) && (meta.Worktree != nil || meta.Source != "")
}

// addsTo reports whether a tree that was set up in one way lacks something of another.
func addsTo(was, now journal.Setup) bool {
	return now.Command != was.Command && now.Command != "" || len(now.Copy) > 0 && !slices.Equal(now.Copy, was.Copy)
}

// setupOfCopies returns how a fork of the run, made from the folder source, is set up:
// by today's config, with any command that the run was given.
func (r *Run) setupOfCopies(source string) *journal.Setup {
	meta := r.state.Meta
	if meta.Trial != nil {
		return new(r.state.Setup)
	}
	if w := meta.Worktree; w != nil {
		source += strings.TrimPrefix(r.state.Workdir, w.Path)
	} else if meta.Source != "" {
		source = sourceOf(meta, r.state.Workdir)
	}
	return new(r.project.setupFor(source, givenCommand(r.state.Setup)))
}

// madeBySetup returns the paths, from the top of the run's own tree, that are as set-up left them and nobody's work.
func (r *Run) madeBySetup() ([]string, error) {
	if len(r.state.Setups) == 0 {
		return nil, nil
	}
	tree, err := r.trees.open(state.Tree{})
	if err != nil {
		return nil, err
	}
	return tree.MadeBy(r.state.Setups)
}
