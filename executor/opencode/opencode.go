// Package opencode runs agent steps on OpenCode.
package opencode

import (
	"context"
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
		HidesSkills:  true,
		MCP:          true,
		Web:          true,
		ReadOnly:     true,
		ScopedWrites: true,
		NoShell:      true,
		Tokens:       true,
		Cost:         true,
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

func launch(t *adapter.Turn) (adapter.Launch, error) {
	l, err := opencodeconfig.Prepare(t, false)
	// Without a title the program pays for a model call to make one up.
	l.Args = append([]string{"run", "--format", "json", "--title", "vernier"}, l.Args...)
	l.Stdin, l.Event = strings.NewReader(t.PlainPrompt()), parser(t)
	return l, err
}
