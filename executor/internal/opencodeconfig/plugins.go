package opencodeconfig

import (
	_ "embed"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/gate"
)

//go:embed plugin.js
var pluginCode []byte

// plugin is one of the user's plugins: a file or a folder at Path, or the package Name that is installed there.
type plugin struct {
	// Spec is how the user wrote it.
	Spec    string `json:"spec"`
	Path    string `json:"path"`
	Name    string `json:"name,omitempty"`
	Options any    `json:"options,omitempty"`
}

// addPlugin replaces an earlier mention of the same plugin.
func (s *setup) addPlugin(p plugin) {
	same := func(other plugin) bool { return other.Name == p.Name && other.Path == p.Path }
	s.plugins = append(slices.DeleteFunc(s.plugins, same), p)
}

func (s *setup) addPluginFile(file string) {
	if extension := filepath.Ext(file); extension == ".js" || extension == ".ts" {
		s.addPlugin(plugin{Spec: filepath.Base(file), Path: file})
	}
}

func (s *setup) addPluginFolder(settingsFolder string) {
	for _, dir := range inFolder(settingsFolder, pluginFolders) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			s.addPluginFile(filepath.Join(dir, entry.Name()))
		}
	}
}

// addPluginSpec takes an entry of "plugin" in a settings file in dir: a name, or a name and options.
func (s *setup) addPluginSpec(dir string, entry any) {
	var p plugin
	if pair, ok := entry.([]any); ok && len(pair) == 2 {
		entry, p.Options = pair[0], pair[1]
	}
	p.Spec, _ = entry.(string)
	address, _ := url.Parse(p.Spec)
	switch {
	case p.Spec == "":
		return
	case address != nil && address.Scheme == "file":
		p.Path = address.Path
	case filepath.IsAbs(p.Spec):
		p.Path = p.Spec
	case strings.HasPrefix(p.Spec, "."):
		p.Path = filepath.Join(dir, p.Spec)
	default:
		// The first character of a name may be an @ too.
		rest, _, _ := strings.Cut(p.Spec[1:], "@")
		p.Name = p.Spec[:1] + rest
	}
	s.addPlugin(p)
}

// installed returns the folder in which the program has installed a package, or "".
func (p plugin) installed(getenv func(string) string) string {
	spec := p.Spec
	if spec == p.Name {
		spec += "@latest"
	}
	dir := filepath.Join(folder(getenv, "cache"), "packages", spec)
	if !adapter.Exists(dir, "node_modules", p.Name) {
		return ""
	}
	return dir
}

// loadedFile is made by vernier's plugin as it starts.
func loadedFile(t *adapter.Turn) string { return filepath.Join(t.Folder("plugins"), "loaded") }

// RequirePlugin stops a program that is at work without vernier's plugin, and so without the user's guards.
// It reports whether all is well.
func (a *Attempt) RequirePlugin() bool {
	a.loaded = a.loaded || adapter.Exists(loadedFile(a.turn))
	if a.loaded {
		return true
	}
	a.turn.Fail(executor.Failure{
		Class:   executor.Setup,
		Message: "opencode did not load vernier's plugin",
		Advice:  `update opencode, and take --pure out of the executor's "args"`,
	})
	a.turn.Stop()
	return false
}

// writePlugins writes vernier's plugin, and one in front of each of the user's. It returns the setting "plugin".
func (s *setup) writePlugins(t *adapter.Turn) (specs []any, err error) {
	tree, err := s.project.StandIn(t)
	if err != nil {
		return nil, err
	}
	write := func(name, text string) string {
		return (&url.URL{Scheme: "file", Path: t.File("plugins/"+name+".js", []byte(text))}).String()
	}
	specs = append(specs, write("own", `export { own as default } from "./vernier.js";`+"\n"))
	wrapped := []plugin{}
	for _, p := range s.plugins {
		if p.Name != "" {
			p.Path = p.installed(t.Getenv)
		} else if name, inTree := strings.CutPrefix(p.Path, s.project.Top()+"/"); inTree {
			p.Path = filepath.Join(tree, name)
		}
		switch {
		case p.Path != "":
			text := fmt.Sprintf("import { users } from \"./vernier.js\";\nexport default users(%d);\n", len(wrapped))
			specs, wrapped = append(specs, write(fmt.Sprint(len(wrapped)), text)), append(wrapped, p)
		// Only the program can install a package, and it then loads the whole of it.
		case p.Options != nil:
			specs = append(specs, []any{p.Spec, p.Options})
		default:
			specs = append(specs, p.Spec)
		}
	}
	step := object{
		"plugins":       wrapped,
		"inheritsHooks": t.Inherits(executor.InheritHooks),
		"loaded":        loadedFile(t),
		"variables":     object{"XDG_CONFIG_HOME": t.Getenv("XDG_CONFIG_HOME")},
	}
	if len(t.Commands) > 0 {
		if step["gate"], err = gate.Of(t).Command(t, gate.ForPlugins); err != nil {
			return nil, err
		}
	}
	if t.Conversation != nil {
		step["conversation"] = filepath.Join(t.Conversation.Dir, conversationFile)
	}
	t.File("plugins/step.json", t.JSON(step))
	t.File("plugins/vernier.js", pluginCode)
	return specs, nil
}
