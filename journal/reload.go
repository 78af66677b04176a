package journal

// Reload says that the run goes on with other files. The records before it still follow from the earlier ones.
type Reload struct {
	// Required is always set: a driver that passed over the record would go on with the wrong loop.
	Required bool `json:"required"`
	// Pinned has the loop, and the bindings of all its agent steps. It has no Settings, as those stay.
	Pinned      Pinned `json:"pinned"`
	LoopVersion string `json:"loopVersion,omitempty"`
	// Changed names the files and the skills' folders that differ from those before.
	Changed []string `json:"changed,omitempty"`
}
