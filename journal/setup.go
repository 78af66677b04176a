package journal

// Setup says how a run's trees get what git ignores.
type Setup struct {
	// Copy holds the globs of the ignored files that are copied from the user's tree.
	Copy []string `json:"copy,omitempty"`
	// Command is shell text. Given says that it came from `--setup` or a suite, and not from the config.
	Command string `json:"command,omitempty"`
	Given   bool   `json:"given,omitempty"`
	// Folder leads from the workdir to the project, where the globs start and the config's command runs.
	Folder string `json:"folder,omitempty"`
	// TimeoutMs limits the set-up of one tree. Zero means the default.
	TimeoutMs int64 `json:"timeoutMs,omitempty"`
}

// SetupStarted begins the set-up of a tree: that of the branch at the record's address, or else the run's workdir.
type SetupStarted struct {
	Workdir string `json:"workdir"`
	// Command is the one that is to run, if any. Log is the file of all output, relative to the run's folder.
	Command string `json:"command,omitempty"`
	Log     string `json:"log"`
}

// SetupEnded says what came of it.
type SetupEnded struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
	// Warnings name what the tree goes on without, such as a submodule.
	Warnings []string `json:"warnings,omitempty"`
	// Copied counts the ignored files that were copied.
	Copied int `json:"copied,omitempty"`
	// Before and After are checkpoints of the tree. What differs between them is no step's change.
	// They are absent for a tree that was made again in mid-run, whose watched files stay as they were.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Kept says that the tree served an earlier item or trial, and still has what its set-up added then.
	Kept       bool  `json:"kept,omitempty"`
	DurationMs int64 `json:"durationMs"`
}
