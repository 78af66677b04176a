package runfolder

// ArtifactsName names the folder of the files that steps hand to each other.
const ArtifactsName = "artifacts"

// SavedArtifactsName names the part of a rollback's saved folder that holds artifacts.
const SavedArtifactsName = "_artifacts"

// Artifacts is `run.artifacts`.
func (f Folder) Artifacts() string { return f.Path(ArtifactsName) }
