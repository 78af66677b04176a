// Package opencode runs agent steps on OpenCode.
package opencode

import (
	"context"
	"os/exec"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/opencodeconfig"
)

// Executor runs the program `opencode`.
type Executor struct{ program adapter.Program }

// New returns an executor with these settings.
func New(settings executor.Settings) *Executor {
	return &Executor{adapter.Program{
		Default:  []string{"opencode"},
		Install:  "install it with `npm install -g opencode-ai`",
		Login:    opencodeconfig.Login,
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows it to do.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{
		HidesSkills: true, MCP: true, Web: true, ReadOnly: true, ScopedWrites: true, NoShell: true,
		Commands: true, ServerTools: true, NoTools: true, Model: true, Effort: true, Conversations: true,
		Tokens: true, Cost: true,
	}
}

// Locate returns the program's path, or says how to install it.
func (e *Executor) Locate() (string, error) { return e.program.Locate() }

// Version asks the program for its version.
func (e *Executor) Version(ctx context.Context) (string, error) { return e.program.Version(ctx) }

// Run makes one attempt.
func (e *Executor) Run(ctx context.Context, req executor.Request) executor.Result {
	return e.program.Run(ctx, req, launch)
}

// Pin stores the project's settings and plugins as they are now.
func (e *Executor) Pin(source, into string) error { return opencodeconfig.Pin(source, into) }

// Examine says which login will be billed, and what of the user's set-up holds under vernier.
func (e *Executor) Examine(_ context.Context, source string) executor.Findings {
	return opencodeconfig.Examine(e.program, source)
}

// Attach returns the command that opens a conversation in the program's own terminal interface.
func (e *Executor) Attach(c executor.Conversation, dir string) (*exec.Cmd, error) {
	return opencodeconfig.Attach(e.program, c, dir)
}

func launch(t *adapter.Turn) (adapter.Launch, error) {
	attempt, err := opencodeconfig.Prepare(t, false)
	if err != nil {
		return adapter.Launch{}, err
	}
	l := attempt.Launch
	l.Args = append([]string{"run", "--format", "json", "--title", "vernier"}, l.Args...)
	if attempt.Session != "" {
		l.Args = append(l.Args, "--session", attempt.Session)
	}
	if t.Model != "" {
		// A conversation that is taken up would otherwise keep its model.
		l.Args = append(l.Args, "--model", t.Model)
	}
	if t.Effort != "" {
		l.Args = append(l.Args, "--variant", t.Effort)
	}
	p := &parser{Turn: t, counted: attempt.Counted}
	attempt.Idle = p.becameIdle
	l.Stdin = strings.NewReader(t.PlainPrompt())
	l.Event = func(line []byte) {
		if attempt.RequirePlugin() {
			p.hear(line)
		}
	}
	l.Ended = func() {
		p.becameIdle()
		attempt.Ended()
	}
	return l, nil
}
