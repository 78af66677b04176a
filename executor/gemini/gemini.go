// Package gemini runs agent steps on the Gemini CLI.
package gemini

import (
	"bytes"
	"context"
	"fmt"
	"slices"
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
		Minimum:  geminiconfig.Minimum,
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows it to do.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{
		HidesSkills: true, MCP: true, Web: true, ReadOnly: true, ScopedWrites: true, NoShell: true,
		Tokens: true, Cost: e.program.Settings.Prices != nil,
		Commands: true, ServerTools: true, NoTools: true, Model: true, Effort: true, Conversations: true,
	}
}

// Locate returns the program's path, or says how to install it.
func (e *Executor) Locate() (string, error) { return e.program.Locate() }

// Version asks the program for its version.
func (e *Executor) Version(ctx context.Context) (string, error) { return e.program.Version(ctx) }

// Pin stores the project's settings for the program, and the scripts that hooks name.
func (e *Executor) Pin(source, into string) error { return geminiconfig.Pin(e.program, source, into) }

// Examine says what holds of the user's set-up in source.
func (e *Executor) Examine(ctx context.Context, source string) executor.Findings {
	return geminiconfig.Examine(ctx, e.program, source)
}

// Run makes one attempt.
func (e *Executor) Run(ctx context.Context, req executor.Request) executor.Result {
	return e.program.Run(ctx, req, launch)
}

func launch(t *adapter.Turn) (l adapter.Launch, err error) {
	prompt := t.PlainPrompt()
	if t.Inherits(executor.InheritCommands) && strings.HasPrefix(t.Prompt, "/") {
		prompt = t.Prompt
	}
	if len(prompt) > 8<<20 {
		return l, fmt.Errorf("the prompt has %d bytes, and gemini would drop all after the first 8 MiB; "+
			"pass long text as a file", len(prompt))
	}
	var resume []string
	if t.TakesUp() {
		if resume, err = takeUp(t.Conversation); err != nil {
			return l, err
		}
	}
	home, err := geminiconfig.NewHome(t, false)
	if err != nil {
		return l, err
	}
	s := &stream{Turn: t, ending: home.Ending}
	l = home.Launch
	l.Args = slices.Concat([]string{"--output-format", "stream-json"}, resume, l.Args)
	l.Stdin, l.Event = strings.NewReader(escapeMentions(prompt, home.Folders)), s.hear
	l.Log = func(line []byte) {
		if bytes.Contains(line, []byte("Error importing session")) {
			t.Fail(executor.Failure{Class: executor.Gone, Message: string(line)})
		}
		home.Launch.Log(line)
	}
	l.Ended = func() {
		home.RecoverUsage(t, t.TakesUp())
		if t.Conversation != nil {
			t.Kept = keep(t.Conversation, home, s.session)
		}
	}
	return l, nil
}
