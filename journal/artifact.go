package journal

// Artifact is one version of a file in the run's folder of artifacts.
type Artifact struct {
	// Name is its path in that folder.
	Name string `json:"name"`
	// Kind is "file", "executable", "link", "other" for what has no content that can be read, or "deleted".
	Kind string `json:"kind"`
	// Sum names its content in the run's checkpoints.
	Sum  string `json:"sum,omitempty"`
	Size int64  `json:"size,omitempty"`
}

// ArtifactsEdited says that artifacts have changed through no step of the run.
type ArtifactsEdited struct {
	Artifacts []Artifact `json:"artifacts"`
	// Inherited says that they are as the run's parent left them, and so were changed by no person in this run.
	Inherited bool `json:"inherited,omitempty"`
}

// ArtifactChanges returns the versions that the record gives to artifacts, in place of those they had.
func (r *Record) ArtifactChanges() []Artifact {
	switch {
	case r.Effects != nil:
		return r.Effects.Artifacts
	case r.Rollback != nil:
		return r.Rollback.Artifacts
	case r.ArtifactsEdited != nil:
		return r.ArtifactsEdited.Artifacts
	}
	return nil
}
