package runfolder

// PinnedNotify has the digests of the `notify` commands that the run began with.
func (f Folder) PinnedNotify() string { return f.Path(PinnedName, "notify.json") }

// Notified lists the notices that those commands have had.
func (f Folder) Notified() string { return f.Path("notified.jsonl") }
