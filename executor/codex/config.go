package codex

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

type table = map[string]any

// overrides returns the -c arguments that hold the program to the step. The
// user's own config.toml stays in force below them.
func overrides(t *adapter.Turn, home string, access table) (args []string, err error) {
	servers, err := mcpServers(t, home)
	var theirs struct {
		Sandbox struct {
			Roots   []string `toml:"writable_roots"`
			Network bool     `toml:"network_access"`
		} `toml:"sandbox_workspace_write"`
	}
	if err := cmp.Or(err, adapter.ReadSettings(filepath.Join(home, "config.toml"), &theirs)); err != nil {
		return nil, err
	}
	// What the user has opened for commands, such as a build cache, stays open to a step with a shell.
	for _, root := range theirs.Sandbox.Roots {
		if root = adapter.Real(
			root,
		); t.Shell && filepath.IsAbs(root) &&
			!adapter.Within(root, adapter.Real(t.Workdir)) {
			access[root] = "write"
		}
	}
	config := table{
		"approval_policy":     "never",
		"default_permissions": "vernier",
		"permissions.vernier": table{
			"filesystem": access,
			"network":    table{"enabled": t.Web || t.Shell && theirs.Sandbox.Network},
		},
		"web_search": "disabled",
		// The catalogue of the user's skills.
		"skills.include_instructions": false,
		// These bring tools and skills of their own.
		"features.apps":                         false,
		"features.plugins":                      false,
		"features.unbounded_connection_retries": false,
	}
	if t.Web {
		config["web_search"] = "live"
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

// mcpServers returns the step's servers, and turns off the user's.
func mcpServers(t *adapter.Turn, home string) (table, error) {
	servers := table{}
	folders := []string{home}
	for _, dir := range adapter.Descent(adapter.Repository(t.Dir), t.Dir) {
		folders = append(folders, filepath.Join(dir, ".codex"))
	}
	for _, folder := range folders {
		var theirs struct {
			Servers map[string]struct{ URL string } `toml:"mcp_servers"`
		}
		if err := adapter.ReadSettings(filepath.Join(folder, "config.toml"), &theirs); err != nil {
			return nil, err
		}
		for name, server := range theirs.Servers {
			// The entry must be whole by itself, as the program skips the file of a project that it does not trust.
			servers[name] = table{"enabled": false, "command": "false"}
			if server.URL != "" {
				servers[name] = table{"enabled": false, "url": "http://off.invalid"}
			}
		}
	}
	for i, server := range t.Servers {
		entry := table{"required": true, "default_tools_approval_mode": "approve"}
		switch {
		case server.URL == "":
			starter := t.Starter(server)
			entry["command"], entry["args"] = starter[0], []any{starter[1]}
		case t.Redact(server.URL) != server.URL:
			return nil, fmt.Errorf(
				`the URL of the MCP server %q holds a credential, which codex would show on its command line; move it to "headers"`,
				server.Name,
			)
		default:
			headers := table{}
			for name, value := range server.Headers {
				variable := fmt.Sprintf("VERNIER_MCP_SECRET_%d_%d", i, len(headers))
				headers[name] = variable
				t.Setenv(variable, value)
			}
			entry["url"], entry["env_http_headers"] = server.URL, headers
		}
		// Tables of one name would be merged.
		name := server.Name
		for servers[name] != nil {
			name += "-step"
		}
		servers[name] = entry
	}
	return servers, nil
}

// inline writes a value as TOML on one line. JSON's strings and booleans are TOML's too.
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
