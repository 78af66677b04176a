// Package executor defines what runs an agent step. Each adapter lives in a
// folder of its own, with every quirk of its provider.
package executor

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/vernier-loops/vernier/executor/proc"
)

// An Executor runs attempts of agent steps. It must be safe for concurrent use.
type Executor interface {
	// Capabilities says what it can do. The engine chooses from that alone.
	Capabilities() Capabilities
	// Run makes one attempt. When ctx ends it returns at once, with the usage
	// seen so far and no process left.
	Run(ctx context.Context, req Request) Result
}

// A Program is an Executor that needs an installed program.
type Program interface {
	// Locate returns the program's path, or says how to install it. It starts nothing.
	Locate() (string, error)
	// Version asks the program for its version, or returns "" if it cannot be asked. It calls no model.
	Version(ctx context.Context) (string, error)
}

// Capabilities are what an executor can do.
type Capabilities struct {
	// NativeSkills: it loads the skills of Request.Plugin, and reports each load.
	NativeSkills bool
	// HidesSkills: skills that the step did not bind stay out of the model's sight.
	HidesSkills bool
	// Schema: it passes Request.Schema on. Otherwise the engine asks in the prompt.
	Schema bool
	// MCP and Web: it can supply Request.Servers and Request.Web.
	MCP, Web bool
	// ReadOnly: with no Request.Writes and no Request.Shell, it prevents writes to the tree.
	ReadOnly bool
	// ScopedWrites: with no Request.Shell, it prevents writes outside Request.Writes.
	ScopedWrites bool
	// NoShell: with no Request.Shell, the agent cannot run commands.
	NoShell bool
	// Sandboxed: the operating system confines its commands, so vernier adds no sandbox.
	Sandboxed bool
	// Tokens and Cost: it reports these in Usage, the cost by itself or from prices.
	Tokens, Cost bool
	// Commands: it runs no command but those of Request.Commands, and those that the program knows only to read.
	Commands bool
	// ServerTools: of an MCP server with Server.Tools, no other tool can be called.
	ServerTools bool
	// NoTools: with Request.NoTools, the agent cannot even read a file.
	NoTools bool
	// Model and Effort: it passes Request.Model and Settings.Effort on.
	Model, Effort bool
	// Conversations: it keeps a conversation in Request.Conversation, and can take one up.
	Conversations bool
	// Notes: it sends each of Request.Notes into the running turn, and reports it in Progress.Noted.
	Notes bool
}

// Request is one attempt of a step. All paths are absolute.
type Request struct {
	Prompt string
	// Workdir is the top of the tree, and Dir the folder in it where the agent starts.
	Workdir, Dir string
	// Source is the folder of the user's own that Workdir stands for. It differs from Workdir in a worktree, a fork
	// or a trial, which lack the files that git ignores.
	Source string
	// Pinned is the folder that a Pinner filled as the run began. If it is empty, the settings are read from Source.
	Pinned string
	// Model, if set, replaces the model of the executor's settings.
	Model string
	// Conversation is nil unless the executor has Capabilities.Conversations. With nil, none is to be kept.
	Conversation *Conversation
	// Notes gives the notes that a person sends during the attempt. It is nil without Capabilities.Notes,
	// and is never closed.
	Notes <-chan Note
	// Env holds KEY=value pairs that win over inherited ones and the executor's own.
	Env []string

	// Writes are the globs, relative to Workdir, that the agent may change. None means read-only.
	Writes []string
	// Artifacts are files that the agent may write whatever Writes says. They are no part of the tree, though
	// their folders, which exist, may lie below Workdir.
	Artifacts []string
	// Shell and Web let the agent run commands and reach the web.
	Shell, Web bool
	// Commands, if any, narrow Shell to the commands that match one of these patterns. A * stands for any text,
	// and "go test *" also matches "go test". Each command of a pipeline or a list must match by itself.
	Commands []string
	// NoTools takes away every tool, those that read too. The request then grants nothing else, and has no Plugin.
	NoTools bool
	// Writable are folders outside Workdir that commands may write, such as a build cache.
	Writable []string
	// Readable are files and folders outside Workdir that the agent must be able to read.
	Readable []string
	// Servers are the only MCP servers that the agent gets.
	Servers []Server

	// Skills are the step's snapshots, bound and offered, so that reading one can be reported.
	Skills []Skill
	// Plugin is the folder of the plugin named PluginName, which holds the skills
	// marked Native. It is set only for an executor with NativeSkills.
	Plugin string

	// Schema is the self-contained JSON Schema of the answer, or nil.
	Schema json.RawMessage
	// MaxUSD is what is left of the budget, or zero for no limit.
	MaxUSD float64

	// Events takes the agent's raw event stream, Stdout and Stderr whatever else
	// it prints, and Final its whole last answer. None is nil.
	Events, Stdout, Stderr, Final io.Writer
	// Progress, which is not nil, hears what the agent is doing.
	Progress func(Progress)

	// Supervisor starts every process of the attempt.
	Supervisor *proc.Supervisor
	// Sandbox, if set, must confine those processes. An adapter adds the folders
	// where its program keeps state.
	Sandbox *proc.Sandbox
}

// PluginName names the plugin that delivers skills natively.
const PluginName = "vernier-skills"

// Skill is a snapshot that the agent can read.
type Skill struct {
	Name string
	// Dir holds its SKILL.md.
	Dir string
	// Native marks a skill that is in Request.Plugin.
	Native bool
}

// Server is an MCP server, as in .mcp.json: a command on stdio, or a URL.
type Server struct {
	Name    string            `json:"-"`
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`

	// Cwd is the folder that Command starts in.
	Cwd string `json:"cwd,omitempty"`
	// HeadersHelper is shell text that prints more headers, as a JSON object.
	HeadersHelper string `json:"headersHelper,omitempty"`
	// TimeoutMs limits one call of a tool.
	TimeoutMs int `json:"timeout,omitempty"`
	// OAuth is Claude Code's object of that name, as it was written.
	OAuth json.RawMessage `json:"oauth,omitempty"`

	// Tools, if any, are the only ones of its tools that the step may call, by the server's own names for them.
	Tools []string `json:"-"`
}

// Progress is a sign of life from a running agent.
type Progress struct {
	// Tool describes the call that it is making, such as "Read src/main.go".
	Tool string
	// Loaded names a skill that it has just loaded.
	Loaded string
	// Noted is the number of a note, once the model has answered a request that held it.
	Noted int
	// Usage, if set, is the attempt's total so far.
	Usage *Usage
	// Waits is how long it may now be silent, as it waits out an outage. A step's `idle` does not count that time.
	Waits time.Duration
}
