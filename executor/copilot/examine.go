package copilot

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Examine says which login will be billed, and what of the user's set-up holds under vernier.
func (e *Executor) Examine(ctx context.Context, source string) executor.Findings {
	found := e.program.Examine(ctx)
	e.program.WarnOfInherited(&found, executor.InheritCommands)
	found.Login = billed(e.program.Getenv)
	project, err := e.readProject(source)
	var s *setup
	if err == nil {
		s, err = readSetup(e.home(), project)
	}
	if err != nil {
		found.Problems = append(found.Problems, err.Error())
		return found
	}
	if strings.HasSuffix(found.Login, "_TOKEN") && s.config["loggedInUsers"] != nil {
		found.Warnings = append(found.Warnings, fmt.Sprintf(
			`$%s is used in place of your stored login; "env": {%[1]q: ""} undoes that`, found.Login))
	}
	for _, h := range s.hooks {
		if what := fmt.Sprintf("the %s hooks of %s", h.event, h.origin); h.guards() {
			found.Kept = append(found.Kept, what)
		} else {
			e.program.Inheritable(&found, executor.InheritHooks, what)
		}
	}
	if s.settings["deniedUrls"] != nil {
		found.Kept = append(found.Kept, "deniedUrls")
	}
	for _, name := range serverFiles {
		var file struct{ MCPServers object }
		// A file that cannot be read matters only where it is inherited, and is then reported above.
		_ = adapter.ReadSettings(filepath.Join(project.Top(), name), &file)
		if names := slices.Sorted(maps.Keys(file.MCPServers)); len(names) > 0 {
			what := fmt.Sprintf("the MCP servers of %s: %s", name, strings.Join(names, ", "))
			e.program.Inheritable(&found, executor.InheritMCP, what)
		}
	}
	agents := append(filesIn(s.home, "agents", ".md"), filesIn(project.Top(), agentsFolder, ".md")...)
	if len(agents) > 0 {
		e.program.Inheritable(&found, executor.InheritAgents, "the custom agents "+strings.Join(agents, ", "))
	}
	for _, part := range []struct{ path, what string }{
		{filepath.Join(s.home, "permissions-config.json"), "your saved approvals"},
		{filepath.Join(s.home, "mcp-config.json"), "your own MCP servers"},
		{filepath.Join(s.home, "installed-plugins"), "your plugins, but for their hooks"},
	} {
		if adapter.Exists(part.path) {
			found.LeftOut = append(found.LeftOut, part.what)
		}
	}
	found.Kept, found.LeftOut = slices.Compact(found.Kept), slices.Compact(found.LeftOut)
	return found
}
