package loop

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// How the work of steps and people outlasts a set-up of the tree that holds it.

// setupNotes has the checkpoints of the run's own tree which tell work from set-up, beside those of the journal.
type setupNotes struct {
	// Start is the tree as it was made, which an earlier run may have done.
	Start string `json:"start"`
	// Found is the tree as the last set-up found it.
	Found string `json:"found,omitempty"`
	// NoWork has the checkpoints around each checkout of submodules and LFS files, and each set-up that was cut short.
	NoWork [][2]string `json:"noWork,omitempty"`
	// Periods say when each set-up ran, which tells its ignored files from those of steps and people.
	Periods []workspace.Period `json:"periods,omitempty"`
}

func (r *Run) setupNotes() (setupNotes, error) {
	notes := setupNotes{Start: r.state.Meta.Checkpoint}
	err := readJSON(runfolder.Folder(r.dir).SetupNotes(), &notes)
	return notes, ignoreMissing(err)
}

func (n setupNotes) write(runDir string) error {
	return writeJSON(runfolder.Folder(runDir).SetupNotes(), n)
}

// takeSetupNotes gives a run those of the run whose tree it takes over.
func (r *Run) takeSetupNotes(parent *Run) error {
	notes, err := parent.setupNotes()
	if err != nil {
		return err
	}
	return notes.write(r.dir)
}

// protectWork has a set-up put back the work that its tree has at the checkpoint found.
// For the run's own tree it notes that checkpoint, so that the next driver can do so after a kill.
func (r *Run) protectWork(s *treeSetup, found string) (err error) {
	if s.notes, err = r.setupNotes(); err != nil {
		return err
	}
	s.found = found
	s.past = workspace.Past{Start: s.notes.Start, Setups: slices.Clone(r.state.Setups), Steps: r.state.Changes()}
	for _, around := range s.notes.NoWork {
		s.past.Setups = append(s.past.Setups, checkpoint.Span{From: around[0], To: around[1]})
	}
	if s.address != "" || s.notes.Found == found {
		return nil
	}
	s.notes.Found = found
	return s.notes.write(r.dir)
}

// noteNoWork notes that what has changed in the run's own tree, up to the checkpoint now, is set-up's doing.
func (s *treeSetup) noteNoWork(now string) error {
	if s.address != "" || s.found == "" || s.found == now {
		return nil
	}
	s.notes.NoWork = append(s.notes.NoWork, [2]string{s.found, now})
	return s.notes.write(s.runDir)
}

// putWorkBack restores the files that held work and have changed by the checkpoint now.
// It returns the checkpoint after that.
func (s *treeSetup) putWorkBack(now string, ended *journal.SetupEnded) (string, error) {
	if s.found == "" {
		return now, nil
	}
	work, _, err := s.tree.Overwritten(s.past, s.found, now)
	if err == nil {
		// A file that has only come to be ignored has not changed.
		work, err = s.tree.Differing(work)
	}
	if err != nil || len(work) == 0 {
		return now, err
	}
	warning := "set-up changed files that held the work of a step or a person, so they were put back: " + namesOf(work)
	if s.address == "" {
		// A person may have edited one of them meanwhile.
		saved := runfolder.Folder(s.runDir).SetupSaved()
		warning += "\nthe versions that set-up left are in " + saved
		err = s.tree.Restore(work, saved)
	} else {
		err = s.discard(work)
	}
	if err != nil {
		return "", err
	}
	ended.Warnings = append(ended.Warnings, warning)
	return s.tree.Checkpoint()
}

// closeOpenSetup puts back the work that a set-up of the run's own tree had changed when it was cut short,
// and records its end. That is also due in a run that is stopping, whose closing commit must have the work.
func (d *driver) closeOpenSetup() error {
	notes, err := d.setupNotes()
	if err != nil || notes.Found == "" || !exists(d.state.Workdir) {
		return err
	}
	defer d.trees.forget()
	tree, err := d.trees.open(state.Tree{})
	if err != nil {
		return err
	}
	s := d.newSetup(d.state.Meta, d.state.Workdir, d.state.Setup)
	s.tree = tree.Tree
	if err := d.protectWork(s, notes.Found); err != nil {
		return err
	}
	ended := &journal.SetupEnded{Error: "its set-up was cut short"}
	if err := s.finishSavingIgnored(ended); err != nil {
		return err
	}
	now, _, err := tree.Observe(s.found)
	if err == nil {
		now, err = s.putWorkBack(now, ended)
	}
	if err != nil {
		return err
	}
	_, others, err := tree.Overwritten(s.past, s.found, now)
	if err != nil {
		return err
	}
	// The next set-up may overwrite these, and nothing tells the last one's changes from a person's since.
	if len(others) > 0 {
		patch := filepath.Join(runfolder.Folder(d.dir).Saved(), fmt.Sprintf("setup-%.12s.patch", now))
		if err := d.trees.writePatch(patch, others); err != nil {
			return err
		}
		ended.Warnings = append(ended.Warnings, fmt.Sprintf(
			"files changed during or after a set-up that was cut short: %s\nthose changes are saved in %s",
			namesOf(others), patch))
	}
	if err := s.noteNoWork(now); err != nil {
		return err
	}
	ended.Before = now
	if ended.After, err = tree.Next(now); err != nil {
		return err
	}
	return d.append(s.record(journal.Record{Type: journal.TypeSetupEnded, SetupEnded: ended}))
}

func namesOf(spans []checkpoint.Span) string {
	paths := make([]string, len(spans))
	for i, span := range spans {
		paths[i] = span.Path
	}
	return some(paths)
}
