package claude

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/disk"
)

// addPlugins reads the hooks of the plugins that the settings so far enable.
func (s *setup) addPlugins(in folders) error {
	for _, name := range s.plugins() {
		root := in.plugin(name)
		if root == "" {
			continue
		}
		const manifestFile = ".claude-plugin/plugin.json"
		var manifest struct{ Hooks json.RawMessage }
		if err := adapter.ReadSettings(filepath.Join(root, manifestFile), &manifest); err != nil {
			return err
		}
		// A manifest has its hooks in it, or names one file of them, or several.
		var one string
		var several []string
		adapter.Decode(manifest.Hooks, &one)
		adapter.Decode(manifest.Hooks, &several)
		paths := []string{"hooks/hooks.json"}
		for _, path := range append(several, cmp.Or(one, manifestFile)) {
			if path = filepath.Clean(path); path != "." && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
		for _, path := range paths {
			if err := s.add(in, settingsFile{Origin: inPlugin, Plugin: name, Path: path, Dir: "."}); err != nil {
				return err
			}
		}
	}
	return nil
}

// plugins returns the plugins that are enabled, as name@marketplace.
func (s *setup) plugins() (names []string) {
	for _, f := range s.Files {
		for name, enabled := range adapter.Section(f.Values, "enabledPlugins") {
			names = slices.DeleteFunc(names, func(other string) bool { return other == name })
			if enabled != false {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// plugin returns the folder of an installed plugin, or "". One for this project wins over the user's.
func (in folders) plugin(name string) (root string) {
	var installed struct {
		Plugins map[string][]struct{ InstallPath, ProjectPath string }
	}
	// The program, too, finds no plugin without this file.
	_ = adapter.ReadSettings(filepath.Join(in.home, "plugins", "installed_plugins.json"), &installed)
	for _, entry := range installed.Plugins[name] {
		if root == "" || entry.ProjectPath != "" && disk.Within(in.project, entry.ProjectPath) {
			root = entry.InstallPath
		}
	}
	return root
}
