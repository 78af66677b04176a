package executor

import "os/exec"

// Conversation says where an attempt keeps its conversation, and which one it takes up.
//
// The engine owns the folder. It copies it for a branch, carries it to other machines, and brings back an earlier
// state by cutting each file to the length that it had then. So a file in it should only grow, and no file in it
// may hold a credential.
type Conversation struct {
	// Dir exists, and lasts as long as the run. When Run returns, however the attempt ended,
	// it must hold all that is needed to go on, also from another folder or machine.
	Dir string
	// ID names the conversation in Dir that the attempt takes up. Request.Prompt is then only the next message.
	// With no ID, Dir is empty and a new conversation begins.
	ID string
	// Branch says that Dir is a copy, and that others may go on with the original at the same time.
	// A program that keeps conversations in a shared place must give the attempt's a new id.
	Branch bool
	// Total is Kept.Total of the attempt that left the conversation.
	Total Usage
}

// Kept describes the conversation that an attempt has left in Conversation.Dir.
type Kept struct {
	// ID is the program's name for it.
	ID string
	// Total is for a program that counts usage over a whole conversation: its count as it now stands.
	// Result.Usage is always the attempt's own share, which is this less Conversation.Total.
	Total Usage
	// Compacted says that the program replaced earlier messages by a summary during the attempt.
	Compacted bool
}

// An Attacher is an Executor whose conversations a person can open.
type Attacher interface {
	// Attach returns the command that opens a conversation in the program's own terminal interface, working in
	// dir. The conversation is a branch. The caller connects the terminal and runs the command.
	Attach(c Conversation, dir string) (*exec.Cmd, error)
}
