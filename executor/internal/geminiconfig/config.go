// Package geminiconfig holds the Gemini CLI to a step, whether it is run directly or over ACP.
package geminiconfig

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Login says how to log in.
const Login = "run `gemini` and sign in, or correct GEMINI_API_KEY"

type object = map[string]any

// Prepare configures the program for the step. With ask, it asks its ACP client
// before each edit and command, and gets its MCP servers from there.
func Prepare(t *adapter.Turn, ask bool) (adapter.Launch, error) {
	home := t.Home("GEMINI_CLI_HOME")
	theirs := filepath.Join(home, ".gemini")
	var settings object
	if err := adapter.ReadSettings(filepath.Join(theirs, "settings.json"), &settings); err != nil {
		return adapter.Launch{}, err
	}
	rules, err := policy(t, filepath.Join(theirs, "policies"), ask)
	if err != nil {
		return adapter.Launch{}, err
	}
	// No flag adds settings, and the program takes system settings only from root. So it
	// gets a home of its own, with a changed copy of the user's and links to their other files.
	ours := filepath.Dir(t.File("home/.gemini/settings.json", t.JSON(adjust(t, settings, ask))))
	entries, err := os.ReadDir(theirs)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(
			[]string{"settings.json", "skills", "tmp", "history", "projects.json"}, name,
		) {
			err = cmp.Or(err, os.Symlink(filepath.Join(theirs, name), filepath.Join(ours, name)))
		}
	}
	err = cmp.Or(err, os.Symlink(filepath.Join(home, ".env"), filepath.Join(filepath.Dir(ours), ".env")))
	t.Setenv("GEMINI_CLI_HOME", filepath.Dir(ours))

	// An empty list of servers would allow them all.
	names := []string{"vernier-none"}
	for _, server := range t.Servers {
		names = append(names, server.Name)
	}
	args := []string{
		"--policy=" + t.File("policy.toml", rules), "--allowed-mcp-server-names=" + strings.Join(names, ","),
		"--approval-mode", "default", "--skip-trust",
	}
	if t.Model != "" {
		args = append(args, "--model", t.Model)
	}
	return adapter.Launch{
		Args:  args,
		State: []string{theirs},
		Log:   notices(t),
		Ended: func() { recoverUsage(t, ours) },
	}, err
}

func adjust(t *adapter.Turn, settings object, ask bool) object {
	if settings == nil {
		settings = object{}
	}
	section := func(parent object, key string) object {
		if _, ok := parent[key].(object); !ok {
			parent[key] = object{}
		}
		return parent[key].(object)
	}
	section(settings, "skills")["enabled"] = false
	section(settings, "experimental")["enableAgents"] = false

	context := section(settings, "context")
	folders, _ := context["includeDirectories"].([]any)
	for _, path := range t.Outside() {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			path = filepath.Dir(path)
		}
		folders = append(folders, path)
	}
	if folders != nil {
		context["includeDirectories"] = folders
	}
	if patterns := unignore(t); patterns != "" {
		filtering := section(context, "fileFiltering")
		files, _ := filtering["customIgnoreFilePaths"].([]any)
		// It joins each of these to its folder, and the first has the last word.
		path, _ := filepath.Rel(adapter.Real(t.Dir), t.File("unignore", []byte(patterns)))
		filtering["customIgnoreFilePaths"] = append([]any{path}, files...)
	}

	servers := object{}
	for _, server := range t.Servers {
		switch {
		case ask:
		case server.URL == "":
			starter := t.Starter(server)
			servers[server.Name] = object{"command": starter[0], "args": starter[1:]}
		default:
			entry := object{"url": server.URL, "type": server.Type}
			if len(server.Headers) > 0 {
				entry["headers"] = server.Headers
			}
			servers[server.Name] = entry
		}
	}
	settings["mcpServers"] = servers
	return settings
}

// unignore returns patterns that let the program read the step's own files in its
// folder. It refuses to read what git ignores, as git does a run's folder.
func unignore(t *adapter.Turn) string {
	paths := slices.Clone(t.Readable)
	for _, skill := range t.Skills {
		paths = append(paths, skill.Dir)
	}
	var b strings.Builder
	escape := strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`)
	for _, path := range paths {
		var pattern string
		for _, step := range adapter.Descent(t.Dir, path)[1:] {
			pattern = "!" + escape.Replace(strings.TrimPrefix(step, t.Dir))
			b.WriteString(pattern + "\n")
		}
		if pattern != "" {
			b.WriteString(pattern + "/**\n")
		}
	}
	return b.String()
}
