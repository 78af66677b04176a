// Package opencodeconfig holds OpenCode to a step, whether it is run directly or over ACP.
//
// The program gets a settings folder of its own for each attempt, and reads no settings of the project. That folder
// has the user's settings merged into one file, with the step's permissions and vernier's plugin.
package opencodeconfig

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

// Login says how to log in.
const Login = "run `opencode auth login`, or correct the provider's API key"

type object = map[string]any

// An Attempt is the program set up for one attempt.
type Attempt struct {
	// Launch has the program's arguments and folders, and hears vernier's plugin.
	adapter.Launch
	// Session is the id under which the program has the conversation to take up, if there is one.
	Session string
	// Idle, if set, is called when the program has no more to do.
	Idle    func()
	Counted Counted

	turn *adapter.Turn
	// loaded says that vernier's plugin is known to run.
	loaded bool
	kept   executor.Kept
}

// Prepare configures the program for the step. Over ACP, it asks its client before each edit and command, and gets
// the step's MCP servers from there.
func Prepare(t *adapter.Turn, overACP bool) (*Attempt, error) {
	project, err := pinned.Load(t, readProject)
	if err != nil {
		return nil, err
	}
	user, err := readSetup(t.Getenv, project)
	if err != nil {
		return nil, err
	}
	config, err := user.configFor(t, overACP)
	if err != nil {
		return nil, err
	}
	if config["plugin"], err = user.writePlugins(t); err != nil {
		return nil, err
	}
	a := &Attempt{turn: t, Counted: Counted{}}
	a.Args, a.Log, a.Ended = []string{"--print-logs", "--log-level", "ERROR"}, a.hearNotice, a.ended
	for _, kind := range []string{"cache", "data", "state"} {
		a.State = append(a.State, folder(t.Getenv, kind))
	}
	if t.Conversation != nil {
		a.State = append(a.State, t.Conversation.Dir)
	}
	if err := user.writeConfig(t, config); err != nil {
		return nil, err
	}
	return a, a.takeUp()
}

// folder returns the program's folder of a kind: config, cache, data or state.
func folder(getenv func(string) string, kind string) string {
	places := map[string][2]string{
		"config": {"XDG_CONFIG_HOME", ".config"},
		"cache":  {"XDG_CACHE_HOME", ".cache"},
		"data":   {"XDG_DATA_HOME", ".local/share"},
		"state":  {"XDG_STATE_HOME", ".local/state"},
	}
	variable, atHome := places[kind][0], places[kind][1]
	return filepath.Join(cmp.Or(getenv(variable), filepath.Join(getenv("HOME"), atHome)), "opencode")
}

// configFor returns the user's settings as an attempt gets them, but for the plugins.
func (s *setup) configFor(t *adapter.Turn, overACP bool) (object, error) {
	config := maps.Clone(s.values)
	for _, key := range []string{"permission", "tools", "agent", "default_agent", "mode", "command", "skills"} {
		delete(config, key)
	}
	servers, inherited, err := s.servers(t, overACP)
	if err != nil {
		return nil, err
	}
	rules, err := s.rulesFor(t)
	if err != nil {
		return nil, err
	}
	config["agent"] = s.agents(t, rules, inherited, overACP)
	config["mcp"], config["instructions"] = servers, s.instructions(t)
	adapter.Merge(config, object{"experimental": object{"continue_loop_on_deny": true}})
	return config, nil
}

// servers returns the entries for the MCP servers, and the names of those that are inherited.
func (s *setup) servers(t *adapter.Turn, overACP bool) (entries object, inherited []string, err error) {
	entries = object{}
	if t.Inherits(executor.InheritMCP) && !t.NoTools {
		inherited = s.projectServers
	}
	for _, name := range inherited {
		entries[name] = adapter.Section(s.values, "mcp")[name]
	}
	if overACP {
		return entries, inherited, nil
	}
	for _, server := range t.Servers {
		entry := object{"type": "remote", "url": server.URL}
		if server.URL == "" {
			entry = object{"type": "local", "command": t.Starter(server)}
		}
		headers, err := t.Headers(server)
		if err != nil {
			return nil, nil, err
		}
		if len(headers) > 0 {
			entry["headers"] = headers
		}
		if server.TimeoutMs > 0 {
			entry["timeout"] = server.TimeoutMs
		}
		entries[server.Name] = entry
	}
	return entries, inherited, nil
}

// writeConfig makes the attempt's settings folder, and points the program to it and to no other.
func (s *setup) writeConfig(t *adapter.Turn, config object) error {
	private := filepath.Dir(t.File("config/opencode/opencode.json", t.JSON(config)))
	// The program installs a package into each settings folder that lacks it. Nothing in this one needs it.
	t.Folder("config/opencode/node_modules")
	lock := object{"packages": object{"": object{"dependencies": object{"@opencode-ai/plugin": "*"}}}}
	t.File("config/opencode/package-lock.json", t.JSON(lock))

	instructions := filepath.Join(cmp.Or(t.Getenv(folderVariable), folder(t.Getenv, "config")), "AGENTS.md")
	if err := os.Symlink(instructions, filepath.Join(private, "AGENTS.md")); err != nil {
		return err
	}
	t.Setenv("XDG_CONFIG_HOME", filepath.Dir(private))
	t.Setenv("OPENCODE_DISABLE_PROJECT_CONFIG", "1")
	for _, name := range []string{fileVariable, folderVariable, rulesVariable, "OPENCODE_PURE"} {
		t.Unsetenv(name)
	}
	// The program reads ~/.opencode and an organization's settings after that folder, and this variable after those.
	last := object{"default_agent": "vernier", "snapshot": false}
	if t.Model != "" {
		last["model"] = t.Model
	}
	for _, name := range s.alwaysRead {
		if adapter.Section(config, "mcp")[name] == nil {
			adapter.Merge(last, object{"mcp": object{name: object{"enabled": false}}})
		}
	}
	t.Setenv(contentVariable, string(t.JSON(last)))
	return nil
}
