// Package acp runs agent steps on any program that speaks the Agent Client Protocol.
//
// It answers the agent's requests for permission and for files from the step's
// scope. The protocol does not make an agent ask, so that holds only the programs
// that this package knows how to configure.
//
// The messages are read here, not by the protocol's Go SDK, whose reader never makes an agent wait. Version 0.20.0
// queues up to 1,024 messages and then drops the connection: it took 269 MiB for 250 messages of 1 MB, where an
// attempt may take 64 MiB, and lost a burst of small ones after the 1,252nd. The tests use it as the other side.
package acp

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Executor runs the program of its settings.
type Executor struct {
	program adapter.Program
	// known is nil for a program that this package cannot configure.
	known *known
	// versioned says that the command without its word for ACP takes --version.
	versioned bool
}

// New returns an executor for Settings.Command, which must start the program as an ACP agent.
func New(settings executor.Settings) *Executor {
	e := &Executor{program: adapter.Program{Settings: settings}}
	if len(settings.Command) > 0 {
		e.known = knownProgram(filepath.Base(settings.Command[0]))
	}
	if e.known != nil {
		e.versioned, e.program.Login = true, e.known.login
	}
	return e
}

// Kiro returns an executor for `kiro-cli acp`.
func Kiro(settings executor.Settings) *Executor {
	return &Executor{versioned: true, program: adapter.Program{
		Default:  []string{"kiro-cli", "acp"},
		Install:  "install the Kiro CLI",
		Login:    "run `kiro-cli login`",
		Settings: settings,
	}}
}

// Cursor returns an executor for `cursor-agent acp`.
func Cursor(settings executor.Settings) *Executor {
	return &Executor{versioned: true, program: adapter.Program{
		Default:  []string{"cursor-agent", "acp"},
		Install:  "install the Cursor CLI",
		Login:    "run `cursor-agent login`",
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows for a known program, and
// for any other only what the protocol promises. Usage is optional in it, so
// giving prices is taken as the user's word that their program reports tokens.
func (e *Executor) Capabilities() executor.Capabilities {
	priced := e.program.Settings.Prices != nil
	if e.known == nil {
		return executor.Capabilities{
			MCP: true, Web: true, Model: true, Effort: true, Conversations: true, Tokens: priced, Cost: priced,
		}
	}
	can := e.known.can
	can.Cost = can.Cost || priced
	return can
}

// Locate returns the program's path, or says how to install it.
func (e *Executor) Locate() (string, error) { return e.program.Locate() }

// Version asks a known program for its version, and returns "" for any other.
func (e *Executor) Version(ctx context.Context) (string, error) {
	if !e.versioned {
		return "", nil
	}
	return e.bare().Version(ctx)
}

// bare returns the program as a person starts it.
func (e *Executor) bare() adapter.Program {
	bare := e.program
	bare.Settings.Command = e.program.Bare()
	return bare
}

// Pin stores a known program's settings in the project as they are now.
func (e *Executor) Pin(source, into string) error {
	if e.known == nil {
		return nil
	}
	return e.known.pin(e.bare(), source, into)
}

// Examine says what of the user's set-up holds under vernier.
func (e *Executor) Examine(ctx context.Context, source string) executor.Findings {
	if e.known != nil {
		return e.known.examine(ctx, e.bare(), source)
	}
	found := executor.Findings{
		Kept: []string{"all that the program loads by itself, as it is at each attempt: its allow rules and hooks too"},
	}
	e.program.WarnOfInherited(&found,
		executor.InheritHooks, executor.InheritAgents, executor.InheritCommands, executor.InheritMCP)
	if command := e.program.Command(); len(command) > 0 && filepath.Base(command[0]) == "copilot" {
		found.Warnings = append(found.Warnings,
			`over ACP, copilot ends its turn at the first refused call; use the type "copilot"`)
	}
	return found
}

// Attach returns the command that opens a conversation in a known program's own terminal interface.
func (e *Executor) Attach(c executor.Conversation, dir string) (*exec.Cmd, error) {
	if e.known == nil || e.known.attach == nil {
		return nil, fmt.Errorf("ACP has no command for that; open the session %s in the agent itself", c.ID)
	}
	return e.known.attach(e.bare(), c, dir)
}

// Run makes one attempt: one session with one prompt.
func (e *Executor) Run(ctx context.Context, req executor.Request) executor.Result {
	// The program outlives ctx for a moment, so that it can be told to cancel its turn.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	c := newConnection(stop)
	defer c.out.Close()
	defer context.AfterFunc(ctx, c.cancel)()

	return e.program.Run(running, req, func(t *adapter.Turn) (l adapter.Launch, err error) {
		var q quirks
		if e.known != nil {
			l, q, err = e.known.prepare(t)
		} else {
			q, err = unknownProgram(t)
		}
		if err != nil {
			return l, err
		}
		s, err := newSession(t, c, q)
		if err != nil {
			return l, err
		}
		ended := l.Ended
		l.Stdin, l.Event = c.out, s.hear
		l.Ended = func() {
			s.ended()
			if ended != nil {
				ended()
			}
		}
		return l, nil
	})
}
