package codex

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// overrides returns the -c arguments that hold the program to the step. They win over every file of settings.
func overrides(t *adapter.Turn, s *settings, box *sandbox) (args []string, err error) {
	filesystem := table{}
	for path, mode := range box.access {
		filesystem[path] = mode
	}
	if depth := adapter.Section(s.permissions(), "filesystem")["glob_scan_max_depth"]; depth != nil {
		filesystem["glob_scan_max_depth"] = depth
	}
	config := table{
		"approval_policy":     "never",
		"default_permissions": "vernier",
		"permissions.vernier": table{"filesystem": filesystem, "network": box.network},
		"web_search":          "disabled",
		// The catalogue of the user's skills.
		"skills.include_instructions": false,
		// These bring tools and skills of their own.
		"features.apps": false, "features.plugins": false, "features.image_generation": false,
		// What one attempt saved with these would reach the next unrecorded.
		"features.memories": false, "features.goals": false,
	}
	if box.proxy {
		config["features.network_proxy"] = true
	}
	if t.Web {
		config["web_search"] = "live"
	}
	if !t.Inherits(executor.InheritAgents) || t.NoTools {
		config["agents.enabled"] = false
	}
	if t.NoTools {
		config["features.shell_tool"], config["features.view_image"] = false, false
	}
	if t.Effort != "" {
		config["model_reasoning_effort"] = t.Effort
	}
	if len(box.env) > 0 {
		config["shell_environment_policy.set"] = box.env
	}
	servers, err := mcpServers(t, s)
	if err != nil {
		return nil, err
	}
	if len(servers) > 0 {
		config["mcp_servers"] = servers
	}
	if hidden := mentioned(t.Prompt); len(hidden) > 0 {
		config["skills.config"] = hidden
	}
	for _, key := range slices.Sorted(maps.Keys(config)) {
		args = append(args, "-c", key+"="+inline(config[key]))
	}
	return args, nil
}

// mentioned turns off each skill that the prompt would pull in by saying $name, so that the prompt can stay as it is.
func mentioned(prompt string) (hidden []any) {
	seen := map[string]bool{}
	for _, mention := range regexp.MustCompile(`\$[\w:-]{1,128}`).FindAllString(prompt, -1) {
		// An argument holds 128 KiB.
		if name := mention[1:]; !seen[name] && len(seen) < 800 {
			seen[name] = true
			hidden = append(hidden, table{"name": name, "enabled": false})
		}
	}
	return hidden
}

// mcpServers returns the step's servers, and turns off those of the user's that are not inherited.
func mcpServers(t *adapter.Turn, s *settings) (table, error) {
	servers := table{}
	theirs, inherited := adapter.Section(s.config, "mcp_servers"), s.inheritedServers(t)
	for name := range theirs {
		// The entry must be whole by itself, as the program may not read the file that it comes from.
		switch {
		case inherited[name] != nil:
		case adapter.Section(theirs, name)["url"] != nil:
			servers[name] = table{"enabled": false, "url": "http://off.invalid"}
		default:
			servers[name] = table{"enabled": false, "command": "false"}
		}
	}
	for i, server := range t.Servers {
		entry, err := serverEntry(t, i, server)
		if err != nil {
			return nil, err
		}
		// Tables of one name would be merged.
		name := server.Name
		for servers[name] != nil || theirs[name] != nil {
			name += "-step"
		}
		servers[name] = entry
	}
	return servers, nil
}

func serverEntry(t *adapter.Turn, serial int, server executor.Server) (table, error) {
	entry := table{"required": true, "default_tools_approval_mode": "approve"}
	if len(server.Tools) > 0 {
		entry["enabled_tools"] = server.Tools
	}
	if server.TimeoutMs > 0 {
		entry["tool_timeout_sec"] = float64(server.TimeoutMs) / 1000
	}
	if server.URL == "" {
		starter := t.Starter(server)
		entry["command"], entry["args"] = starter[0], starter[1:]
		return entry, nil
	}
	if t.Redact(server.URL) != server.URL {
		return nil, fmt.Errorf(`the URL of the MCP server %q holds a credential, `+
			`which codex would show on its command line; move it to "headers"`, server.Name)
	}
	headers, err := t.Headers(server)
	variables := table{}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		variable := fmt.Sprintf("VERNIER_MCP_SECRET_%d_%d", serial, len(variables))
		variables[name] = variable
		t.Setenv(variable, headers[name])
	}
	entry["url"], entry["env_http_headers"] = server.URL, variables
	return entry, err
}

// inline writes a value as TOML on one line. JSON's strings, numbers, booleans and lists of those are TOML's too.
func inline(value any) string {
	var parts []string
	switch value := value.(type) {
	case table:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, inline(key)+"="+inline(value[key]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case []any:
		for _, item := range value {
			parts = append(parts, inline(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	raw, _ := json.Marshal(value)
	return string(raw)
}
