package loop

import (
	"errors"
	"fmt"
	"os"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/redo"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Redo says what changes in a new run that does again what a finished one failed at.
type Redo struct {
	// Load reads the loop as it is today, given the path that the run read it from.
	Load func(path string) (*spec.Loop, error)
	// Bindings, NoSkills and Budget win over those that the run was given.
	Bindings Bindings
	NoSkills bool
	Budget   Budget
	Sandbox  bool
	NoPark   bool
}

// PlanRedo plans a new run that goes on in the tree of a finished one, on its branch and with its artifacts.
// It reuses the results before the first failure and the items that passed. Plan.Redo says what runs again.
func (p *Project) PlanRedo(ref string, o Redo) (*Plan, error) {
	parent, records, err := p.read(ref)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(parent.mayDrive(records), parent.mayRedo()); err != nil {
		return nil, err
	}
	origin := &Origin{dir: parent.dir, run: parent}
	var again *journal.Redo
	origin.kept.Records, again = redo.Plan(records)
	if len(again.Failed) == 0 && parent.state.Outcome.Status == journal.Done {
		return nil, parent.nothingFailed()
	}
	again.Changes = grouped(parent.state.Changes())
	move, err := parent.findMove(Resume{})
	if err != nil {
		return nil, err
	}
	l, err := parent.todaysLoop(o.Load, move)
	if err != nil {
		return nil, err
	}
	warnings, err := parent.vet(l, origin.kept.Records)
	if err != nil {
		return nil, fmt.Errorf("today's loop cannot go on from the results of run %s:\n%w", parent.ID(), err)
	}
	if err := origin.reuse(); err != nil {
		return nil, err
	}
	if !origin.reloaded() && state.PinOf(parent.loops.first) != state.PinOf(pinnedOf(l)) {
		origin.keepLoops()
	}
	meta, workdir := parent.state.Meta, parent.state.Workdir
	if move != nil {
		workdir = move.path(workdir)
	}
	if _, err := os.Stat(workdir); err != nil {
		return nil, parent.treeGone(workdir)
	}
	pl := p.newPlan(l, Options{
		Input: meta.Inputs, Workdir: workdir, Sandbox: meta.Sandbox || o.Sandbox, NoPark: o.NoPark,
		Bindings: p.inheritAll(parent.loop, l, parent.state.Bindings, o.Bindings), NoSkills: o.NoSkills,
		secrets: meta.Secrets,
	})
	pl.Redo, pl.redone, pl.Warnings = again, origin, warnings
	pl.Budget = o.Budget.over(givenBudget(parent).over(pl.Budget))
	pl.bind()
	pl.checkInput()
	if err := pl.checkTreeOf(parent); err != nil {
		pl.fault(err)
	}
	return pl, pl.Err()
}

// mayRedo says why no new run can go on in this one's tree.
func (r *Run) mayRedo() error {
	meta, outcome := r.state.Meta, r.state.Outcome
	switch {
	case meta.Repository != nil:
		return fmt.Errorf("run %s ran on a pool, so its tree is not here; "+
			"`vernier fork %[1]s --at STEP` goes on from one of its steps", r.ID())
	case meta.Trial != nil:
		return fmt.Errorf("run %s is a trial of eval %s, whose trees serve one trial after another",
			r.ID(), meta.Trial.EvalID)
	case outcome == nil || !outcome.Status.Finished():
		return fmt.Errorf("run %s has not ended; `vernier resume %[1]s` goes on with it, "+
			"and `vernier cancel %[1]s` ends it", r.ID())
	case r.startCutShort():
		return r.errStartCutShort()
	}
	next := runfolder.Folder(r.dir).Successor()
	if next == "" {
		return nil
	}
	if successor, _, err := r.project.read(next); err == nil && successor.startCutShort() {
		return nil
	}
	return fmt.Errorf("run %s has gone on from run %s already; `vernier run --failed %[1]s` goes on from there",
		next, r.ID())
}

// startCutShort reports whether the run was to redo another's failures, and lacks some of the records that it reuses.
func (r *Run) startCutShort() bool {
	parent := r.state.Meta.Parent
	return parent != nil && parent.Failed && !r.state.Redone
}

func (r *Run) errStartCutShort() error {
	return fmt.Errorf("run %s was killed as it started, and has done no work; `vernier run --failed %s` starts again",
		r.ID(), r.state.Meta.Parent.RunID)
}

func (r *Run) nothingFailed() error {
	if r.tally.Timeline().Failures().Failed > 0 {
		return fmt.Errorf("run %s has nothing to run again: "+
			"its failures were in passes that a later pass has followed, or a person approved them", r.ID())
	}
	return fmt.Errorf("run %s has nothing to run again: no step or item failed", r.ID())
}

func (r *Run) treeGone(workdir string) error {
	err := fmt.Errorf("the tree of run %s, %s, is gone", r.ID(), workdir)
	if w := r.worktreeNow(); w != nil {
		return fmt.Errorf("%w\nwith `git worktree add`, check branch %s out at %s again, "+
			"and give it the ignored files that the steps need", err, w.Branch, w.Path)
	}
	return err
}

// grouped puts together the files that changed between the same two checkpoints.
func grouped(spans []checkpoint.Span) (groups []journal.FileChanges) {
	index := map[[2]string]int{}
	for _, span := range spans {
		key := [2]string{span.From, span.To}
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, journal.FileChanges{Before: span.From, After: span.To})
		}
		groups[index[key]].Paths = append(groups[index[key]].Paths, span.Path)
	}
	return groups
}

