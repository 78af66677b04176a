package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/hook"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

const (
	pinnedFile = "setup.json"
	// hooksFolder is where a project keeps the scripts of its hooks.
	hooksFolder = ".claude/hooks"
	// maxFolders bounds the search for settings in the folders of a project.
	maxFolders = 20_000
)

// setup is the user's own set-up for Claude Code as a run begins. Pin stores it as JSON.
type setup struct {
	// Files are in the order in which they apply. A later one wins.
	Files []settingsFile `json:"files"`
	// Definitions are the texts of subagents and slash commands, by their path below .claude.
	Definitions map[string]string `json:"definitions"`
}

// An origin says what a file's path starts at.
type origin string

const (
	inHome origin = "home"
	inTree origin = "tree"
	// inMain is the main checkout, when the project is itself a linked worktree.
	inMain   origin = "main"
	inPlugin origin = "plugin"
)

// settingsFile is a settings.json, a plugin's hooks or a .mcp.json.
type settingsFile struct {
	Origin origin `json:"origin"`
	Plugin string `json:"plugin,omitempty"`
	Path   string `json:"path"`
	// Dir is the folder that it applies in, relative to the project. It may lie above the project.
	Dir    string         `json:"dir"`
	Values map[string]any `json:"values"`
	// Scripts are those in Dir that its commands name.
	Scripts hook.Scripts `json:"scripts,omitempty"`
	// Fault says why it could not be read.
	Fault string `json:"fault,omitempty"`
}

func (f settingsFile) String() string {
	switch f.Origin {
	case inHome:
		return "your own " + f.Path
	case inMain:
		return "the main checkout's " + f.Path
	case inPlugin:
		return "the plugin " + f.Plugin
	}
	return f.Path
}

// decode fills into with what it has fields for.
func (f settingsFile) decode(into any) {
	raw, _ := json.Marshal(f.Values)
	adapter.Decode(raw, into)
}

// folders are where a set-up's files lie on this machine.
type folders struct {
	// home is the program's own folder, and project the user's own tree.
	home, project string
}

// top returns the top of the project's repository.
func (in folders) top() string { return cmp.Or(git.Root(in.project), in.project) }

func (in folders) path(f settingsFile) string {
	switch f.Origin {
	case inHome:
		return filepath.Join(in.home, f.Path)
	case inMain:
		return filepath.Join(mainCheckout(in.top()), strings.TrimPrefix(in.project, in.top()), f.Path)
	case inPlugin:
		return filepath.Join(in.plugin(f.Plugin), f.Path)
	}
	return filepath.Join(in.project, f.Path)
}

// mainCheckout returns the checkout that top is a linked worktree of, or top itself.
func mainCheckout(top string) string {
	if own, common := git.Dirs(top); own != common && filepath.Base(common) == ".git" {
		return filepath.Dir(common)
	}
	return top
}

// Pin stores the user's settings, and the scripts in the tree that they name, as they are now.
func (e *Executor) Pin(source, into string) error {
	s, err := pinSetup(folders{e.home(), source}, e.program.Inherits)
	if err != nil {
		return err
	}
	for _, f := range s.Files {
		f.withholdCredentials()
	}
	raw, err := json.MarshalIndent(s, "", "\t")
	if err != nil {
		return err
	}
	return disk.WriteFile(filepath.Join(into, pinnedFile), raw, 0o600)
}

// pinSetup reads what of the set-up holds under vernier.
func pinSetup(in folders, inherits func(executor.Inherited) bool) (*setup, error) {
	s, err := readSetup(in, inherits)
	for i := range s.Files {
		f := &s.Files[i]
		f.prune(inherits(executor.InheritHooks))
		dir := filepath.Join(in.project, f.Dir)
		f.Scripts = hook.Scripts{}
		for _, command := range f.commands() {
			err = errors.Join(err, f.Scripts.AddNamed(hook.Tree{Top: dir, Source: dir}, command))
		}
		if len(f.Scripts) > 0 {
			err = errors.Join(err, f.Scripts.AddFolder(dir, hooksFolder))
		}
	}
	return s, err
}

