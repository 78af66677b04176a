package journal

import "encoding/json"

// Skipped says that a step's `if` was false.
type Skipped struct {
	Condition string `json:"condition"`
}

// Block opens a block, or one branch of an `each` or a `parallel`.
type Block struct {
	// Kind is "block", "repeat", "each", "parallel", "uses" or "branch".
	Kind string `json:"kind"`
	// Items is the list of an `each`, and Input that of a used loop.
	Items []json.RawMessage `json:"items,omitempty"`
	Input json.RawMessage   `json:"input,omitempty"`
	// Checkpoint is the tree that branches with their own worktree start from.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Again is the address of a branch whose merge conflicted, and whose work this branch does again.
	Again string `json:"again,omitempty"`
	// Held marks a reused record of a branch that failed. The branch goes on when it is opened once more.
	Held bool `json:"held,omitempty"`
}

// Ended closes what a Block opened.
type Ended struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
	// Output is what a used loop returned.
	Output json.RawMessage `json:"output,omitempty"`
	// Checkpoint is the last tree of a branch that had its own.
	Checkpoint string `json:"checkpoint,omitempty"`
	// Commits is the git bundle of the commits that it made there, relative to the run's folder.
	Commits string `json:"commits,omitempty"`
}

// Merge says what became of a branch that had its own tree.
type Merge struct {
	Merged    bool     `json:"merged"`
	Changed   []string `json:"changed,omitempty"`
	Conflicts []string `json:"conflicts,omitempty"`
	// Before and After are checkpoints of the tree that was merged into.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Saved is the patch of a branch that was not merged, relative to the run's folder.
	Saved string `json:"saved,omitempty"`
	// Commits are the branch's, as they now are on the HEAD of that tree, oldest first.
	Commits []string `json:"commits,omitempty"`
	// SavedCommits is the git bundle of commits that were not put there, relative to the run's folder.
	SavedCommits string `json:"savedCommits,omitempty"`
}
