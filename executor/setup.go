package executor

import "context"

// A Pinner is an Executor that obeys the user's own settings for its program. It reads them once, as a run
// begins, so that a step cannot change what a later step runs under.
type Pinner interface {
	// Pin stores in the empty folder into the settings that apply in source, and the scripts in that tree which
	// they name. Each attempt gets the folder back as Request.Pinned, also in a fork or on another machine. So Pin
	// must store no credential, and no path that only holds here. It starts no program.
	Pin(source, into string) error
}

// An Examiner is an Executor that can say what it makes of the user's own set-up.
type Examiner interface {
	// Examine looks at the program, and at the settings that apply in source. It calls no model.
	Examine(ctx context.Context, source string) Findings
}

// Findings are what `vernier doctor` prints about an executor. Each entry is one short line, with no credential.
type Findings struct {
	// Version is what Program.Version gave, if Examine has asked it. Starting a program can take seconds.
	Version string `json:"-"`
	// Login says what will be billed, as Result.Login does.
	Login string `json:"login,omitempty"`
	// Kept is what holds under vernier, such as "2 PreToolUse hooks in .claude/settings.json".
	Kept []string `json:"kept,omitempty"`
	// LeftOut is what does not hold, with the way to keep it if there is one.
	LeftOut []string `json:"leftOut,omitempty"`
	// Warnings are what may surprise the user. Problems keep the executor from working, as too old a version does.
	Warnings []string `json:"warnings,omitempty"`
	Problems []string `json:"problems,omitempty"`
}
