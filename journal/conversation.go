package journal

// Conversation says which conversation an attempt of an agent step has.
type Conversation struct {
	// Dir keeps it, relative to the run's folder. It is empty if the executor keeps none.
	Dir string `json:"dir,omitempty"`
	// From is the address of the attempt whose conversation it takes up, and Branched says that it takes up a copy.
	From     string `json:"from,omitempty"`
	Branched bool   `json:"branched,omitempty"`
	// Fresh says why it begins a new one, where it was meant to take one up.
	Fresh string `json:"fresh,omitempty"`
	// Task is the digest of the step's prompt, without the hint.
	Task string `json:"task,omitempty"`
}

// Kept is a conversation as an attempt left it.
type Kept struct {
	// ID is the agent's own name for it.
	ID string `json:"id"`
	// Sizes has the length of each file in its folder, and Digest covers that much of each.
	Sizes  map[string]int64 `json:"sizes"`
	Digest string           `json:"digest"`
	// Total is the agent's own count over the whole conversation, if it keeps one. No sum includes it.
	Total Usage `json:"total,omitzero"`
	// Compacted says that the agent replaced earlier messages by a summary.
	Compacted bool `json:"compacted,omitempty"`
}

// Refusal is a call of a tool that the agent was not allowed to make.
type Refusal struct {
	// Subject is the path or the command.
	Tool    string `json:"tool"`
	Subject string `json:"subject,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// String gives the refusal in one line.
func (r Refusal) String() string {
	line := r.Tool
	if r.Subject != "" {
		line += " " + r.Subject
	}
	if r.Reason != "" {
		line += " (" + r.Reason + ")"
	}
	return line
}
