package stored

// The kinds of an artifact's version.
const (
	ArtifactFile       = "file"
	ArtifactExecutable = "executable"
	ArtifactLink       = "link"
	ArtifactOther      = "other"
	ArtifactDeleted    = "deleted"
)
