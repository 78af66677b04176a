package loop

import (
	"fmt"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// observe records what has changed in an attempt's tree since its base.
func (d *driver) observe(w *state.Work, cut bool) error {
	tree, err := d.trees.open(w.Tree)
	if err != nil {
		return d.unwatched(err)
	}
	after, seen, err := tree.Observe(w.Base)
	if err != nil {
		return d.unwatched(err)
	}
	tree.seen = after
	effects, err := d.state.Judge(w, after, seen, tree.Differing)
	if err != nil {
		return d.unwatched(err)
	}
	artifacts, err := d.scanArtifacts()
	if err != nil {
		return d.unwatched(err)
	}
	d.state.JudgeArtifacts(w, artifacts, effects)
	effects.Cut, effects.Secrets = cut, d.secretsInChanges(effects)
	effects.Committed = after != w.Base && d.trees.store.Head(after).Commit != d.trees.store.Head(w.Base).Commit
	return d.append(&journal.Record{Type: journal.TypeEffects, Place: w.Place, Effects: effects})
}

// unwatched explains a failure to scan. The likeliest cause is a step that removed the run itself.
func (d *driver) unwatched(err error) error {
	if lost := d.recorder.sync(); lost != nil {
		return lost
	}
	return fmt.Errorf("cannot tell what the step changed: %w", err)
}

func (d *driver) rebase(w *state.Work) error {
	if err := d.recordArtifactEdits(""); err != nil {
		return err
	}
	id, err := d.trees.before(w.Tree)
	if err != nil {
		return err
	}
	taken := &journal.Checkpoint{Checkpoint: id}
	return d.append(&journal.Record{Type: journal.TypeCheckpoint, Place: w.Place, Checkpoint: taken})
}
