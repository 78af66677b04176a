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
	"github.com/vernier-loops/vernier/executor/internal/gate"
	"github.com/vernier-loops/vernier/executor/internal/hook"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

// entry is a hook in the program's own form, or a group of them in Claude Code's.
type entry struct {
	Matcher, Bash, Command, Cwd, URL string
	Env, Headers                     map[string]string
	AllowedEnvVars                   []string
	Timeout, TimeoutSec              float64
	Hooks                            []entry
}

// hookFile is any file that may have hooks.
type hookFile struct {
	Hooks map[string][]entry
}

// userHook is one of the user's hooks.
type userHook struct {
	entry
	// event keeps its spelling, which decides the form of the hook's input.
	event string
	// origin names its file for a person, and plugin is the folder of the plugin that brought it, if one did.
	origin, plugin string
}

func (h userHook) guards() bool {
	return strings.EqualFold(h.event, "preToolUse") || strings.EqualFold(h.event, "permissionRequest")
}

func (h userHook) command() string { return cmp.Or(h.Bash, h.Command) }

// dir returns the folder that the hook runs in, relative to the top of the repository.
func (h userHook) dir() string {
	if filepath.IsAbs(h.Cwd) {
		return "."
	}
	return path.Join(".", h.Cwd)
}

func (h userHook) pinScripts(project *pinned.Project) error {
	if err := project.Scripts.AddFolder(project.Top(), hooksFolder); err != nil {
		return err
	}
	return project.Scripts.AddNamed(hook.Tree{Top: project.Top(), Source: project.Top(), Dir: h.dir()}, h.command())
}

func (s *setup) readHooks() error {
	if s.settings["disableAllHooks"] == true {
		return nil
	}
	for _, name := range append([]string{"config.json", "settings.json"}, filesIn(s.home, "hooks", ".json")...) {
		if err := s.readHookFile(filepath.Join(s.home, name), userHook{origin: "your own " + name}); err != nil {
			return err
		}
	}
	var installed struct {
		InstalledPlugins []struct {
			Name    string
			Enabled bool
			Folder  string `json:"cache_path"`
		}
	}
	if err := adapter.ReadSettings(filepath.Join(s.home, "config.json"), &installed); err != nil {
		return err
	}
	for _, plugin := range installed.InstalledPlugins {
		for _, name := range []string{"hooks.json", "hooks/hooks.json"} {
			if !plugin.Enabled || plugin.Folder == "" {
				continue
			}
			from := userHook{origin: "the plugin " + plugin.Name, plugin: plugin.Folder}
			if err := s.readHookFile(filepath.Join(plugin.Folder, name), from); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.project.Files)) {
		if path.Ext(name) != ".json" {
			continue
		}
		var file hookFile
		if err := s.project.Decode(name, &file); err != nil {
			return err
		}
		s.addHooks(file, userHook{origin: name})
	}
	return nil
}

func (s *setup) readHookFile(path string, from userHook) error {
	var file hookFile
	err := adapter.ReadSettings(path, &file)
	s.addHooks(file, from)
	return err
}

func (s *setup) addHooks(file hookFile, h userHook) {
	for _, h.event = range slices.Sorted(maps.Keys(file.Hooks)) {
		for _, group := range file.Hooks[h.event] {
			for _, h.entry = range append(group.Hooks, group) {
				h.Matcher = group.Matcher
				if h.command() != "" || h.URL != "" {
					s.hooks = append(s.hooks, h)
				}
			}
		}
	}
}

// hookFile returns the attempt's hooks: the gate that holds the step to its grants, and then the user's.
func (s *setup) hookFile(t *adapter.Turn) (object, error) {
	grants := gate.Of(t)
	// The gate's permission for a command passes over the program's own check of these.
	adapter.Decode(t.JSON(s.settings["deniedUrls"]), &grants.DeniedURLs)
	words, err := grants.Command(t, "copilot")
	if err != nil {
		return nil, err
	}
	for i, word := range words {
		words[i] = adapter.Quote(word)
	}
	own := object{"type": "command", "bash": strings.Join(words, " "), "timeoutSec": 600}
	events := map[string][]object{"preToolUse": {own}, "permissionRequest": {own}}
	for _, h := range s.hooks {
		if !h.guards() && !t.Inherits(executor.InheritHooks) {
			continue
		}
		text, err := s.shellText(t, h)
		if err != nil {
			return nil, err
		}
		wrapped := object{"type": "command", "bash": text, "timeoutSec": cmp.Or(h.TimeoutSec, h.Timeout, 30)}
		if h.Matcher != "" {
			wrapped["matcher"] = h.Matcher
		}
		events[h.event] = append(events[h.event], wrapped)
	}
	return object{"version": 1, "hooks": events}, nil
}

func (s *setup) shellText(t *adapter.Turn, h userHook) (string, error) {
	tree := s.project.Tree(t)
	tree.Dir = h.dir()
	run := hook.Hook{
		URL: h.URL, Headers: h.Headers, HeaderVariables: h.AllowedEnvVars,
		Command: h.command(), Tree: tree, Scripts: s.project.Scripts.Named(tree, h.command(), hooksFolder),
		Env:   []string{"COPILOT_PROJECT_DIR=" + tree.Top, "CLAUDE_PROJECT_DIR=" + tree.Top},
		Guard: h.guards(), Copilot: true,
	}
	if filepath.IsAbs(h.Cwd) {
		run.Command = fmt.Sprintf("cd %s || exit\n%s", adapter.Quote(h.Cwd), run.Command)
	}
	if h.plugin != "" {
		for _, name := range []string{"PLUGIN_ROOT", "COPILOT_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"} {
			run.Env = append(run.Env, name+"="+h.plugin)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.Env)) {
		run.Env = append(run.Env, name+"="+os.Expand(h.Env[name], t.Getenv))
	}
	return run.Shell(t)
}
