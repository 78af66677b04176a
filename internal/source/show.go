package source

import (
	"path/filepath"
	"strings"
)

// Show returns how messages name a file: from the folder cwd if the file is in
// the project and that is shorter, and otherwise by its absolute path.
func Show(project, cwd, path string) string {
	inside, err := filepath.Rel(project, path)
	if err != nil || !filepath.IsLocal(inside) {
		return path
	}
	relative, err := filepath.Rel(cwd, path)
	if err != nil || len(relative) >= len(path) {
		return path
	}
	// Behind a symlink, ".." leads somewhere else.
	if strings.HasPrefix(relative, "..") {
		if real, err := filepath.EvalSymlinks(cwd); err != nil || real != cwd {
			return path
		}
	}
	return relative
}
