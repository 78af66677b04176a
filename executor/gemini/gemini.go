// Package gemini runs agent steps on the Gemini CLI.
package gemini

import (
	"context"
	"fmt"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/geminiconfig"
)

// Executor runs the program `gemini`.
type Executor struct{ program adapter.Program }

// New returns an executor with these settings.
func New(settings executor.Settings) *Executor {
	return &Executor{adapter.Program{
		Default:  []string{"gemini"},
		Install:  "install it with `npm install -g @google/gemini-cli`",
		Login:    geminiconfig.Login,
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows it to do.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{
		HidesSkills: true, MCP: true, Web: true, ReadOnly: true, ScopedWrites: true, NoShell: true,
		Tokens: true, Cost: e.program.Settings.Prices != nil,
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
	prompt := t.PlainPrompt()
	if len(prompt) > 8<<20 {
		return adapter.Launch{}, fmt.Errorf(
			"the prompt has %d bytes, and gemini would drop all after the first 8 MiB; pass long text as a file",
			len(prompt),
		)
	}
	l, err := geminiconfig.Prepare(t, false)
	l.Args = append([]string{"--output-format", "stream-json"}, l.Args...)
	l.Stdin, l.Event = strings.NewReader(prompt), parser(t)
	return l, err
}
