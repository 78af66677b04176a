package claude

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

const (
	serversFile        = ".mcp.json"
	disabledServersKey = "disabledMcpjsonServers"
)

// addDefinitions reads the subagents or the slash commands. The project's replace the user's.
func (s *setup) addDefinitions(in folders, kind string) error {
	folders := []string{filepath.Join(in.home, kind)}
	for _, dir := range adapter.Descent(in.top(), in.project) {
		folders = append(folders, filepath.Join(dir, ".claude", kind))
	}
	for _, folder := range folders {
		for _, path := range markdownFiles(folder) {
			text, err := adapter.ReadText(path)
			if err != nil {
				return err
			}
			s.Definitions[kind+strings.TrimPrefix(path, folder)] = text
		}
	}
	return nil
}

// markdownFiles returns the .md files below a folder, in order. It follows links, but enters no folder twice.
func markdownFiles(folder string) (paths []string) {
	entered := map[string]bool{}
	var walk func(string)
	walk = func(path string) {
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.Mode().IsRegular() && strings.HasSuffix(path, ".md"):
			paths = append(paths, path)
		case info.IsDir() && !entered[adapter.Real(path)]:
			entered[adapter.Real(path)] = true
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				walk(filepath.Join(path, entry.Name()))
			}
		}
	}
	walk(folder)
	return paths
}

// defined returns the names of the subagents or the slash commands that can be kept.
func (s *setup) defined(kind string) (names []string) {
	for _, path := range slices.Sorted(maps.Keys(s.Definitions)) {
		if name, ok := strings.CutPrefix(path, kind+"/"); ok && !hasOwnHooks(s.Definitions[path]) {
			names = append(names, strings.ReplaceAll(strings.TrimSuffix(name, ".md"), "/", ":"))
		}
	}
	return names
}

// hasOwnHooks reports whether a definition has hooks in its frontmatter. It is then left out: with them it could
// widen the step, and without them it would go unguarded.
func hasOwnHooks(text string) bool { return withoutKeys(text, "hooks") != text }

// configRoot returns the folder from which the program takes the project's settings, skills, subagents and
// commands, in place of the tree. It holds only what the executor inherits.
func (a *attempt) configRoot() string {
	for path, text := range a.Definitions {
		if !hasOwnHooks(text) && filepath.IsLocal(path) {
			a.File(filepath.Join("project", ".claude", path), []byte(withoutGrants(text)))
		}
	}
	return a.Folder("project")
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
func (a *attempt) mcpServers(granted *rules) (map[string]any, error) {
	servers := map[string]any{}
	disabled := a.disabledServers()
	for _, f := range a.Files {
		for name, entry := range f.servers() {
			if a.NoTools || slices.Contains(disabled, name) {
				continue
			}
			if entry["command"] != nil {
				entry["args"], _ = entry["args"].([]any)
				command, err := a.userCommand(f, shellText(entry)).Shell(a.Turn)
				if err != nil {
					return nil, err
				}
				entry["command"], entry["args"] = "/bin/sh", []string{"-c", "exec " + command}
			}
			servers[name] = entry
		}
	}
	tools := map[string][]string{}
	for _, server := range a.Servers {
		if server.Command != "" {
			// The program would start it in the folder of configRoot.
			server.Cwd = a.Abs(server.Cwd)
			starter := a.Starter(server)
			server.Command, server.Args, server.Env, server.Cwd = starter[0], starter[1:], nil, ""
		}
		servers[server.Name], tools[server.Name] = server, server.Tools
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		granted.allowServer(name, tools[name])
	}
	return servers, nil
}
