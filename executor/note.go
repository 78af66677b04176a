package executor

// Note is a person's word to an agent that is at work.
type Note struct {
	// Number counts from 1. Progress.Noted gives it back.
	Number int
	// Text is ready to be sent to the model as it is. Its first line is that of no other note.
	Text string
}
