package history

import (
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// Artifact is a file that a run's steps hand to each other, as it was last recorded.
type Artifact struct {
	journal.Artifact
	// Path is absolute.
	Path string `json:"path"`
	// By is the address of the attempt that wrote this version, or "the parent run". It is empty if a person did.
	By string `json:"by,omitempty"`
}

// artifactVersions has each artifact's latest version, and who wrote each version that a rollback may bring back.
type artifactVersions struct {
	latest artifact.Set
	by     map[journal.Artifact]string
}

func (v *artifactVersions) add(r *journal.Record) {
	changes := r.ArtifactChanges()
	if len(changes) == 0 {
		return
	}
	if v.latest == nil {
		v.latest, v.by = artifact.Set{}, map[journal.Artifact]string{}
	}
	v.latest.Apply(changes)
	if r.Rollback != nil {
		return
	}
	by := r.Address
	if r.ArtifactsEdited != nil && r.ArtifactsEdited.Inherited {
		by = "the parent run"
	}
	for _, a := range changes {
		v.by[a] = by
	}
}

// Artifacts lists those of the run, whose folder is dir, by name.
func (t *Timeline) Artifacts(dir string) (all []Artifact) {
	for _, a := range t.artifacts.latest.List() {
		path := filepath.Join(runfolder.Folder(dir).Artifacts(), checkpoint.NameAsBytes(a.Name))
		all = append(all, Artifact{Artifact: a, Path: path, By: t.artifacts.by[a]})
	}
	return all
}
