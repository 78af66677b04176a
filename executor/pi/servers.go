package pi

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// server is an MCP server as the extension takes it.
type server struct {
	Name string `json:"name"`
	// Prefix begins the names of its tools.
	Prefix string `json:"prefix"`
	// Required says that the step asked for it, and cannot go on without it.
	Required bool   `json:"required"`
	Config   object `json:"config"`
}

func newServer(name string, config object, required bool) server {
	plain := regexp.MustCompile(`\W`).ReplaceAllString(name, "_")
	return server{Name: name, Prefix: "mcp__" + plain + "__", Required: required, Config: config}
}

// servers returns the step's MCP servers, and those of the project if they are inherited.
func (s *setup) servers(t *adapter.Turn) ([]server, error) {
	servers := []server{}
	for _, granted := range t.Servers {
		config, err := serverConfig(t, granted)
		if err != nil {
			return nil, err
		}
		servers = append(servers, newServer(granted.Name, config, true))
	}
	if !t.Inherits(executor.InheritMCP) || t.NoTools {
		return servers, nil
	}
	inherited, err := s.projectServers()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(inherited)) {
		config := inherited[name]
		granted := slices.ContainsFunc(servers, func(s server) bool { return s.Name == name })
		if granted || config["command"] == nil && config["url"] == nil {
			continue
		}
		if config["exposure"] != "hidden" {
			config["exposure"] = "direct"
		}
		servers = append(servers, newServer(name, config, false))
	}
	return servers, nil
}

// projectServers returns the entries of the project's mcp.json, if that was pinned.
func (s *setup) projectServers() (map[string]object, error) {
	var file struct{ MCPServers map[string]object }
	err := s.project.Decode(inProject(s.project, "mcp.json"), &file)
	return file.MCPServers, err
}

func serverConfig(t *adapter.Turn, s executor.Server) (object, error) {
	config := object{"exposure": "direct"}
	if len(s.Tools) > 0 {
		exposed := object{}
		for _, tool := range s.Tools {
			exposed[tool] = "direct"
		}
		config = object{"exposure": "hidden", "toolExposure": exposed}
	}
	if s.TimeoutMs > 0 {
		config["timeout"] = float64(s.TimeoutMs) / 1000
	}
	switch {
	case s.URL == "":
		starter := t.Starter(s)
		config["command"], config["args"] = starter[0], starter[1:]
		return config, nil
	case s.Type == "sse":
		return nil, fmt.Errorf(`pi cannot reach the MCP server %q over sse; give that server the type "http"`, s.Name)
	}
	headers, err := t.Headers(s)
	literal := object{}
	for name, value := range headers {
		// The program would take $ for a variable, and ! for a command.
		literal[name] = strings.NewReplacer("$", "$$", "!", "$!").Replace(value)
	}
	config["url"], config["headers"] = s.URL, literal
	return config, err
}
