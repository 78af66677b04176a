package runfolder

// ForkTree is the private copy that a fork or a trial works in.
func (f Folder) ForkTree() string { return f.Path("tree") }

// HalfDone holds what a fork's tree had of attempts that were in flight. The parent's checkpoints have it too.
func (f Folder) HalfDone() string { return f.Path(SavedName, "half-done") }
