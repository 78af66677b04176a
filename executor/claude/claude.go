// Package claude runs agent steps on Claude Code.
package claude

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

const homeVariable = "CLAUDE_CONFIG_DIR"

// Executor runs the program `claude`.
type Executor struct{ program adapter.Program }

// New returns an executor with these settings.
func New(settings executor.Settings) *Executor {
	return &Executor{adapter.Program{
		Default: []string{"claude"},
		Install: "install it with `npm install -g @anthropic-ai/claude-code`",
		Login:   "run `claude auth login`, or correct ANTHROPIC_API_KEY",
		// It has --project-config-root, and loads AGENTS.md.
		Minimum:  "2.1.277",
		Settings: settings,
	}}
}

// Capabilities says what the conformance suite shows it to do.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{
		NativeSkills: !e.program.Settings.Prompt, HidesSkills: true, Schema: true, MCP: true, Web: true,
		ReadOnly: true, ScopedWrites: true, NoShell: true, Tokens: true, Cost: true,
		Commands: true, ServerTools: true, NoTools: true, Model: true, Effort: true, Conversations: true,
		Notes: true,
	}
}

// Locate returns the program's path, or says how to install it.
func (e *Executor) Locate() (string, error) { return e.program.Locate() }

// Version asks the program for its version.
func (e *Executor) Version(ctx context.Context) (string, error) { return e.program.Version(ctx) }

func (e *Executor) home() string { return e.program.Home(homeVariable, ".claude") }

// Run makes one attempt.
func (e *Executor) Run(ctx context.Context, req executor.Request) executor.Result {
	schema := toolSchema(req.Schema)
	result := e.start(ctx, req, schema)
	// The program knows fewer keywords and patterns than JSON Schema has. It says so before it calls a model.
	if f := result.Failure; schema != "" && f != nil && strings.Contains(f.Message, "--json-schema") {
		return e.start(ctx, req, "")
	}
	return result
}

// start runs the program once. With no schema for its flag, it asks for the step's in the prompt.
func (e *Executor) start(ctx context.Context, req executor.Request, schema string) executor.Result {
	return e.program.Run(ctx, req, func(t *adapter.Turn) (adapter.Launch, error) { return launch(t, schema) })
}

func launch(t *adapter.Turn, schema string) (adapter.Launch, error) {
	if t.TakesUp() && !adapter.Exists(conversationFile(*t.Conversation)) {
		return adapter.Launch{}, adapter.ErrGone
	}
	a, err := newAttempt(t)
	if err != nil {
		return adapter.Launch{}, err
	}
	args, getenv, err := a.arguments()
	if err != nil {
		return adapter.Launch{}, err
	}
	prompt := a.prompt()
	if schema != "" {
		args = append(args, "--json-schema", schema)
	} else if t.Schema != nil {
		prompt += t.AskForJSON()
	}
	state := []string{a.in.home, filepath.Join(t.Home("XDG_CACHE_HOME", ".cache"), "claude-cli-nodejs")}
	if t.TakesUp() {
		state = append(state, t.Conversation.Dir)
	}
	s := newStream(t, getenv)
	s.input.say(prompt)
	t.SendNotes(func(note executor.Note) bool { return s.input.say(note.Text) })
	ended := func() {
		s.input.close()
		s.keepConversation(a.in.home)
	}
	return adapter.Launch{Args: args, Stdin: s.input, Event: s.hear, State: state, Ended: ended}, nil
}

// arguments writes the attempt's files and sets its variables. getenv reads those as the program will see them.
func (a *attempt) arguments() (args []string, getenv func(string) string, err error) {
	args = []string{
		"-p", "--output-format", "stream-json", "--input-format", "stream-json", "--verbose",
		// With these sources it loads the tree's instructions, and takes all else from the config root.
		"--setting-sources", "project,local", "--project-config-root", a.configRoot(), "--strict-mcp-config",
		"--permission-mode", "default", "--permission-prompt-tool", "stdio",
	}
	if a.Notes != nil {
		// The program then repeats each message as it takes that up.
		args = append(args, "--replay-user-messages")
	}
	if a.Plugin != "" {
		if err := stripSkills(a.Turn); err != nil {
			return nil, nil, err
		}
		args = append(args, "--plugin-dir", a.Plugin)
	}
	tools, granted := a.permissions()
	servers, err := a.mcpServers(&granted)
	if err != nil {
		return nil, nil, err
	}
	merged, err := a.mergeSettings(granted)
	if err != nil {
		return nil, nil, err
	}
	instructions, err := a.instructions(merged)
	if err != nil {
		return nil, nil, err
	}
	getenv = a.resolveEnv(merged, a.switches())
	// The = keeps a flag that takes several values from swallowing the user's arguments.
	args = append(args, "--tools="+strings.Join(tools, ","), "--settings", a.File("settings.json", a.JSON(merged)))
	if instructions != "" {
		file := a.File("instructions.md", []byte(instructions))
		args = append(args, "--append-system-prompt-file", file)
		if slices.Contains(tools, "Agent") {
			args = append(args, "--append-subagent-system-prompt-file", file)
		}
	}
	if len(servers) > 0 {
		args = append(args, "--mcp-config="+a.File("mcp.json", a.JSON(map[string]any{"mcpServers": servers})))
	}
	if a.Model != "" {
		args = append(args, "--model", a.Model)
	}
	if a.Effort != "" {
		args = append(args, "--effort", a.Effort)
	}
	// With prices of the user's own, the program's idea of the cost is not the budget's.
	if a.MaxUSD > 0 && !a.Priced() {
		args = append(args, "--max-budget-usd", strconv.FormatFloat(a.MaxUSD, 'f', -1, 64))
	}
	if a.TakesUp() {
		args = append(args, "--resume", conversationFile(*a.Conversation))
	}
	return args, getenv, nil
}

// switches are the variables that vernier sets, whatever the user has set.
func (a *attempt) switches() map[string]string {
	switches := map[string]string{
		"CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
		// What one attempt saved would reach the next unrecorded.
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
		// The end of a background command would start another turn, whose answer would replace the step's.
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
		// @path in a prompt would send any file to the model, past every rule.
		"CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
		// It would give up on an overloaded API within two seconds. Turn.Retrying decides when to stop.
		"CLAUDE_CODE_RETRY_WATCHDOG": "1",
	}
	if a.Effort != "" {
		// The variable beats the flag.
		switches["CLAUDE_CODE_EFFORT_LEVEL"] = a.Effort
	}
	return switches
}

// prompt returns the step's prompt. It may begin with a slash command that the executor inherits, and with no other.
func (a *attempt) prompt() string {
	for _, name := range a.defined("commands") {
		if rest, ok := strings.CutPrefix(a.Prompt+" ", "/"+name); ok && strings.IndexAny(rest, " \n") == 0 {
			return a.Prompt
		}
	}
	return a.PlainPrompt()
}

// toolSchema returns a schema as --json-schema takes it, or "" if it cannot. It
// becomes the input of a tool, which must be a plain object, and it must fit an argument.
func toolSchema(schema json.RawMessage) string {
	var top map[string]json.RawMessage
	if len(schema) > 100<<10 || json.Unmarshal(schema, &top) != nil || string(top["type"]) != `"object"` ||
		top["oneOf"] != nil || top["anyOf"] != nil || top["allOf"] != nil {
		return ""
	}
	if top["$schema"] == nil {
		return string(schema)
	}
	// The program refuses to start if the schema names a draft that it does not know.
	delete(top, "$schema")
	raw, _ := json.Marshal(top)
	return string(raw)
}
