package loop

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/starting"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// Start pins the plan in a new run, and holds that run until it is driven or
// closed. If it fails, it leaves no run behind.
func (pl *Plan) Start() (*Run, error) {
	if pl.redone != nil {
		return pl.startRedo()
	}
	if err := pl.CheckWorkdir(); err != nil {
		return nil, err
	}
	return pl.start(nil)
}

// NewRunID returns an id for a run of a loop.
func NewRunID(loopID string) string {
	var suffix [3]byte
	_, _ = rand.Read(suffix[:]) // It never fails.
	return fmt.Sprintf("%s-%s-%x", loopID, time.Now().UTC().Format("20060102150405"), suffix)
}

// start makes the run. giveTree, if set, gives it its workdir: a private copy, or the tree of an earlier run.
func (pl *Plan) start(giveTree func(*Run, *journal.Meta) error) (_ *Run, err error) {
	if pl.Input == nil {
		pl.checkInput()
	}
	if err := pl.Err(); err != nil {
		return nil, err
	}
	go prepareEncoding()
	p, o, bundle := pl.project, pl.options, pl.Loop.Bundle()
	meta := &journal.Meta{
		Format: journal.Format, RunID: cmp.Or(pl.runID, NewRunID(pl.Loop.ID)), Repository: pl.repository,
		LoopID: pl.Loop.ID, LoopVersion: pl.Loop.Version, Inputs: pl.Input, Workdir: pl.Workdir, Vernier: p.Version,
		Pinned: journal.Pinned{Source: pl.Loop.Source, Digest: bundle.Digest(), Language: bundle.Language},
		Budget: pl.Budget, Sandbox: o.Sandbox, NoPark: o.NoPark, Trial: o.Trial, Location: p.location(),
		TraceParent: os.Getenv("TRACEPARENT"), Setup: p.setupFor(pl.Workdir, o.Setup),
		Secrets: slices.Concat(p.Secrets, o.secrets),
	}
	if meta.Branch.Name, err = pl.branchName(meta.RunID); err != nil {
		return nil, err
	}
	meta.Branch.Named = meta.Branch.Name != ""
	r := p.newRun(string(runfolder.Root(p.Root()).Run(meta.RunID)))
	r.loop, r.state = pl.Loop, state.New(pl.Loop, r.dir)
	r.state.Fallbacks, r.recorder.secrets = pl.fallbacks(), p.secrets(pl.Loop, meta.Secrets)
	if err := r.startSupervisor(); err != nil {
		return nil, err
	}
	begun, err := r.begin(meta, pl.inWorktree() && giveTree == nil, giveTree != nil, o.Base)
	if err != nil {
		return nil, errors.Join(err, r.release())
	}
	defer func() {
		if err == nil {
			begun.Done()
			return
		}
		err = errors.Join(err, r.release())
		err = errors.Join(err, begun.Undo())
	}()

	if err := os.Mkdir(r.dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the run's folder: %w", err)
	}
	if r.lock, err = journal.Acquire(r.dir); err != nil {
		return nil, err
	}
	if err := r.pins.saveLoop(bundle); err != nil {
		return nil, err
	}
	if meta.Pinned.Bindings, err = r.pins.bindings(pl.Steps); err != nil {
		return nil, err
	}
	if giveTree != nil {
		err = giveTree(r, meta)
	} else if meta.Worktree != nil {
		err = addWorktree(meta)
	}
	if err != nil {
		return nil, err
	}
	if err := r.occupy(meta.Location, meta.Workdir); err != nil {
		return nil, err
	}
	if meta.Worktree != nil && giveTree == nil {
		if meta.SetupDue, err = r.newSetup(meta, meta.Workdir, meta.Setup).examine(meta.Workdir); err != nil {
			return nil, err
		}
	}
	if err := r.takeBranch(meta); err != nil {
		return nil, err
	}
	settings, err := r.pinSettings(pl, sourceOf(meta, meta.Workdir), meta.Pinned.Settings)
	if err != nil {
		return nil, err
	}
	maps.Copy(settings, meta.Pinned.Settings)
	meta.Pinned.Settings = settings
	if meta.Checkpoint, err = r.trees.checkpoint(state.Tree{}); err != nil {
		return nil, err
	}
	r.noteBranch(meta)
	if err := restoreArtifacts(runfolder.Folder(r.dir), r.trees.store, r.reused); err != nil {
		return nil, err
	}
	if err := r.pins.sync(); err != nil {
		return nil, err
	}
	if r.recorder.journal, err = journal.Create(runfolder.Folder(r.dir).Journal()); err != nil {
		return nil, err
	}
	if err := r.append(&journal.Record{Type: journal.TypeMeta, Meta: meta}); err != nil {
		return nil, err
	}
	for i := range r.reused {
		if err := r.append(r.restore(&r.reused[i])); err != nil {
			return nil, err
		}
	}
	if meta.Worktree != nil {
		// From here on, only the journal knows of the branch.
		return r, r.recorder.sync()
	}
	// The first step's sync makes it durable.
	return r, r.recorder.journal.Flush()
}

// begin records what the start is about to make, and first clears what killed starts have left.
func (r *Run) begin(meta *journal.Meta, inWorktree, inCopy bool, base string) (*starting.Start, error) {
	if err := r.project.MakeRoot(); err != nil {
		return nil, fmt.Errorf("cannot make the run's folder: %w", err)
	}
	folder := runfolder.Folder(r.dir)
	// What cannot be cleared is not in this run's way, and `prune` reports it.
	_ = starting.Sweep(folder.Root())
	if err := r.placeTrees(&meta.Location, inWorktree || inCopy); err != nil {
		return nil, err
	}
	if inWorktree {
		trees := runfolder.Root(cmp.Or(meta.Location.Trees, meta.Location.Home))
		path := filepath.Join(trees.Worktrees(), meta.RunID)
		branch := cmp.Or(meta.Branch.Name, worktree.DefaultBranch(meta.RunID))
		w, workdir, err := worktree.Plan(meta.Workdir, path, branch)
		if err == nil && base != "" {
			w.Base, err = worktree.ResolveBase(w.Repository, base)
		}
		if err != nil {
			return nil, fmt.Errorf("--worktree: %w", err)
		}
		meta.Workdir, meta.Worktree = workdir, (*journal.Worktree)(&w)
	}
	begun, err := starting.Begin(folder, placeOf(meta.Location), (*worktree.Worktree)(meta.Worktree))
	if err != nil {
		return nil, fmt.Errorf("cannot make the run's folder: %w", err)
	}
	return begun, nil
}

func addWorktree(meta *journal.Meta) error {
	if err := worktree.Worktree(*meta.Worktree).Add(); err != nil {
		return fmt.Errorf("--worktree: %w", err)
	}
	// A workdir with no committed file is not checked out.
	return os.MkdirAll(meta.Workdir, 0o777)
}
