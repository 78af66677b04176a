package pi

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Examine says which login will be billed, and what of the user's set-up holds under vernier.
func (e *Executor) Examine(ctx context.Context, source string) executor.Findings {
	found := e.program.Examine(ctx)
	if strings.HasPrefix(found.Version, "0.") {
		found.Warnings = append(found.Warnings, fmt.Sprintf(
			"pi %s has no MCP, and a step can change .pi/settings.json for the next; %s", found.Version, install))
	}
	e.program.WarnOfInherited(&found, executor.InheritAgents, executor.InheritCommands)
	efforts := []string{"", "off", "minimal", "low", "medium", "high", "xhigh", "max"}
	if effort := e.program.Settings.Effort; !slices.Contains(efforts, effort) {
		found.Warnings = append(found.Warnings,
			fmt.Sprintf("pi ignores the effort %q; it knows %s", effort, strings.Join(efforts[1:], ", ")))
	}
	project, err := e.readProject(source)
	var s *setup
	if err == nil {
		s, err = readSetup(e.home(), project)
	}
	if err != nil {
		found.Problems = append(found.Problems, err.Error())
		return found
	}
	found.Login = adapter.StoredLogin(s.home, s.provider(e.program.Settings.Model))

	extensions := extensionNames(s.home, s.own)
	if trusted, _ := trusts(s.home, source); trusted {
		extensions = append(extensions, extensionNames(filepath.Join(source, ".pi"), s.shared)...)
	} else if entries, _ := os.ReadDir(filepath.Join(source, ".pi")); len(entries) > 0 {
		found.LeftOut = append(found.LeftOut,
			"all of .pi, its guards too, as pi does not trust this project; use /trust in pi")
	}
	if len(extensions) > 0 {
		names := strings.Join(extensions, ", ")
		found.Kept = append(found.Kept, "the guards and providers of the extensions "+names)
		e.program.Inheritable(&found, executor.InheritHooks, "the other hooks of those extensions")
	}
	if _, err := s.projectServers(); err != nil {
		found.Problems = append(found.Problems, err.Error())
	}
	var servers struct{ MCPServers object }
	// A file that cannot be read matters only where it is inherited, and is then reported above.
	_ = adapter.ReadSettings(filepath.Join(source, ".pi", "mcp.json"), &servers)
	if names := slices.Sorted(maps.Keys(servers.MCPServers)); len(names) > 0 {
		e.program.Inheritable(&found, executor.InheritMCP, "the project's MCP servers "+strings.Join(names, ", "))
	}
	for _, part := range []struct{ file, what string }{{"mcp.json", "MCP servers"}, {"prompts", "prompt templates"}} {
		if adapter.Exists(s.home, part.file) {
			found.LeftOut = append(found.LeftOut, "your own "+part.what)
		}
	}
	return found
}

func extensionNames(folder string, s settings) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(folder, "extensions"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, raw := range s.Packages {
		var entry struct{ Source string }
		adapter.Decode(raw, &entry)
		adapter.Decode(raw, &entry.Source)
		names = append(names, path.Base(entry.Source))
	}
	return append(names, s.Extensions...)
}
