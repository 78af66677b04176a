package journal

import "encoding/json"

// Redo ends the records that `run --failed` has reused. From here on the run does again what its parent failed at.
type Redo struct {
	// Required is always set: a driver that passed over the record would merge finished work a second time.
	Required bool `json:"required"`
	// Failed runs again as it had not passed. Later has the ids of the steps that run again as they come after it.
	Failed []Failed `json:"failed,omitempty"`
	Later  []string `json:"later,omitempty"`
	// Checkpoint is the tree as the run found it, and Changes is what its parent had changed there.
	Checkpoint string        `json:"checkpoint"`
	Changes    []FileChanges `json:"changes,omitempty"`
	// Merged has the addresses of the reused branches whose own trees the parent had merged.
	Merged []string `json:"merged,omitempty"`
}

// Failed is a step, a block, a branch or an item that had not passed.
type Failed struct {
	Address string          `json:"address"`
	Item    json.RawMessage `json:"item,omitempty"`
}

// FileChanges are files that changed between two checkpoints.
type FileChanges struct {
	Before string   `json:"before"`
	After  string   `json:"after"`
	Paths  []string `json:"paths"`
}