// readSetup reads the user's files. Of the parts that can be inherited, it reads those that are wanted.
func readSetup(in folders, wanted func(executor.Inherited) bool) (*setup, error) {
	s := &setup{Definitions: map[string]string{}}
	err := s.add(in, settingsFile{Origin: inHome, Path: "settings.json", Dir: "."})
	for _, folder := range adapter.Descent(in.top(), in.project) {
		err = errors.Join(err, s.addFolder(in, folder, wanted(executor.InheritMCP)))
	}
	err = errors.Join(err, s.addPlugins(in))
	for _, kind := range []executor.Inherited{executor.InheritAgents, executor.InheritCommands} {
		if wanted(kind) {
			err = errors.Join(err, s.addDefinitions(in, string(kind)))
		}
	}
	for _, folder := range foldersWithSettings(in.project) {
		// A fault in one of these stops only a step that starts there.
		_ = s.addFolder(in, folder, false)
	}
	return s, err
}

func (s *setup) addFolder(in folders, folder string, servers bool) error {
	dir, _ := filepath.Rel(in.project, folder)
	file := func(from origin, name string) settingsFile {
		return settingsFile{Origin: from, Path: filepath.Join(dir, name), Dir: dir}
	}
	files := []settingsFile{file(inTree, ".claude/settings.json")}
	if mainCheckout(in.top()) != in.top() {
		files = append(files, file(inMain, ".claude/settings.local.json"))
	}
	files = append(files, file(inTree, ".claude/settings.local.json"))
	if servers {
		files = append(files, file(inTree, serversFile))
	}
	var err error
	for _, f := range files {
		err = errors.Join(err, s.add(in, f))
	}
	return err
}

// add reads a file, if it exists.
func (s *setup) add(in folders, f settingsFile) error {
	err := adapter.ReadSettings(in.path(f), &f.Values)
	// A rule of the wrong type must not be dropped unnoticed.
	if err == nil && adapter.ReadSettings(in.path(f), &struct{ Permissions rules }{}) != nil {
		err = fmt.Errorf("in %s, the rules of `permissions` must be lists of strings; correct the file", in.path(f))
	}
	if err != nil {
		f.Values, f.Fault = nil, strings.ReplaceAll(err.Error(), in.project+"/", "")
	}
	if err != nil || len(f.Values) > 0 {
		s.Files = append(s.Files, f)
	}
	return err
}

// foldersWithSettings returns the folders below project that have a .claude of their own, the nearest first.
func foldersWithSettings(project string) (found []string) {
	queue := []string{project}
	for i := 0; i < min(len(queue), maxFolders); i++ {
		entries, _ := os.ReadDir(queue[i])
		for _, entry := range entries {
			switch name := entry.Name(); {
			case name == ".claude" && i > 0:
				found = append(found, queue[i])
			case entry.IsDir() && name[0] != '.' && name != "node_modules":
				queue = append(queue, filepath.Join(queue[i], name))
			}
		}
	}
	return found
}

// prune drops what no attempt is given.
func (f *settingsFile) prune(inheritsHooks bool) {
	read := slices.Concat(keptKeys, helperKeys)
	read = append(read, "env", "permissions", "hooks", "disableAllHooks", disabledServersKey)
	switch {
	case f.Origin == inPlugin:
		read = []string{"hooks"}
	case filepath.Base(f.Path) == serversFile:
		read = []string{"mcpServers"}
	}
	maps.DeleteFunc(f.Values, func(key string, _ any) bool {
		return !slices.Contains(read, key) || f.Origin == inHome && isLoginKey(key)
	})
	if permissions, ok := f.Values["permissions"].(map[string]any); ok {
		delete(permissions, "allow")
	}
	if events, ok := f.Values["hooks"].(map[string]any); ok {
		maps.DeleteFunc(events, func(event string, _ any) bool { return !hookIsKept(event, inheritsHooks) })
	}
}

// isLoginKey reports whether a key of the home folder's settings is read afresh for each attempt. These say how to
// reach the model from this machine, and a person must be able to correct them before a resume.
func isLoginKey(key string) bool { return key == "env" || slices.Contains(helperKeys, key) }

// commands returns the shell text of all that the file would have the program run.
func (f settingsFile) commands() (commands []string) {
	for _, key := range helperKeys {
		if command, ok := f.Values[key].(string); ok {
			commands = append(commands, command)
		}
	}
	for _, groups := range f.hooks() {
		for _, group := range groups {
			for _, handler := range group.Hooks {
				commands = append(commands, shellText(handler))
			}
		}
	}
	for _, server := range f.servers() {
		commands = append(commands, shellText(server))
	}
	return commands
}
