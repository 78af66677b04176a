// Package geminiconfig holds the Gemini CLI to a step, whether it is run directly or over ACP.
package geminiconfig

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

// Login says how to log in.
const Login = "set or correct GEMINI_API_KEY, and choose it with /auth in `gemini`; " +
	"signing in with Google works only for an organization's account"

// Minimum is the oldest version that has all the flags that vernier passes.
const Minimum = "0.43.0"

// Home is the home folder that the program has for one attempt. No flag adds settings, and the program takes system
// settings only from root. So it gets a changed copy of the user's settings there, and links to their other files.
type Home struct {
	// Launch holds the program to the step.
	Launch adapter.Launch
	// Folders are those in which the program reads.
	Folders []string
	// folder is the .gemini in it, and endings the file of settings.noteEndings.
	folder, endings string
}

// NewHome configures the program for the step. With ask, it asks its ACP client
// before each edit and command, and gets its MCP servers from there.
func NewHome(t *adapter.Turn, ask bool) (*Home, error) {
	s, err := readHome(t)
	if err != nil {
		return nil, err
	}
	p, err := pinned.Load(t, s.readProject)
	if err != nil {
		return nil, err
	}
	if err := s.addProject(p); err != nil {
		return nil, err
	}
	t.Login, t.Provider = s.login(), "google"
	rules, err := policy(t, s, ask)
	if err != nil {
		return nil, err
	}
	if err := s.adjust(t, ask); err != nil {
		return nil, err
	}
	h := &Home{folder: t.Folder("home/" + folderName), endings: s.noteEndings(t)}
	h.Folders = append([]string{t.Dir}, texts(section(s.values, "context"), "includeDirectories")...)
	t.File("home/"+settingsFile, t.JSON(s.values))
	s.addMissingInstructions(t)
	if err := h.link(s); err != nil {
		return nil, err
	}
	t.Setenv("GEMINI_CLI_HOME", filepath.Dir(h.folder))
	// The program reads its settings before it looks at --skip-trust. With no folder trusted until then,
	// it reads none from the tree, and has the pinned ones in their place.
	t.Setenv("GEMINI_CLI_TRUST_WORKSPACE", "")
	t.Setenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH", filepath.Join(h.folder, trustFile))

	// An empty list of servers would allow them all.
	names := append([]string{"vernier-none"}, slices.Sorted(maps.Keys(s.inheritedServers(t)))...)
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
	h.Launch = adapter.Launch{Args: args, State: []string{s.folder}, Log: notices(t)}
	h.Launch.Ended = func() { h.RecoverUsage(t, false) }
	return h, nil
}

// link shares the user's other files, the login above all.
func (h *Home) link(s *settings) error {
	entries, err := os.ReadDir(s.folder)
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	unshared := []string{"skills", "tmp", "history", "projects.json", trustFile, "trusted_hooks.json"}
	for _, entry := range entries {
		if name := entry.Name(); !slices.Contains(unshared, name) && !adapter.Exists(h.folder, name) {
			if err := os.Symlink(filepath.Join(s.folder, name), filepath.Join(h.folder, name)); err != nil {
				return err
			}
		}
	}
	return os.Symlink(filepath.Join(s.folder, "..", ".env"), filepath.Join(h.folder, "..", ".env"))
}

// Ending returns the model's reason for ending its latest answer, such as "STOP", or "" if that is not known.
func (h *Home) Ending() (reason string) {
	adapter.ScanLines(h.endings, func(line []byte) {
		reason = strings.Trim(strings.TrimPrefix(string(line), `"finishReason":`), `"`)
	})
	return reason
}

func (s *settings) adjust(t *adapter.Turn, ask bool) error {
	section(s.values, "skills")["enabled"] = false
	section(s.values, "experimental")["enableAgents"] = t.Inherits(executor.InheritAgents) && !t.NoTools
	// What one attempt saved would reach the next unrecorded.
	section(s.values, "experimental")["autoMemory"] = false
	section(s.values, "security", "folderTrust")["enabled"] = true
	if t.Effort != "" {
		s.setEffort(t.Effort)
	}
	if err := s.setReading(t); err != nil {
		return err
	}
	if err := s.setServers(t, ask); err != nil {
		return err
	}
	return s.addHooks(t)
}

