package runfolder

import (
	"path/filepath"
	"strings"
)

const deletedPrefix = ".deleted-"

// Deleted is the path that a run's folder or worktree is given before the first of its files is removed.
func Deleted(dir string) string {
	return filepath.Join(filepath.Dir(dir), deletedPrefix+filepath.Base(dir))
}

// IsDeleted reports whether a folder's name is one of those.
func IsDeleted(name string) bool { return strings.HasPrefix(name, deletedPrefix) }
