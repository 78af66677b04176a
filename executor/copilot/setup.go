package copilot

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

const (
	// hooksFolder is where a project keeps its hooks and their scripts.
	hooksFolder  = ".github/hooks"
	agentsFolder = ".github/agents"
)

var (
	// settingsFiles are a project's, in the order in which they apply. Of Claude Code's, only the hooks count.
	settingsFiles = []string{
		".claude/settings.json", ".claude/settings.local.json",
		".github/copilot/settings.json", ".github/copilot/settings.local.json",
	}
	serverFiles = []string{".github/mcp.json", ".mcp.json"}
	// leftOutKeys, in lower case and without underscores, would give a step more than it was granted.
	leftOutKeys = []string{
		"hooks", "disableallhooks", "trustedfolders", "allowedurls", "installedplugins", "enabledplugins",
		"extraknownmarketplaces", "skilldirectories", "permissions", "defaultpermissionmode", "defaultmode",
	}
)

// setup is the user's own set-up. The home folder's part is read afresh for each attempt.
type setup struct {
	home    string
	project *pinned.Project
	// config has the login, and settings the user's choices with the project's on top.
	config, settings object
	hooks            []userHook
}

func (e *Executor) home() string { return e.program.Home(homeVariable, ".copilot") }

// Pin stores the project's settings and hooks, and the scripts that those name, as they are now.
func (e *Executor) Pin(source, into string) error {
	project, err := e.readProject(source)
	if err != nil {
		return err
	}
	return project.Save(into)
}

func (e *Executor) readProject(source string) (*pinned.Project, error) {
	project := pinned.New(source)
	names := slices.Concat(settingsFiles, filesIn(project.Top(), hooksFolder, ".json"))
	if e.program.Inherits(executor.InheritAgents) {
		names = append(names, filesIn(project.Top(), agentsFolder, ".md")...)
	}
	if e.program.Inherits(executor.InheritMCP) {
		names = append(names, serverFiles...)
	}
	for _, name := range names {
		if err := project.Add(name); err != nil {
			return nil, err
		}
	}
	s, err := readSetup(e.home(), project)
	if err != nil {
		return nil, err
	}
	for _, h := range s.hooks {
		if err := h.pinScripts(project); err != nil {
			return nil, err
		}
	}
	return project, nil
}

// filesIn lists the files of a folder that have an extension, by their path from top.
func filesIn(top, folder, extension string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(top, folder))
	for _, entry := range entries {
		if path.Ext(entry.Name()) == extension {
			names = append(names, path.Join(folder, entry.Name()))
		}
	}
	return names
}

func readSetup(home string, project *pinned.Project) (*setup, error) {
	s := &setup{home: home, project: project, config: object{}, settings: object{}}
	for name, into := range map[string]*object{"config.json": &s.config, "settings.json": &s.settings} {
		var values object
		if err := adapter.ReadSettings(filepath.Join(home, name), &values); err != nil {
			return nil, err
		}
		maps.Copy(*into, values)
	}
	for _, name := range settingsFiles {
		var values object
		if err := project.Decode(name, &values); err != nil {
			return nil, err
		}
		if strings.HasPrefix(name, ".github/") {
			s.applyProjectSettings(values)
		}
	}
	return s, s.readHooks()
}

// applyProjectSettings takes what a project may choose, and what it adds to the user's denials.
func (s *setup) applyProjectSettings(values object) {
	for _, key := range []string{"model", "effortLevel", "contextTier", "disableAllHooks"} {
		if value, set := values[key]; set {
			s.settings[key] = value
		}
	}
	for _, key := range []string{"deniedUrls", "disabledMcpServers"} {
		own, _ := s.settings[key].([]any)
		if added, _ := values[key].([]any); len(added) > 0 {
			s.settings[key] = slices.Concat(own, added)
		}
	}
}

// privateHome makes the program's folder for one attempt. It has the user's login, choices, denials and
// instructions, and none of their approvals, plugins or trusted folders.
func (s *setup) privateHome(t *adapter.Turn, servers map[string]object) (string, error) {
	hooks, err := s.hookFile(t)
	if err != nil {
		return "", err
	}
	t.File("home/hooks/vernier.json", t.JSON(hooks))
	t.File("home/mcp-config.json", t.JSON(object{"mcpServers": servers}))
	for name, values := range map[string]object{"config.json": s.config, "settings.json": s.settings} {
		kept := maps.Clone(values)
		maps.DeleteFunc(kept, func(key string, _ any) bool {
			return slices.Contains(leftOutKeys, strings.ToLower(strings.ReplaceAll(key, "_", "")))
		})
		t.File("home/"+name, t.JSON(kept))
	}
	if t.Inherits(executor.InheritAgents) {
		if err := s.writeAgents(t); err != nil {
			return "", err
		}
	}
	home := t.Folder("home")
	for _, name := range []string{"copilot-instructions.md", "instructions", "providers.json", "mcp-oauth-config"} {
		if !adapter.Exists(s.home, name) {
			continue
		}
		if err := os.Symlink(filepath.Join(s.home, name), filepath.Join(home, name)); err != nil {
			return "", err
		}
	}
	return home, nil
}

// writeAgents gives the attempt the user's custom agents, and the project's as they were pinned.
func (s *setup) writeAgents(t *adapter.Turn) error {
	for _, name := range filesIn(s.home, "agents", ".md") {
		text, err := adapter.ReadText(filepath.Join(s.home, name))
		if err != nil {
			return err
		}
		t.File("home/"+name, []byte(text))
	}
	for name := range s.project.Files {
		if path.Dir(name) != agentsFolder {
			continue
		}
		text, err := s.project.Text(name)
		if err != nil {
			return err
		}
		t.File("home/agents/"+path.Base(name), []byte(text))
	}
	return nil
}

// servers returns the step's MCP servers, and those of the project if they are inherited.
func (s *setup) servers(t *adapter.Turn) (map[string]object, error) {
	servers := map[string]object{}
	if t.Inherits(executor.InheritMCP) && !t.NoTools {
		for _, name := range serverFiles {
			file := struct{ MCPServers map[string]object }{servers}
			if err := s.project.Decode(name, &file); err != nil {
				return nil, err
			}
		}
	}
	for _, server := range t.Servers {
		entry := object{"tools": server.Tools}
		if len(server.Tools) == 0 {
			entry["tools"] = []string{"*"}
		}
		if server.TimeoutMs > 0 {
			entry["timeout"] = server.TimeoutMs
		}
		if server.URL == "" {
			starter := t.Starter(server)
			entry["type"], entry["command"], entry["args"] = "local", starter[0], starter[1:]
		} else {
			headers, err := t.Headers(server)
			if err != nil {
				return nil, err
			}
			entry["type"], entry["url"] = server.Type, server.URL
			if len(headers) > 0 {
				entry["headers"] = headers
			}
		}
		servers[server.Name] = entry
	}
	return servers, nil
}

// billed names the login that the program uses. A token in a variable wins over the stored login.
func billed(getenv func(string) string) string {
	variables := []string{"COPILOT_PROVIDER_BASE_URL", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"}
	switch i := slices.IndexFunc(variables, func(name string) bool { return getenv(name) != "" }); {
	case i == 0:
		return fmt.Sprintf("the %s provider of %s", cmp.Or(getenv("COPILOT_PROVIDER_TYPE"), "openai"), variables[0])
	case i > 0:
		return variables[i]
	}
	return "subscription"
}
