// Package acp runs agent steps on any program that speaks the Agent Client Protocol.
//
// It answers the agent's requests for permission and for files from the step's
// scope. The protocol does not make an agent ask, so that holds only the programs
// that this package knows how to configure.
package acp

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/geminiconfig"
	"github.com/vernier-loops/vernier/executor/internal/opencodeconfig"
)

// Executor runs the program of its settings.
type Executor struct {
	program adapter.Program
	// configure, if set, makes the program ask before it acts, hides its skills and sets its model.
	configure func(t *adapter.Turn, ask bool) (adapter.Launch, error)
	// versioned says that the command without its last word takes --version.
	versioned bool
	quirks
}

type quirks struct {
	// ownFiles says that the program must use the disk itself: it takes the client's "not found" as fatal, and could create no file.
	ownFiles bool
	// lastCallOnly says that the program reports the tokens of its last call of the model as the turn's.
	lastCallOnly bool
}

// New returns an executor for Settings.Command, which must start the program as an ACP agent.
func New(settings executor.Settings) *Executor {
	e := &Executor{program: adapter.Program{Settings: settings}}
	if len(settings.Command) == 0 {
		return e
	}
	switch filepath.Base(settings.Command[0]) {
	case "opencode":
		e.configure, e.versioned, e.program.Login, e.lastCallOnly = opencodeconfig.Prepare, true, opencodeconfig.Login, true
	case "gemini":
		e.configure, e.versioned, e.program.Login, e.ownFiles = geminiconfig.Prepare, true, geminiconfig.Login, true
	}
	return e
}

// Kiro returns an executor for `kiro-cli acp`.
func Kiro(settings executor.Settings) *Executor {
	return &Executor{versioned: true, program: adapter.Program{
		Default: []string{
			"kiro-cli",
			"acp",
		},
		Install:  "install the Kiro CLI",
		Login:    "run `kiro-cli login`",
		Settings: settings,
	}}
}

// Cursor returns an executor for `cursor-agent acp`.
func Cursor(settings executor.Settings) *Executor {
	return &Executor{versioned: true, program: adapter.Program{
		Default: []string{
			"cursor-agent",
			"acp",
		},
		Install:  "install the Cursor CLI",
		Login:    "run `cursor-agent login`",
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows for a known program, and
// for any other only what the protocol promises. Usage is optional in it, so
// giving prices is taken as the user's word that their program reports tokens.
func (e *Executor) Capabilities() executor.Capabilities {
	held, priced := e.configure != nil, e.program.Settings.Prices != nil
	return executor.Capabilities{
		MCP: true, Web: true, HidesSkills: held, ReadOnly: held, ScopedWrites: held, NoShell: held,
		Tokens: (held || priced) && !e.lastCallOnly, Cost: priced || e.lastCallOnly,
	}
}

// Locate returns the program's path, or says how to install it.
func (e *Executor) Locate() (string, error) { return e.program.Locate() }

// Version asks a known program for its version, and returns "" for any other.
func (e *Executor) Version(ctx context.Context) (string, error) {
	if !e.versioned {
		return "", nil
	}
	bare := e.program
	bare.Settings.Command = slices.DeleteFunc(bare.Command(),
		func(word string) bool { return strings.TrimLeft(word, "-") == "acp" })
	return bare.Version(ctx)
}

// Run makes one attempt: one session with one prompt.
func (e *Executor) Run(ctx context.Context, req executor.Request) executor.Result {
	out := adapter.NewOutbox()
	defer out.Close()
	return e.program.Run(ctx, req, func(t *adapter.Turn) (l adapter.Launch, err error) {
		if e.configure != nil {
			l, err = e.configure(t, true)
			t.Model = ""
		}
		l.Stdin, l.Event = out, newSession(t, out, e.quirks, l.Log).hear
		return l, err
	})
}
