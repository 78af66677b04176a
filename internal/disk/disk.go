// Package disk writes and removes vernier's own files, so that a kill or a full disk leaves none half done.
package disk

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// WriteFile replaces a file whole: whatever happens, a reader finds the old content or the new.
// A file that exists keeps its permissions, and a link to it stays a link.
func WriteFile(path string, content []byte, perm fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return renameio.WriteFile(path, content, perm, renameio.WithTempDir(filepath.Dir(path)))
}

// RemoveAll is os.RemoveAll that also removes read-only folders, such as those of a Go module cache.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	// A folder that cannot be opened up makes the second try fail, with the reason.
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
