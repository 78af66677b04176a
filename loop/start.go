package loop

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// Start pins the plan in a new run, and holds that run until it is driven or
// closed. If it fails, it leaves no run behind.
func (pl *Plan) Start() (*Run, error) {
	return pl.start(func(r *Run, meta *journal.Meta) error {
		if pl.options.Worktree {
			return r.addWorktree(meta)
		}
		return nil
	})
}

// NewRunID returns an id for a run of a loop.
func NewRunID(loopID string) string {
	var suffix [3]byte
	_, _ = rand.Read(suffix[:]) // It never fails.
	return fmt.Sprintf("%s-%s-%x", loopID, time.Now().UTC().Format("20060102150405"), suffix)
}

// start makes the run. makeWorkdir may move it to another workdir before its first record.
func (pl *Plan) start(makeWorkdir func(*Run, *journal.Meta) error) (_ *Run, err error) {
	if pl.Input == nil {
		pl.checkInput()
	}
	if err := pl.Err(); err != nil {
		return nil, err
	}
	p, o, bundle := pl.project, pl.options, pl.Loop.Bundle()
	meta := &journal.Meta{
		Format: journal.Format, RunID: cmp.Or(pl.runID, NewRunID(pl.Loop.ID)), Repository: pl.repository,
		LoopID: pl.Loop.ID, LoopVersion: pl.Loop.Version, Inputs: pl.Input, Workdir: pl.Workdir, Vernier: p.Version,
		Pinned: journal.Pinned{Source: pl.Loop.Source, Digest: bundle.Digest(), Language: bundle.Language},
		Budget: pl.Budget, Sandbox: o.Sandbox, NoPark: o.NoPark, Trial: o.Trial,
		TraceParent: os.Getenv("TRACEPARENT"),
	}
	r := p.newRun(string(runfolder.Root(p.Root()).Run(meta.RunID)))
	r.loop, r.state = pl.Loop, state.New(pl.Loop, r.dir)
	r.state.Fallbacks = pl.fallbacks()
	if err := r.startSupervisor(); err != nil {
		return nil, err
	}
	if err = p.MakeRoot(); err == nil {
		err = os.Mkdir(r.dir, 0o700)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot make the run's folder: %w", err), r.release())
	}
	defer func() {
		if err == nil {
			return
		}
		err = errors.Join(err, r.release(), os.RemoveAll(r.dir))
		if meta.Worktree != nil {
			err = errors.Join(err, workspace.Worktree(*meta.Worktree).Remove())
		}
	}()

	if r.lock, err = journal.Acquire(r.dir); err != nil {
		return nil, err
	}
	if err := r.pins.saveLoop(bundle); err != nil {
		return nil, err
	}
	if meta.Pinned.Bindings, err = r.pins.bindings(pl.Steps); err != nil {
		return nil, err
	}
	if err := makeWorkdir(r, meta); err != nil {
		return nil, err
	}
	if err := r.occupy(meta.Workdir); err != nil {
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
		if err := r.append(&r.reused[i]); err != nil {
			return nil, err
		}
	}
	// The first step's sync makes it durable.
	return r, r.recorder.journal.Flush()
}

func (r *Run) addWorktree(meta *journal.Meta) error {
	path := filepath.Join(runfolder.Root(r.project.Root()).Worktrees(), meta.RunID)
	w, workdir, err := workspace.AddWorktree(meta.Workdir, path, "vernier/"+meta.RunID)
	if err != nil {
		return fmt.Errorf("--worktree: %w", err)
	}
	meta.Workdir, meta.Worktree = workdir, (*journal.Worktree)(&w)
	return nil
}
