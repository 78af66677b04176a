// Package pi runs agent steps on the pi coding agent.
package pi

import (
	"context"
	_ "embed"
	"encoding/json"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/gate"
)

const (
	install          = "install it with `npm install -g @earendil-works/pi-coding-agent`"
	homeVariable     = "PI_CODING_AGENT_DIR"
	conversationFile = "session.jsonl"
)

//go:embed extension.js
var extension []byte

type object = map[string]any

// Executor runs the program `pi`.
type Executor struct{ program adapter.Program }

// New returns an executor with these settings.
func New(settings executor.Settings) *Executor {
	return &Executor{adapter.Program{
		Default:  []string{"pi"},
		Install:  install,
		Login:    "run `pi` and use /login, or correct the provider's API key",
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows it to do.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{
		HidesSkills: true, MCP: true, ReadOnly: true, ScopedWrites: true, NoShell: true, Tokens: true, Cost: true,
		Commands: true, ServerTools: true, NoTools: true, Model: true, Effort: true, Conversations: true,
		Notes: true,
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

// Attach returns the command that opens a conversation in pi's own terminal interface.
func (e *Executor) Attach(c executor.Conversation, dir string) (*exec.Cmd, error) {
	return e.program.Interactive(dir, nil, "--fork", filepath.Join(c.Dir, conversationFile))
}

func (e *Executor) launch(t *adapter.Turn) (adapter.Launch, error) {
	user, err := e.loadSetup(t)
	if err != nil {
		return adapter.Launch{}, err
	}
	servers, err := user.servers(t)
	if err != nil {
		return adapter.Launch{}, err
	}
	extensionFile, err := writeExtension(t, user, servers)
	if err != nil {
		return adapter.Launch{}, err
	}
	choices, err := user.choices(t)
	if err != nil {
		return adapter.Launch{}, err
	}
	args := []string{"-p", "--mode", "json", "--no-extensions", "--no-skills", "--no-prompt-templates"}
	args = append(args, "--extension", extensionFile)
	if tools := toolNames(t, servers); len(tools) > 0 {
		args = append(args, "--tools", strings.Join(tools, ","))
	} else {
		args = append(args, "--no-tools")
	}
	p := &parser{Turn: t}
	l := adapter.Launch{
		Args: append(args, choices...), Stdin: strings.NewReader(t.PlainPrompt()),
		Event: p.hear, Log: p.hearNotice, State: []string{user.home},
	}
	var session *adapter.WorkingCopy
	if t.Conversation == nil {
		l.Args = append(l.Args, "--no-session")
	} else {
		path := filepath.Join(t.Folder("sessions"), conversationFile)
		if session, err = adapter.NewWorkingCopy(*t.Conversation, conversationFile, path, movedTo(t.Dir)); err != nil {
			return l, err
		}
		l.Args = append(l.Args, "--session", path)
	}
	l.Ended = func() {
		t.Login = adapter.StoredLogin(user.home, t.Provider)
		if session != nil && p.sessionID != "" && session.Keep(t, `"errorMessage":`) {
			t.Kept = &executor.Kept{ID: p.sessionID, Compacted: p.compacted}
		}
	}
	return l, nil
}

// movedTo changes the folder in a session's first line, as the program goes on working in that one.
func movedTo(dir string) func([]byte) []byte {
	return func(line []byte) []byte {
		var header object
		if adapter.Decode(line, &header) && header != nil {
			header["cwd"] = dir
		}
		line, _ = json.Marshal(header)
		return line
	}
}

func toolNames(t *adapter.Turn, servers []server) []string {
	if t.NoTools {
		return nil
	}
	tools := []string{"read", "grep", "find", "ls"}
	if t.WritesFiles() {
		tools = append(tools, "edit", "write")
	}
	if t.Shell {
		tools = append(tools, "bash")
	}
	for _, s := range servers {
		tools = append(tools, s.Prefix+"*")
	}
	return tools
}

// writeExtension writes vernier's extension, and beside it what that needs to know. It returns the extension's path.
func writeExtension(t *adapter.Turn, user *setup, servers []server) (string, error) {
	command, err := gate.Of(t).Command(t, gate.ForPlugins)
	if err != nil {
		return "", err
	}
	tree, err := user.project.StandIn(t)
	if err != nil {
		return "", err
	}
	var folders []object
	in := user.project.Tree(t)
	for _, dir := range adapter.Descent("/", filepath.Join("/", in.Dir)) {
		folders = append(folders, object{"own": filepath.Join(in.Source, dir), "work": filepath.Join(in.Top, dir)})
	}
	t.File("step.json", t.JSON(object{
		"gate":            command,
		"notes":           t.NoteFolder(),
		"servers":         servers,
		"inheritsHooks":   t.Inherits(executor.InheritHooks),
		"settings":        user.own.sources,
		"projectSettings": user.shared.sources,
		"folders":         folders,
		"tree":            tree,
		"project":         filepath.Join(tree, user.project.Dir),
		"pinned":          slices.AppendSeq([]string{}, maps.Keys(user.project.Scripts)),
		"install":         install,
	}))
	// As TypeScript it goes through the program's loader, and so can import the user's TypeScript.
	return t.File("vernier.ts", extension), nil
}
