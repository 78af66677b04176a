// Package codex runs agent steps on the Codex CLI.
package codex

import (
	"context"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Executor runs the program `codex`.
type Executor struct{ program adapter.Program }

// New returns an executor with these settings.
func New(settings executor.Settings) *Executor {
	return &Executor{adapter.Program{
		Default:  []string{"codex"},
		Install:  "install it with `npm install -g @openai/codex`",
		Login:    "run `codex login`, or correct the API key of the provider in its config.toml",
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows it to do.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{
		HidesSkills: true, Schema: true, MCP: true, Web: true, ReadOnly: true, Sandboxed: true,
		Tokens: true, Cost: e.program.Settings.Prices != nil,
	}
}

// Locate returns the program's path, or says how to install it.
func (e *Executor) Locate() (string, error) { return e.program.Locate() }

// Version asks the program for its version.
func (e *Executor) Version(ctx context.Context) (string, error) { return e.program.Version(ctx) }

// Run makes one attempt.
func (e *Executor) Run(ctx context.Context, req executor.Request) executor.Result {
	var litter []string
	result := e.program.Run(ctx, req, func(t *adapter.Turn) (adapter.Launch, error) {
		access := filesystem(t)
		litter = placeholders(access)
		return launch(t, access)
	})
	for _, path := range litter {
		// This removes nothing but an empty folder.
		_ = syscall.Rmdir(path)
	}
	return result
}

func launch(t *adapter.Turn, access table) (adapter.Launch, error) {
	home := t.Home("CODEX_HOME", ".codex")
	args, err := overrides(t, home, access)
	if err != nil {
		return adapter.Launch{}, err
	}
	args = append([]string{"exec", "--json", "--ephemeral", "--skip-git-repo-check"}, args...)
	if t.Model != "" {
		args = append(args, "-m", t.Model)
	}
	prompt := t.Prompt
	shape := strict(t.Schema)
	if shape != nil {
		args = append(args, "--output-schema", t.File("schema.json", t.JSON(shape.schema)))
	} else if t.Schema != nil {
		prompt += t.AskForJSON()
	}
	return adapter.Launch{
		Args:  args,
		Stdin: strings.NewReader(prompt),
		State: []string{home},
		Event: parser(t, shape),
	}, nil
}
