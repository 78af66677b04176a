package loop

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// artifactsDir is `run.artifacts`.
func (r *Run) artifactsDir() string { return runfolder.Folder(r.dir).Artifacts() }

// artifactFolder needs the run's trees, as it shares their store.
func (r *Run) artifactFolder() *artifact.Folder {
	if r.artifacts == nil {
		r.artifacts = artifact.Open(runfolder.Folder(r.dir), r.trees.store)
	}
	return r.artifacts
}

// scanArtifacts returns what the folder of artifacts holds. A loop that does not use it leaves it as it is.
func (r *Run) scanArtifacts() (artifact.Set, error) {
	if !r.loop.UsesArtifacts() {
		return r.state.Artifacts, nil
	}
	found, err := r.artifactFolder().Scan()
	if err != nil {
		return nil, fmt.Errorf("cannot store the artifacts in %s: %w", r.artifactsDir(), err)
	}
	return found, nil
}

// recordArtifactEdits records what a person has changed, so that no step gets the blame and a fork gets the change.
// answered is the address of the gate whose answer comes next, or "".
func (r *Run) recordArtifactEdits(answered string) error {
	if !r.loop.UsesArtifacts() || r.trees == nil {
		return nil
	}
	found, err := r.scanArtifacts()
	if err != nil {
		return err
	}
	edits := r.state.ArtifactEdits(found, answered)
	if len(edits) == 0 {
		return nil
	}
	edited := &journal.ArtifactsEdited{Artifacts: edits}
	return r.append(&journal.Record{Type: journal.TypeArtifactsEdited, ArtifactsEdited: edited})
}

// appendAfterEdits is append for a record that may be an answer. What the person changed before it is recorded first.
func (r *Run) appendAfterEdits(record *journal.Record) error {
	if record.Answer != nil {
		if err := r.recordArtifactEdits(record.Address); err != nil {
			return err
		}
	}
	return r.append(record)
}

// restoreArtifacts fills the folder of artifacts of a run that takes records over from another, or from another
// machine. Its checkpoints must be in place. Anything else that is there under the same names is saved.
func restoreArtifacts(run runfolder.Folder, store *checkpoint.Store, records []journal.Record) error {
	return artifact.Open(run, store).Restore(artifact.After(records).List(), filepath.Join(run.Saved(), "replaced"))
}

// artifactPaths returns the files that an attempt may write in the folder of artifacts.
func (d *driver) artifactPaths(w *state.Work) (paths []string) {
	for _, name := range w.Artifacts {
		paths = append(paths, filepath.Join(d.artifactsDir(), name))
	}
	return paths
}

// withArtifacts tells an agent which files it must leave, unless its prompt names each.
func withArtifacts(prompt string, paths []string) string {
	if !slices.ContainsFunc(paths, func(path string) bool { return !strings.Contains(prompt, path) }) {
		return prompt
	}
	const lead = "\n\n## Artifacts\n\nLeave these files, which are no part of the project:\n\n- "
	return strings.TrimRight(prompt, "\n") + lead + strings.Join(paths, "\n- ") + "\n"
}

// checkEdit refuses an `edit` of an artifact that no step writes. A used loop may rely on the steps around it,
// so this cannot be known when a file is loaded.
func (pl *Plan) checkEdit(s *Step) {
	edit := s.Spec.Edit
	if edit == nil || pl.pinned != nil {
		return
	}
	var known []string
	for _, other := range pl.Steps {
		for _, name := range other.Spec.Artifacts {
			if name.MayName(edit) {
				return
			}
			known = append(known, name.String())
		}
	}
	fault := edit.Pos().Faultf("step %q lets a person edit %q, which is among no step's `artifacts`", s.StepID, edit)
	s.fail(fault.Hintf("%s", sentences(suggest.DidYouMean(edit.String(), known),
		"list it in the `artifacts` of the step that writes it")))
}