// setEffort sets how much the model thinks. Gemini 3 takes a level, and Gemini 2.5 a number of tokens.
func (s *settings) setEffort(effort string) {
	family, thinking := "chat-base-3", object{"thinkingLevel": strings.ToUpper(effort)}
	if tokens, err := strconv.Atoi(effort); err == nil {
		family, thinking = "chat-base-2.5", object{"thinkingBudget": tokens}
	}
	configs := section(s.values, "modelConfigs")
	configs["customOverrides"] = append(list(configs, "customOverrides"), object{
		"match":       object{"model": family},
		"modelConfig": object{"generateContentConfig": object{"thinkingConfig": thinking}},
	})
}

// setReading lets the program read the step's files outside its folder, and not what the user has told it to ignore.
func (s *settings) setReading(t *adapter.Turn) error {
	context := section(s.values, "context")
	for _, path := range t.OutsideFolders() {
		context["includeDirectories"] = append(list(context, "includeDirectories"), path)
	}
	// With this, any @word in a prompt would send a file whose name holds the word.
	section(context, "fileFiltering")["enableRecursiveFileSearch"] = false
	ignored, err := s.project.Text(filepath.Join(s.project.Dir, ignoreFile))
	if patterns := ignored + "\n" + unignore(t); patterns != "\n" {
		filtering := section(context, "fileFiltering")
		// It joins each of these to its folder, and the first has the last word.
		path, _ := filepath.Rel(adapter.Real(t.Dir), t.File("ignore", []byte(patterns)))
		filtering["customIgnoreFilePaths"] = append([]any{path}, list(filtering, "customIgnoreFilePaths")...)
	}
	return err
}

// inheritedServers returns the project's MCP servers, if the executor keeps them.
func (s *settings) inheritedServers(t *adapter.Turn) object {
	servers := object{}
	if t.Inherits(executor.InheritMCP) && !t.NoTools {
		maps.Copy(servers, s.projectServers)
	}
	return servers
}

func (s *settings) setServers(t *adapter.Turn, ask bool) error {
	servers := s.inheritedServers(t)
	s.values["mcpServers"] = servers
	for _, server := range t.Servers {
		if ask {
			delete(servers, server.Name)
			continue
		}
		entry := object{"url": server.URL, "type": server.Type}
		if server.URL == "" {
			starter := t.Starter(server)
			entry = object{"command": starter[0], "args": starter[1:]}
		}
		headers, err := t.Headers(server)
		if err != nil {
			return err
		}
		if len(headers) > 0 {
			entry["headers"] = headers
		}
		if len(server.Tools) > 0 {
			entry["includeTools"] = server.Tools
		}
		if server.TimeoutMs > 0 {
			entry["timeout"] = server.TimeoutMs
		}
		servers[server.Name] = entry
	}
	return nil
}

// addMissingInstructions adds to the user's own instructions those that the step's tree lacks, as git ignores them.
func (s *settings) addMissingInstructions(t *adapter.Turn) {
	tree := s.project.Tree(t)
	for _, name := range s.instructionNames() {
		var missing []string
		for _, dir := range adapter.Descent(tree.Top, t.Dir) {
			text, _ := adapter.ReadText(filepath.Join(tree.Source, strings.TrimPrefix(dir, tree.Top), name))
			if text != "" && !adapter.Exists(dir, name) {
				missing = append(missing, text)
			}
		}
		if missing != nil && filepath.Base(name) == name {
			own, _ := adapter.ReadText(filepath.Join(s.folder, name))
			t.File(filepath.Join("home", folderName, name), []byte(own+"\n\n"+strings.Join(missing, "\n\n")))
		}
	}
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
