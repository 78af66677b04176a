// Package codex runs agent steps on the Codex CLI.
package codex

import (
	"context"
	"errors"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

// Executor runs the program `codex`.
type Executor struct{ program adapter.Program }

// New returns an executor with these settings.
func New(settings executor.Settings) *Executor {
	return &Executor{adapter.Program{
		Default: []string{"codex"},
		Install: "install it with `npm install -g @openai/codex`",
		Login:   "run `codex login`, or correct the API key of the provider in its config.toml",
		// Permission profiles hold from this version on.
		Minimum:  "0.138.0",
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows it to do.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{
		HidesSkills: true, Schema: true, MCP: true, Web: true, ReadOnly: true, Sandboxed: true,
		Tokens: true, Cost: e.program.Settings.Prices != nil,
		Commands: true, ServerTools: true, NoTools: true, Model: true, Effort: true, Conversations: true,
		Notes: true,
	}
}

// Locate returns the program's path, or says how to install it.
func (e *Executor) Locate() (string, error) { return e.program.Locate() }

// Version asks the program for its version.
func (e *Executor) Version(ctx context.Context) (string, error) { return e.program.Version(ctx) }

func (e *Executor) home() string { return e.program.Home("CODEX_HOME", ".codex") }

func (e *Executor) read(source string) (*settings, *pinned.Project, error) {
	s, err := readHome(e.home(), e.program.Settings.Args)
	if err != nil {
		return nil, nil, err
	}
	p, err := s.readProject(source)
	return s, p, err
}

// Pin stores the project's settings for the program, and the scripts that hooks name.
func (e *Executor) Pin(source, into string) error {
	_, p, err := e.read(source)
	if err != nil {
		return err
	}
	return p.Save(into)
}

// Run makes one attempt.
func (e *Executor) Run(ctx context.Context, req executor.Request) executor.Result {
	a := &attempt{args: e.program.Settings.Args}
	result := e.program.Run(ctx, req, a.launch)
	if a.sandbox != nil {
		a.sandbox.removePlaceholders()
	}
	// Whatever kept the program from opening the conversation, a new one either works or fails for the real cause.
	if s := a.stream; s != nil && s.TakesUp() && s.thread == "" && result.Failure != nil && ctx.Err() == nil {
		result.Failure.Class, result.Failure.Advice = executor.Gone, ""
	}
	return result
}

type attempt struct {
	// args are the user's own.
	args    []string
	sandbox *sandbox
	stream  *stream
}

func (a *attempt) launch(t *adapter.Turn) (l adapter.Launch, err error) {
	s, p, err := readFor(t, a.args)
	if err != nil {
		return l, err
	}
	t.Login, t.Provider = s.login(t.Getenv), s.providerName()
	a.sandbox = newSandbox(t, s, p.Tree(t))
	args, err := overrides(t, s, a.sandbox)
	if err != nil {
		return l, err
	}
	l.Args = append([]string{"exec", "--json", "--skip-git-repo-check", "-C", t.Dir}, args...)
	home := &privateHome{}
	if s.inKeyring(t.Getenv) {
		l.Args, err = append(l.Args, "--ephemeral"), checkOwnHome(t)
	} else {
		home, err = newPrivateHome(t, s, p)
	}
	if err != nil {
		return l, err
	}
	if t.Model != "" {
		l.Args = append(l.Args, "-m", t.Model)
	}
	a.stream = &stream{record: newRecord(t, home.sessions), schema: strict(t.Schema), hooksMark: home.hooksMark}
	if a.stream.TakesUp() {
		if recordOf(home.sessions, t.Conversation.ID) == "" {
			return l, adapter.ErrGone
		}
		l.Last = []string{"resume", t.Conversation.ID, "-"}
	}
	prompt := t.Prompt
	if shape := a.stream.schema; shape != nil {
		l.Args = append(l.Args, "--output-schema", t.File("schema.json", t.JSON(shape.schema)))
	} else if t.Schema != nil {
		prompt += t.AskForJSON()
	}
	l.Stdin, l.Event, l.Ended = strings.NewReader(prompt), a.stream.hear, a.stream.end
	// The program reads AGENTS.md inside its sandbox, so it may fail before its first event.
	l.Log = func(line []byte) { a.stream.checkSandbox(string(line)) }
	return l, nil
}

// checkOwnHome refuses a step that cannot be held in the user's own home folder.
func checkOwnHome(t *adapter.Turn) error {
	if len(t.Commands) == 0 {
		return nil
	}
	return errors.New("with its login in the keyring, codex cannot be held to a list of commands; " +
		`set cli_auth_credentials_store = "file" in its config.toml and log in again, or give the step "shell: true"`)
}
