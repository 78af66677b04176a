package codex

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/hook"
	"github.com/vernier-loops/vernier/internal/disk"
)

// What a permission profile says of a path.
const (
	read  = "read"
	write = "write"
	deny  = "deny"
)

const workspaceRoots = ":workspace_roots"

// permissions returns the user's own permission profile, with those that it extends merged in.
func (s *settings) permissions() table {
	var chain []table
	name := text(s.config, "default_permissions")
	for adapter.Section(s.config, "permissions", name) != nil && len(chain) < 32 {
		chain = append(chain, adapter.Section(s.config, "permissions", name))
		name = text(chain[len(chain)-1], "extends")
	}
	profile := table{"filesystem": table{}}
	if len(chain) == 0 || strings.HasPrefix(name, ":") {
		// Each built-in profile reads everything.
		adapter.Section(profile, "filesystem")[":root"] = read
	}
	for _, layer := range slices.Backward(chain) {
		adapter.Merge(profile, layer)
	}
	return profile
}

// entries returns what a profile's filesystem table says of each path.
func entries(filesystem table) map[string]string {
	found := map[string]string{}
	for path, value := range filesystem {
		if mode, ok := value.(string); ok {
			found[path] = mode
		}
		for below, mode := range entries(adapter.Section(filesystem, path)) {
			found[filepath.Join(path, below)] = mode
		}
	}
	for path, mode := range found {
		if mode == "none" {
			found[path] = deny
		}
	}
	return found
}

// addRefusals takes from a config only the paths that its permission profiles deny.
func (s *settings) addRefusals(config table) {
	for name := range adapter.Section(config, "permissions") {
		for path, mode := range entries(adapter.Section(config, "permissions", name, "filesystem")) {
			if mode == deny {
				s.denied = append(s.denied, path)
			}
		}
	}
}

// paths returns what the user's own set-up says of each path.
func (s *settings) paths() map[string]string {
	paths := entries(adapter.Section(s.permissions(), "filesystem"))
	roots, _ := adapter.Section(s.config, "sandbox_workspace_write")["writable_roots"].([]any)
	for _, root := range roots {
		if root, ok := root.(string); ok && paths[root] == "" {
			paths[root] = write
		}
	}
	for _, path := range s.denied {
		paths[path] = deny
	}
	return paths
}

// pathsFor returns the same for a step. What holds for a path in the user's tree also holds in the step's.
func (s *settings) pathsFor(t *adapter.Turn, tree hook.Tree) map[string]string {
	paths := map[string]string{}
	set := func(path, mode string) {
		if filepath.IsAbs(path) {
			path = adapter.Real(path)
		}
		if paths[path] != deny {
			paths[path] = mode
		}
	}
	written := s.paths()
	for _, path := range slices.Sorted(maps.Keys(written)) {
		mode := written[path]
		if disk.Within(path, "~") {
			path = t.Getenv("HOME") + path[1:]
		}
		if name, relative := strings.CutPrefix(path, workspaceRoots); relative {
			for _, root := range []string{tree.Source, tree.Top, t.Source, t.Workdir, t.Dir} {
				set(root+name, mode)
			}
			continue
		}
		set(path, mode)
		if source := adapter.Real(tree.Source); filepath.IsAbs(path) && disk.Within(adapter.Real(path), source) {
			set(tree.Top+strings.TrimPrefix(adapter.Real(path), source), mode)
		}
	}
	return paths
}
