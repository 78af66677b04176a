// Package copilot runs agent steps on GitHub Copilot CLI.
//
// It uses the program's own flags and hooks, which hold a step better than its ACP mode does. In that mode a refused
// call ends the turn as if the work were done, and a hook that a step has planted in the tree runs.
package copilot

import (
	"cmp"
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

const (
	homeVariable     = "COPILOT_HOME"
	conversationFile = "events.jsonl"
)

type object = map[string]any

// Executor runs the program `copilot`.
type Executor struct{ program adapter.Program }

// New returns an executor with these settings.
func New(settings executor.Settings) *Executor {
	return &Executor{adapter.Program{
		Default: []string{"copilot"},
		Install: "install it with `npm install -g @github/copilot`",
		Login:   "run `copilot login`, or correct the token or the provider's API key",
		// Since this version, a hook that fails or exits with 2 refuses the call.
		Minimum:  "1.0.70",
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows it to do.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{
		HidesSkills: true, MCP: true, Web: true, ReadOnly: true, ScopedWrites: true, NoShell: true, Tokens: true,
		Commands: true, ServerTools: true, NoTools: true, Model: true, Effort: true, Conversations: true,
		Cost: e.program.Settings.Prices != nil,
	}
}

// Locate returns the program's path, or says how to install it.
func (e *Executor) Locate() (string, error) { return e.program.Locate() }

// Version asks the program for its version.
func (e *Executor) Version(ctx context.Context) (string, error) { return e.program.Version(ctx) }

// Run makes one attempt.
func (e *Executor) Run(ctx context.Context, req executor.Request) executor.Result {
	return e.program.Run(ctx, req, e.launch)
}

func (e *Executor) launch(t *adapter.Turn) (l adapter.Launch, err error) {
	project, err := pinned.Load(t, e.readProject)
	if err != nil {
		return l, err
	}
	user, err := readSetup(t.Home(homeVariable, ".copilot"), project)
	if err != nil {
		return l, err
	}
	servers, err := user.servers(t)
	if err != nil {
		return l, err
	}
	home, err := user.privateHome(t, servers)
	if err != nil {
		return l, err
	}
	t.Setenv(homeVariable, home)
	for _, widens := range []string{
		"COPILOT_ALLOW_ALL",
		"COPILOT_ASSISTED_APPROVAL",
		"GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS",
		"GITHUB_COPILOT_PROMPT_MODE_WORKSPACE_MCP",
		"GITHUB_COPILOT_PROMPT_MODE_EXTENSIONS",
	} {
		t.Setenv(widens, "false")
	}
	t.Login = billed(t.Getenv)

	conversation := *cmp.Or(t.Conversation, &executor.Conversation{})
	id := cmp.Or(conversation.ID, adapter.NewUUID())
	session, err := adapter.NewWorkingCopy(conversation, conversationFile, sessionFile(home, id), nil)
	if err != nil {
		return l, err
	}
	l.Args = []string{"--output-format", "json", "--disable-builtin-mcps", "--no-ask-user", "-C", t.Dir}
	if conversation.ID == "" {
		l.Args = append(l.Args, "--session-id="+id)
	} else {
		l.Args = append(l.Args, "--resume="+id)
	}
	l.Args = append(l.Args, toolArguments(t, servers)...)
	if t.Model != "" {
		l.Args = append(l.Args, "--model", t.Model)
	}
	if t.Effort != "" {
		l.Args = append(l.Args, "--reasoning-effort", t.Effort)
	}
	p := &parser{Turn: t, session: session.Path, counted: session.Start}
	l.Stdin, l.Event, l.State = strings.NewReader(t.PlainPrompt()), p.hear, caches(t)
	l.Ended = func() {
		p.countUsage()
		if t.Conversation != nil && session.Keep(t, `{"type":"session.error"`) {
			t.Kept = &executor.Kept{ID: id, Compacted: p.compacted}
		}
	}
	return l, nil
}

func sessionFile(home, id string) string {
	return filepath.Join(home, "session-state", filepath.Base(id), conversationFile)
}

// caches returns the folders into which the program unpacks itself.
func caches(t *adapter.Turn) []string {
	cache := cmp.Or(t.Getenv("COPILOT_CACHE_HOME"), filepath.Join(t.Home("XDG_CACHE_HOME", ".cache"), "copilot"))
	return []string{cmp.Or(t.Getenv("COPILOT_PKG_CACHE_HOME"), cache)}
}

// Attach returns the command that opens a conversation in the program's own terminal interface.
// The program finds a conversation only in its home folder, so a copy with a new id is put there.
func (e *Executor) Attach(c executor.Conversation, dir string) (*exec.Cmd, error) {
	id := adapter.NewUUID()
	renamed := func(header []byte) []byte {
		return []byte(strings.ReplaceAll(strings.TrimSpace(string(header)), c.ID, id))
	}
	if _, err := adapter.NewWorkingCopy(c, conversationFile, sessionFile(e.home(), id), renamed); err != nil {
		return nil, err
	}
	return e.program.Interactive(dir, nil, "--resume="+id, "-C", dir)
}
