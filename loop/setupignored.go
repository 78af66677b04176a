package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// How the ignored files of steps and people outlast a set-up of the run's own tree. They are saved and not put back,
// as a set-up is meant to replace such files.

// savingIgnored runs the stages of a set-up, and keeps the ignored work that they change.
func (s *treeSetup) savingIgnored(ctx context.Context, ended *journal.SetupEnded) error {
	if s.address != "" || s.found == "" {
		return s.stages(ctx, ended)
	}
	s.notes.Periods = append(s.notes.Periods, workspace.Period{From: workspace.Boundary()})
	if err := s.notes.write(s.runDir); err != nil {
		return err
	}
	if err := s.openIgnored(); err != nil {
		return err
	}
	failure := s.ignored.Save(ctx)
	if failure == nil {
		failure = s.stages(ctx, ended)
	}
	if err := s.nameIgnored(ended); err != nil {
		return errors.Join(failure, err)
	}
	s.notes.Periods[len(s.notes.Periods)-1].To = workspace.Boundary()
	return errors.Join(failure, s.notes.write(s.runDir))
}

// finishSavingIgnored does the rest of that for a set-up that was cut short. Its period stays without an end,
// as nothing tells its files from those that a person has written since.
func (s *treeSetup) finishSavingIgnored(ended *journal.SetupEnded) error {
	if n := len(s.notes.Periods); n == 0 || !s.notes.Periods[n-1].To.IsZero() {
		return nil
	}
	if err := s.openIgnored(); err != nil {
		return err
	}
	return s.nameIgnored(ended)
}

func (s *treeSetup) ignoredDir() string {
	return runfolder.Folder(s.runDir).SetupIgnored(len(s.notes.Periods))
}

func (s *treeSetup) openIgnored() (err error) {
	s.ignored, err = s.tree.IgnoredWork(s.found, slices.Clone(s.notes.Periods), s.ignoredDir())
	return err
}

// nameIgnored keeps the copies of those files that have changed, and warns of them.
func (s *treeSetup) nameIgnored(ended *journal.SetupEnded) error {
	kept, err := s.ignored.DropUnchanged()
	if len(kept) > 0 {
		ended.Warnings = append(ended.Warnings, fmt.Sprintf(
			"set-up changed ignored files that a step or a person may have written: %s\nthe earlier versions are in %s",
			some(kept), s.ignoredDir()))
	}
	return err
}

// beforeReplacing is called for a file that `worktree.copy` is about to replace.
func (s *treeSetup) beforeReplacing(file string) error {
	if s.ignored == nil {
		return nil
	}
	return s.ignored.SaveIfEdited(file)
}
