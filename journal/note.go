package journal

// Note is a person's word to a run's agents. It is plain text, and never a template.
type Note struct {
	// Number counts the run's notes from 1. vernier fills it in.
	Number int    `json:"number"`
	Text   string `json:"text"`
	// Step, if set, is the id or address of the step or block whose agents it is for.
	Step string `json:"step,omitempty"`
	// By is the name of the account that sent it.
	By string `json:"by,omitempty"`
}

// NoteDelivered says that the model of the record's attempt has answered after it was sent a note.
type NoteDelivered struct {
	Number int `json:"number"`
	// Via is "turn" for a note that joined the running turn, and "prompt" for one that the attempt began with.
	Via string `json:"via"`
}
