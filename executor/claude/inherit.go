package claude

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// addDefinitions reads the subagents or the slash commands. The project's replace the user's.
func (s *setup) addDefinitions(in folders, kind string) error {
	folders := []string{filepath.Join(in.home, kind)}
	for _, dir := range adapter.Descent(in.top(), in.project) {
		folders = append(folders, filepath.Join(dir, ".claude", kind))
	}
	for _, folder := range folders {
		for _, path := range markdownFiles(folder) {
			text, err := adapter.ReadText(path)
			if err != nil {
				return err
			}
			s.Definitions[kind+strings.TrimPrefix(path, folder)] = text
		}
	}
	return nil
}

// markdownFiles returns the .md files below a folder, in order. It follows links, but enters no folder twice.
func markdownFiles(folder string) (paths []string) {
	entered := map[string]bool{}
	var walk func(string)
	walk = func(path string) {
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.Mode().IsRegular() && strings.HasSuffix(path, ".md"):
			paths = append(paths, path)
		case info.IsDir() && !entered[adapter.Real(path)]:
			entered[adapter.Real(path)] = true
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				walk(filepath.Join(path, entry.Name()))
			}
		}
	}
	walk(folder)
	return paths
}

// defined returns the names of the subagents or the slash commands that can be kept.
func (s *setup) defined(kind string) (names []string) {
	for _, path := range slices.Sorted(maps.Keys(s.Definitions)) {
		if name, ok := strings.CutPrefix(path, kind+"/"); ok && !hasOwnHooks(s.Definitions[path]) {
			names = append(names, strings.ReplaceAll(strings.TrimSuffix(name, ".md"), "/", ":"))
		}
	}
	return names
}

// hasOwnHooks reports whether a definition has hooks in its frontmatter. It is then left out: with them it could
// widen the step, and without them it would go unguarded.
func hasOwnHooks(text string) bool { return withoutKeys(text, "hooks") != text }

// configRoot returns the folder from which the program takes the project's settings, skills, subagents and
// commands, in place of the tree. It holds only what the executor inherits.
func (a *attempt) configRoot() string {
	for path, text := range a.Definitions {
		if !hasOwnHooks(text) && filepath.IsLocal(path) {
			a.File(filepath.Join("project", ".claude", path), []byte(withoutGrants(text)))
		}
	}
	return a.Folder("project")
}
