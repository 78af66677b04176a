// Package pi runs agent steps on the pi coding agent.
package pi

import (
	"context"
	_ "embed"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

//go:embed scope.js
var scopeExtension string

// Executor runs the program `pi`.
type Executor struct{ program adapter.Program }

// New returns an executor with these settings.
func New(settings executor.Settings) *Executor {
	return &Executor{adapter.Program{
		Default:  []string{"pi"},
		Install:  "install it with `npm install -g @mariozechner/pi-coding-agent`",
		Login:    "run `pi` and use /login, or correct the provider's API key",
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows it to do.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{
		HidesSkills: true, ReadOnly: true, ScopedWrites: true, NoShell: true, Tokens: true, Cost: true,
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
	args := []string{"-p", "--mode", "json", "--no-session", "--no-extensions", "--no-skills", "--no-prompt-templates"}
	tools := "read,grep,find,ls"
	if writes := adapter.Rules(t.Writes); len(writes) > 0 {
		// Nothing in the program confines its write tools, so an extension does.
		var rules [][]any
		for _, rule := range writes {
			rules = append(rules, []any{"^" + rule.Regexp() + "$", !rule.Exclude})
		}
		scope := t.JSON(map[string]any{"workdir": adapter.Real(t.Workdir), "rules": rules, "globs": t.Writes})
		tools += ",edit,write"
		args = append(args, "--extension",
			t.File("scope.js", []byte("const scope = "+string(scope)+";\n"+scopeExtension)))
	}
	if t.Shell {
		tools += ",bash"
	}
	args = append(args, "--tools", tools)
	if t.Model != "" {
		args = append(args, "--model", t.Model)
	}
	return adapter.Launch{
		Args: args, Stdin: strings.NewReader(t.PlainPrompt()), Event: parser(t),
		State: []string{t.Home("PI_CODING_AGENT_DIR", ".pi", "agent")},
	}, nil
}
