package config

import (
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/acp"
	"github.com/vernier-loops/vernier/executor/claude"
	"github.com/vernier-loops/vernier/executor/codex"
	"github.com/vernier-loops/vernier/executor/command"
	"github.com/vernier-loops/vernier/executor/copilot"
	"github.com/vernier-loops/vernier/executor/gemini"
	"github.com/vernier-loops/vernier/executor/opencode"
	"github.com/vernier-loops/vernier/executor/pi"
)

// Entry is an executor as the config describes it.
type Entry struct {
	// Type names its adapter.
	Type     string
	Settings executor.Settings
	// Fallback is the executor that takes over while this one is at a usage limit or down.
	Fallback string
}

// New returns the executor.
func (e Entry) New() executor.Executor {
	switch e.Type {
	case "claude":
		return claude.New(e.Settings)
	case "codex":
		return codex.New(e.Settings)
	case "opencode":
		return opencode.New(e.Settings)
	case "pi":
		return pi.New(e.Settings)
	case "gemini":
		return gemini.New(e.Settings)
	case "copilot":
		return copilot.New(e.Settings)
	case "kiro":
		return acp.Kiro(e.Settings)
	case "cursor-agent":
		return acp.Cursor(e.Settings)
	case "acp":
		return acp.New(e.Settings)
	}
	return command.New(e.Settings)
}

// Agents returns the adapters that know their program, and so are executors
// under their own names, in the order that `init` prefers them.
func Agents() []string {
	return []string{"claude", "codex", "opencode", "pi", "gemini", "copilot", "kiro", "cursor-agent"}
}

func types() []string { return append(Agents(), "acp", "command") }

func defaultEntries() map[string]Entry {
	entries := map[string]Entry{}
	for _, name := range Agents() {
		entries[name] = Entry{Type: name}
	}
	return entries
}
