package loop

import (
	"fmt"
	"path/filepath"
	"strings"

	copier "github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
	"github.com/vernier-loops/vernier/loop/spec"
)

// What a program needs that moves runs between machines, as a pool's workers do.

// Leg is the stretch of a run since Drive.Relay was last called.
type Leg struct {
	// Records are good until Relay returns.
	Records []journal.Record
	// InFlight holds the addresses of the attempts that have started and are not yet decided.
	InFlight []string
	// Result is where the run stands.
	Result *Result
}

// relay makes the run's changes readable without its repository, and calls Relay.
func (d *driver) relay() error {
	if d.Relay == nil || len(d.recorder.unheard) == 0 {
		return nil
	}
	for _, r := range d.recorder.unheard {
		var before, after string
		switch {
		case r.Effects != nil:
			before, after = r.Effects.Before, r.Effects.After
		case r.Merge != nil:
			before, after = r.Merge.Before, r.Merge.After
		}
		if before == after || before == "" {
			continue
		}
		tree, err := d.trees.open(state.Tree{})
		if err != nil {
			return err
		}
		if err := tree.Own(before, after); err != nil {
			return err
		}
	}
	if d.ended {
		return nil
	}
	leg := Leg{Records: d.recorder.unheard, InFlight: d.state.InFlight(), Result: d.result(true)}
	var err error
	d.observers.now(func() { err = d.Relay(leg) })
	return err
}

// admits reports whether an attempt may start.
func (d *driver) admits(w *state.Work) bool {
	admitted := true
	if d.Admit != nil && w.Step.Kind == spec.Agent && !w.Cleanup {
		d.observers.now(func() { admitted = d.Admit(d.recorder.unheard) })
	}
	return admitted
}

// Travels reports whether a name at the top of a run's folder must go with the
// run to another machine. Unpack and CopyTree make the others again.
func Travels(name string) bool {
	switch name {
	case "lock", "cancel", "inbox", "processes", runfolder.TreesName, runfolder.PinnedName, "skills-plugin":
		return false
	}
	return !strings.HasPrefix(name, runfolder.SnapshotsName(1))
}

// Unpack completes a run of which only what Travels has arrived. pinDir is the
// folder of Plan.Pin that the run was started from.
func (p *Project) Unpack(ref, pinDir string) error {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return err
	}
	if err := copier.Copy(runfolder.Folder(pinDir).Pinned(), runfolder.Folder(dir).Pinned()); err != nil {
		return err
	}
	r, _, err := p.read(filepath.Base(dir))
	if err != nil {
		return err
	}
	for path, pin := range r.pins.placed {
		// The journal was written elsewhere.
		folder, name := filepath.Split(path)
		inSnapshots := strings.HasPrefix(folder, runfolder.SnapshotsName(1)) && strings.Count(folder, "/") == 1
		if !inSnapshots || name != pin.Name || name == ".." || strings.ContainsAny(pin.Digest, "/.") {
			return fmt.Errorf("the journal of run %s is damaged: %q is no place for a snapshot", r.ID(), path)
		}
		if _, err := r.pins.restore(pin, filepath.Join(dir, path)); err != nil {
			return err
		}
	}
	return nil
}

// CopyTree makes dir hold a stored run's tree as it was last seen, and returns
// the workdir in it. clone is a git repository with the commit that the run began from.
func (p *Project) CopyTree(ref, clone, dir string) (workdir string, err error) {
	r, _, err := p.read(ref)
	if err != nil {
		return "", err
	}
	from, err := workspace.Open(checkpoint.Open(runfolder.Folder(r.dir).Checkpoints()), clone, workspace.Options{})
	if err != nil {
		return "", err
	}
	tree, err := from.Materialize(r.state.Checkpoint(), dir)
	if err != nil {
		return "", err
	}
	return tree.Dir(), nil
}

// TakeOver is Resume for a run that was pinned on another machine. With cancel, only its `finally` steps go on.
func (p *Project) TakeOver(ref string, o Resume, cancel bool) (*Run, error) {
	o.away = true
	if cancel {
		o.cancel = cancelSummary
	}
	return p.Resume(ref, o)
}

// CheckAnswer says why a stored run could not take o's Answer. It changes nothing.
func (p *Project) CheckAnswer(ref string, o Resume) error {
	r, _, err := p.read(ref)
	if err == nil {
		_, err = r.answers(o)
	}
	return err
}

// Stop asks the run's driver to stop it for good. Any goroutine may call it.
func (r *Run) Stop() error { return r.mail.inbox.PostCancel() }

// Away returns the project for planning runs that other machines will drive.
// Its plans need no program to be installed here.
func (p *Project) Away() *Project {
	away := *p
	away.away = true
	return &away
}

// Assign gives the plan's run an id from NewRunID, and says what its workdir was made from.
func (pl *Plan) Assign(runID string, from *journal.Repository) { pl.runID, pl.repository = runID, from }
