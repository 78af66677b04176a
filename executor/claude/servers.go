package claude

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

const (
	serversFile        = ".mcp.json"
	disabledServersKey = "disabledMcpjsonServers"
)

// managedFiles are where an organization puts its settings, on Linux and on macOS.
var managedFiles = []string{
	"/etc/claude-code/managed-settings.json",
	"/Library/Application Support/ClaudeCode/managed-settings.json",
}

// servers returns the entries of a .mcp.json.
func (f settingsFile) servers() map[string]map[string]any {
	var file struct{ MCPServers map[string]map[string]any }
	if filepath.Base(f.Path) == serversFile {
		f.decode(&file)
	}
	return file.MCPServers
}

// disabledServers returns the servers of .mcp.json that the user has turned down.
func (s *setup) disabledServers() (names []string) {
	for _, f := range s.Files {
		var file struct{ DisabledMcpjsonServers []string }
		f.decode(&file)
		names = append(names, file.DisabledMcpjsonServers...)
	}
	return names
}

// mcpServers returns the step's servers, and those of the project that the executor inherits. It allows their tools.
// The program would start a server in the folder of configRoot, so each gets a command that starts it in the tree.
func (a *attempt) mcpServers(granted *rules) (map[string]any, error) {
	servers := map[string]any{}
	disabled := a.disabledServers()
	for _, f := range a.Files {
		for name, entry := range f.servers() {
			if a.NoTools || slices.Contains(disabled, name) {
				continue
			}
			if entry["command"] != nil {
				args, _ := entry["args"].([]any)
				entry["args"] = args
				command, err := a.userCommand(f, shellText(entry)).Shell(a.Turn)
				if err != nil {
					return nil, err
				}
				original := []string{fmt.Sprint(entry["command"])}
				for _, arg := range args {
					original = append(original, fmt.Sprint(arg))
				}
				starter := []string{"/bin/sh", "-c", "exec " + command}
				entry["command"], entry["args"] = starter[0], starter[1:]
				a.starters = append(a.starters, serverStarter{original, starter})
			}
			servers[name] = entry
		}
	}
	tools := map[string][]string{}
	for _, server := range a.Servers {
		if server.Command != "" {
			server.Cwd = a.Abs(server.Cwd)
			starter := a.Starter(server)
			a.starters = append(a.starters, serverStarter{append([]string{server.Command}, server.Args...), starter})
			server.Command, server.Args, server.Cwd = starter[0], starter[1:], ""
			server.Env = map[string]string{"CLAUDE_PROJECT_DIR": a.Workdir}
		}
		servers[server.Name], tools[server.Name] = server, server.Tools
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		granted.allowServer(name, tools[name])
	}
	return servers, nil
}

// A serverStarter is the command that stands in for an MCP server's original one.
type serverStarter struct{ original, starter []string }

// listStarters makes each list that allows or denies a server by its command say the same of its starter.
func (a *attempt) listStarters(merged settings) {
	files := []map[string]any{maps.Clone(merged)}
	for _, path := range managedFiles {
		var managed map[string]any
		// The program itself reports a file of the organization's that cannot be read.
		_ = adapter.ReadSettings(path, &managed)
		files = append(files, managed)
	}
	for _, values := range files {
		for _, key := range []string{"allowedMcpServers", "deniedMcpServers"} {
			var list []struct{ ServerCommand []string }
			adapter.Decode(a.JSON(values[key]), &list)
			for _, entry := range list {
				for _, server := range a.starters {
					if slices.Equal(entry.ServerCommand, server.original) {
						merged[key] = merge(merged[key], []any{map[string]any{"serverCommand": server.starter}})
					}
				}
			}
		}
	}
}
