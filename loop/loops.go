package loop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
	"github.com/vernier-loops/vernier/skills"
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
	if r.state.Meta == nil {
		return nil
	}
	if record.Resumed != nil && record.Resumed.Location != nil && r.loops.location.Project == "" {
		// The first release recorded no location, and this is the last moment at which its workdir tells.
		r.loops.location = r.lastLocation()
	}
	if record.Reload == nil {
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

// sourceNow returns where a file that the run has pinned lies today. m is the move that this driver has found, or nil.
func (r *Run) sourceNow(path string, m *move) string {
	since := move{from: r.loops.location, to: r.state.Meta.Location}
	if m != nil {
		since.to = m.to
	}
	if since.from.Project == "" && m != nil {
		since.from = m.from
	}
	if since.from.Project == "" || since.from == since.to {
		return path
	}
	return since.path(path)
}

// todaysLoop reads the run's loop from where its files are now, in the language that the run has pinned.
// So only what was edited changes its meaning.
func (r *Run) todaysLoop(load func(path string) (*spec.Loop, error), m *move) (*spec.Loop, error) {
	l, err := load(r.sourceNow(r.loops.latest.Source, m))
	if err != nil {
		return nil, err
	}
	rules := r.loop.Language
	rules.NumericItems = rules.NumericItems || l.Language.NumericItems
	if rules == l.Language {
		return l, nil
	}
	bundle := l.Bundle()
	bundle.Language = rules
	return bundle.Load()
}

// drift names the files of the loop, and then the skills, whose sources are no longer what the run has pinned.
func (r *Run) drift(m *move) []string {
	bundle := r.loop.Bundle()
	bundle.Dir = r.sourceNow(bundle.Dir, m)
	var changed []string
	seen := map[string]bool{}
	for _, b := range r.state.Bindings {
		for _, pin := range slices.Concat(b.Skills, b.Offered) {
			if seen[pin.Dir] {
				continue
			}
			seen[pin.Dir] = true
			dir := r.sourceNow(pin.Dir, m)
			// The snapshot of a plugin's skill may hold more than its folder. Each version has a folder of its own.
			if digest, err := skills.Digest(dir); err != nil || digest != pin.Digest && pin.Origin != "plugin" {
				changed = append(changed, dir)
			}
		}
	}
	slices.Sort(changed)
	return slices.Concat(bundle.Drift(), changed)
}