// startRedo is Start for a plan of PlanRedo.
func (pl *Plan) startRedo() (*Run, error) {
	parent := pl.redone.run
	// The parent's lock keeps out a second such start, and a prune.
	lock, err := journal.Acquire(parent.dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = lock.Release() }() // Nothing was written under it that a failure here could lose.
	if err := parent.mayRedo(); err != nil {
		return nil, err
	}
	r, err := pl.start(pl.takeOver)
	if err != nil {
		return nil, err
	}
	again := *pl.Redo
	again.Checkpoint = r.state.Meta.Checkpoint
	err = r.warnOfChangesSince(parent)
	if err == nil {
		err = r.append(&journal.Record{Type: journal.TypeRedo, Redo: &again})
	}
	if err == nil {
		err = r.recorder.sync()
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// warnOfChangesSince names the files that are no longer as the parent's steps left them, as after a stash.
func (r *Run) warnOfChangesSince(parent *Run) error {
	tree, err := r.trees.open(state.Tree{})
	if err != nil {
		return err
	}
	spans := parent.state.Changes()
	for i, span := range spans {
		spans[i].From, spans[i].To = span.To, r.state.Meta.Checkpoint
	}
	if spans, err = tree.Differing(spans); err != nil || len(spans) == 0 {
		return err
	}
	r.warnf("changed since run %s left them, and what passed there is reused all the same: %s",
		parent.ID(), namesOf(spans))
	return nil
}

// takeOver gives a new run the tree, the branch and the records of the run that it goes on from.
func (pl *Plan) takeOver(r *Run, meta *journal.Meta) error {
	o := pl.redone
	parent, was := o.run, o.run.state.Meta
	move, err := parent.findMove(Resume{})
	now := &journal.Resumed{Location: &was.Location, Worktree: parent.worktreeNow()}
	if err == nil && move != nil {
		err = parent.follow(move, now)
	}
	if err != nil {
		return err
	}
	if err := o.copyInto(r.dir); err != nil {
		return err
	}
	meta.Worktree, meta.Branch, meta.Source = now.Worktree, was.Branch, was.Source
	meta.Setup = r.project.setupFor(sourceOf(meta, meta.Workdir), givenCommand(parent.state.Setup))
	if was.Worktree != nil || was.Source != "" {
		meta.Location.Trees = now.Location.Trees
		meta.SetupDue = now.SetupDue || parent.state.SetupDue || addsTo(parent.state.Setup, meta.Setup)
		if err := r.takeSetupNotes(parent); err != nil {
			return err
		}
	}
	meta.Pinned.Settings = o.kept.Settings
	meta.Parent = &journal.Parent{RunID: parent.ID(), Failed: true}
	if len(pl.Redo.Failed) > 0 {
		meta.Parent.Address = pl.Redo.Failed[0].Address
	}
	r.reused = o.recordsFor(meta)
	if err := r.takeArtifacts(parent); err != nil {
		return err
	}
	return disk.WriteFile(runfolder.Folder(parent.dir).SuccessorFile(), []byte(meta.RunID+"\n"), 0o600)
}

// takeArtifacts adds to the reused records the artifacts as the parent's folder has them now.
func (r *Run) takeArtifacts(parent *Run) error {
	if !parent.loop.UsesArtifacts() {
		return nil
	}
	store := checkpoint.Open(runfolder.Folder(r.dir).Checkpoints())
	found, err := artifact.Open(runfolder.Folder(parent.dir), store).Scan()
	if err != nil {
		return fmt.Errorf("cannot take the artifacts of run %s: %w", parent.ID(), err)
	}
	if changes := artifact.After(r.reused).ChangesTo(found); len(changes) > 0 {
		edited := &journal.ArtifactsEdited{Artifacts: changes, Inherited: true}
		record := journal.Record{Type: journal.TypeArtifactsEdited, Reused: true, ArtifactsEdited: edited}
		r.reused = append(r.reused, record)
	}
	return nil
}
