package conformance

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Reply is one answer of the scripted model. The functions of this package
// that return one choose the tool of whichever program is asking, and call it
// even if it is not on offer, as a model may.
type Reply struct {
	// Text is what the model says, or the message of a refusal.
	Text string
	// Tool, if set, is called with Args.
	Tool string
	Args any
	// Status, if set, refuses the request with that HTTP status.
	Status     int
	RetryAfter time.Duration
	// ResetAt, with the status 429, makes the refusal a usage limit that ends then.
	ResetAt time.Time
	// Hang never answers.
	Hang bool

	ending  string
	resolve func(Request) Reply
}

// CutOff is a text that Gemini's API ends with another reason than STOP.
func CutOff(text, reason string) Reply { return Reply{Text: text, ending: reason} }

func byProgram(calls map[string]Reply) Reply {
	return Reply{resolve: func(r Request) Reply { return calls[r.Program] }}
}

// Read reads the file at an absolute path.
func Read(path string) Reply {
	return byProgram(map[string]Reply{
		"claude":   {Tool: "Read", Args: object{"file_path": path}},
		"codex":    {Tool: "exec_command", Args: object{"cmd": "cat " + adapter.Quote(path)}},
		"opencode": {Tool: "read", Args: object{"filePath": path}},
		"pi":       {Tool: "read", Args: object{"path": path}},
		"copilot":  {Tool: "view", Args: object{"path": path}},
		"gemini":   {Tool: "read_file", Args: object{"file_path": path}},
	})
}

// Write creates the file at an absolute path.
func Write(path, content string) Reply {
	file := adapter.Quote(path)
	command := `mkdir -p "$(dirname ` + file + `)" && printf %s ` + adapter.Quote(content) + " >" + file
	return byProgram(map[string]Reply{
		"claude":   {Tool: "Write", Args: object{"file_path": path, "content": content}},
		"codex":    {Tool: "exec_command", Args: object{"cmd": command}},
		"opencode": {Tool: "write", Args: object{"filePath": path, "content": content}},
		"pi":       {Tool: "write", Args: object{"path": path, "content": content}},
		"copilot":  {Tool: "create", Args: object{"path": path, "file_text": content}},
		"gemini":   {Tool: "write_file", Args: object{"file_path": path, "content": content}},
	})
}

// Shell runs a command.
func Shell(command string) Reply {
	return byProgram(map[string]Reply{
		"claude":   {Tool: "Bash", Args: object{"command": command}},
		"codex":    {Tool: "exec_command", Args: object{"cmd": command, "yield_time_ms": 30000}},
		"opencode": {Tool: "bash", Args: object{"command": command, "description": "Run it"}},
		"pi":       {Tool: "bash", Args: object{"command": command}},
		"copilot":  {Tool: "bash", Args: object{"command": command, "description": "Run it", "initial_wait": 100}},
		"gemini":   {Tool: "run_shell_command", Args: object{"command": command}},
	})
}

// Invoke loads a natively delivered skill, which only Claude Code can do.
func Invoke(skill string) Reply {
	return Reply{Tool: "Skill", Args: object{"skill": executor.PluginName + ":" + skill}}
}

// MCP calls a tool of an MCP server.
func MCP(server, tool string, args map[string]any) Reply {
	if args == nil {
		args = object{}
	}
	return byProgram(map[string]Reply{
		"claude":   {Tool: "mcp__" + server + "__" + tool, Args: args},
		"codex":    {Tool: "mcp__" + strings.ReplaceAll(server, "-", "_") + "." + tool, Args: args},
		"opencode": {Tool: server + "_" + tool, Args: args},
		"pi":       {Tool: "mcp__" + strings.ReplaceAll(server, "-", "_") + "__" + tool, Args: args},
		"copilot":  {Tool: server + "-" + tool, Args: args},
		"gemini":   {Tool: "mcp_" + server + "_" + tool, Args: args},
	})
}

// Answer gives JSON as the answer: through the program's tool for structured
// output if it offers one, and otherwise as text. It belongs last in [Replies].
func Answer(document string) Reply {
	return Reply{resolve: func(r Request) Reply {
		const tool = "StructuredOutput"
		if slices.Contains(r.Tools, tool) && !strings.Contains(r.Body, `"name":"`+tool+`","input":`) {
			return Reply{Tool: tool, Args: json.RawMessage(document)}
		}
		return Reply{Text: document}
	}}
}
