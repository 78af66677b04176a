package skills

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// installation is an entry of Claude Code's installed_plugins.json. Its cache keeps old
// versions and its marketplaces hold plugins that are not installed, so only this file is reliable.
type installation struct {
	InstallPath string `json:"installPath"`
	// ProjectPath is set when the plugin was installed for one project.
	ProjectPath string `json:"projectPath"`
}

// installations is a list in version 2 of the file, and one entry in version 1.
type installations []installation

func (list *installations) UnmarshalJSON(raw []byte) error {
	if raw[0] == '{' {
		raw = slices.Concat([]byte("["), raw, []byte("]"))
	}
	return json.Unmarshal(raw, (*[]installation)(list))
}

// pluginTier returns the skills of an installed plugin, named "plugin" or "plugin@marketplace".
func (l *Library) pluginTier(ref, plugin string) (tier, error) {
	dir, err := l.pluginDir(ref, plugin)
	if err != nil {
		return nil, err
	}
	return newTier("plugin", func(d *discovery) {
		d.parent(filepath.Join(dir, "skills"))
		// A manifest may put skills anywhere in the plugin, and a plugin may be one skill.
		if s, err := at(dir, d.origin); err == nil && d.search(s.Dir, nil, true) {
			s.Name, _, _ = strings.Cut(plugin, "@")
			d.found = append(d.found, s)
		}
		d.found = slices.DeleteFunc(d.found, func(s *Skill) bool { return s.form == oneFile })
		for _, s := range d.found {
			s.plugin, s.pluginDir = plugin, dir
		}
	}), nil
}

func (l *Library) pluginDir(ref, plugin string) (string, error) {
	path := filepath.Join(l.sources.userClaudeDir(), "plugins", "installed_plugins.json")
	text, err := source.Read(path, maxSkillFile)
	if l.sources.userClaudeDir() == "" || errors.Is(err, fs.ErrNotExist) {
		return "", &NotFoundError{Ref: ref, Hint: "no Claude Code plugin is installed"}
	}
	if err != nil {
		return "", err
	}
	var file struct{ Plugins map[string]installations }
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return "", fmt.Errorf("read %s: %w", path, err)
	}
	var names, keys []string
	var dir string
	for _, key := range slices.Sorted(maps.Keys(file.Plugins)) {
		name, _, _ := strings.Cut(key, "@")
		names = append(names, name)
		if chosen := file.Plugins[key].choose(l.sources.Project); chosen != "" && (plugin == name || plugin == key) {
			dir, keys = chosen, append(keys, key)
		}
	}
	switch len(keys) {
	case 0:
		hint := fmt.Sprintf("the Claude Code plugin %q is not installed for this user or project. %s",
			plugin, suggest.DidYouMean(plugin, names))
		return "", &NotFoundError{Ref: ref, Hint: strings.TrimSpace(hint)}
	case 1:
		return dir, nil
	}
	return "", fmt.Errorf("skill %q: several plugins have that name; write one of %s", ref, strings.Join(keys, ", "))
}

// choose prefers what was installed for this project to what was installed for the user.
func (list installations) choose(project string) string {
	var own, shared string
	for _, i := range list {
		if i.ProjectPath == "" {
			shared = cmp.Or(shared, i.InstallPath)
		} else if within(i.ProjectPath, project) {
			own = cmp.Or(own, i.InstallPath)
		}
	}
	return cmp.Or(own, shared)
}
