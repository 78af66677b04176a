package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// artifactLog follows a run's artifacts, to tell what each agent and each person did to them.
type artifactLog struct {
	read   loop.ArtifactReader
	latest map[string]journal.Artifact
	// before has the earlier versions of what a step has changed since its last entry, by the step's address.
	// What a person has changed since the last answer is under "".
	before map[string]map[string]journal.Artifact
}

func newArtifactLog(p *loop.Project, runID string) (artifactLog, error) {
	read, err := p.ArtifactVersions(runID)
	return artifactLog{read, map[string]journal.Artifact{}, map[string]map[string]journal.Artifact{}}, err
}

// noteArtifacts takes a record before the entry that it belongs to is filled in. step is the address of its step.
func (t *transcriber) noteArtifacts(r *journal.Record, step string) {
	log := &t.artifacts
	if r.ArtifactsEdited != nil {
		step = ""
	}
	inherited := r.ArtifactsEdited != nil && r.ArtifactsEdited.Inherited
	if inherited {
		t.faults = append(t.faults, errors.New("it took over artifacts from the failed attempts of its parent, "+
			"which a replay cannot repeat; record a run of the whole loop"))
	}
	if edited := log.before[""]; r.Started != nil && len(edited) > 0 {
		t.faults = append(t.faults, fmt.Errorf("the artifact %s was changed by hand with no answer after it, "+
			"which a replay cannot repeat", slices.Min(slices.Collect(maps.Keys(edited)))))
		delete(log.before, "")
	}
	// A replay runs checks and rollbacks itself.
	recorded := r.ArtifactsEdited != nil && !inherited || r.Effects != nil && !r.Effects.Checks
	for _, a := range r.ArtifactChanges() {
		if _, known := log.before[step][a.Name]; recorded && !known {
			if log.before[step] == nil {
				log.before[step] = map[string]journal.Artifact{}
			}
			log.before[step][a.Name] = log.latest[a.Name]
		}
		log.latest[a.Name] = a
	}
}

// takeArtifacts returns what a step, or with "" a person, has changed since this was last asked.
func (t *transcriber) takeArtifacts(step string) (files []file) {
	before := t.artifacts.before[step]
	delete(t.artifacts.before, step)
	for _, name := range slices.Sorted(maps.Keys(before)) {
		was, now := t.artifact(before[name]), t.artifact(t.artifacts.latest[name])
		if was.mode != now.mode || !bytes.Equal(was.data, now.data) {
			// It is whole, as the command that wrote the earlier version may write another in a replay.
			files = append(files, t.fileOf(name, version{}, now))
		}
	}
	return files
}

func (t *transcriber) artifact(a journal.Artifact) version {
	data, mode, err := t.artifacts.read(a)
	if !errors.Is(err, fs.ErrNotExist) {
		t.faults = append(t.faults, err)
	}
	return version{data, mode}
}

// writeArtifacts does to the replay's artifacts what an agent or a person did to the recorded run's.
func (play *player) writeArtifacts(files []file) error {
	if len(files) == 0 {
		return nil
	}
	if err := os.MkdirAll(play.artifacts, 0o700); err != nil {
		return err
	}
	return writeFiles(play.artifacts, files, play.reveal)
}
