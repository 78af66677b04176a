package loop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// loops are those that a run has pinned: the one that it began with, and one for each reload.
type loops struct {
	first journal.Pinned
	// latest is the one in force, and location where the project was when that was pinned.
	latest   journal.Pinned
	location journal.Location
	byPin    map[state.Pin]*spec.Loop
}

func pinnedOf(l *spec.Loop) journal.Pinned {
	bundle := l.Bundle()
	return journal.Pinned{Source: l.Source, Digest: bundle.Digest(), Language: bundle.Language}
}

// fileOf returns the path, in the run's folder, of a loop's pinned files.
func (l *loops) fileOf(pinned journal.Pinned) string {
	if pinned.Digest == l.first.Digest {
		return runfolder.Folder("").PinnedLoop()
	}
	return runfolder.ReloadedLoopName(pinned.Digest)
}

// noteLoop makes the loop that a `meta` or a `reload` record pins the run's own, before the state takes the record.
func (r *Run) noteLoop(record *journal.Record) error {
	if record.Meta != nil && r.state.Meta == nil {
		pinned := record.Meta.Pinned
		r.loops = loops{pinned, pinned, record.Meta.Location, map[state.Pin]*spec.Loop{state.PinOf(pinned): r.loop}}
		r.state.Loops = r.loops.byPin
		return nil
	}
	if record.Reload == nil || r.state.Meta == nil {
		return nil
	}
	pinned := record.Reload.Pinned
	pin := state.PinOf(pinned)
	if r.loops.byPin[pin] == nil {
		bundle, err := readBundle(filepath.Join(r.dir, r.loops.fileOf(pinned)), pinned)
		if err != nil {
			return err
		}
		if r.loops.byPin[pin], err = bundle.Load(); err != nil {
			return fmt.Errorf("the loop that record %d of run %s has pinned: %w", record.Seq, r.ID(), err)
		}
	}
	r.loop, r.loops.latest, r.loops.location = r.loops.byPin[pin], pinned, r.state.Meta.Location
	return nil
}

// saveReloaded makes the files of a loop durable, for a `reload` record to name.
func (r *Run) saveReloaded(l *spec.Loop) error {
	pinned := pinnedOf(l)
	if pinned.Digest == r.loops.first.Digest {
		return nil
	}
	raw, err := json.Marshal(l.Bundle())
	if err != nil {
		return err
	}
	path := filepath.Join(r.dir, r.loops.fileOf(pinned))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := disk.WriteFile(path, raw, 0o600); err != nil {
		return err
	}
	return disk.SyncFolder(r.dir)
}

// todaysLoop reads the run's loop from where its files are now.
func (r *Run) todaysLoop(load func(path string) (*spec.Loop, error), m *move) (*spec.Loop, error) {
	since := move{from: r.loops.location, to: r.state.Meta.Location}
	if m != nil {
		since.to = m.to
	}
	if since.from.Project == "" && m != nil {
		since.from = m.from
	}
	if since.from.Project == "" || since.from == since.to {
		return load(r.loops.latest.Source)
	}
	return load(since.path(r.loops.latest.Source))
}
