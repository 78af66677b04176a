package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/otiai10/copy"
)

// Copy takes a snapshot of the skill as the folder dst, which must be absent or empty, and returns the
// digest of the copy. Files are read-only and keep their executable bit; folders stay writable.
func (s *Skill) Copy(dst string) (digest string, err error) {
	if entries, err := os.ReadDir(dst); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("copy skill %q: %s is neither absent nor an empty folder", s.Name, dst)
	}
	defer func() {
		if err != nil {
			os.RemoveAll(dst)
			digest, err = "", fmt.Errorf("copy skill %q: %w", s.Name, err)
		}
	}()
	if _, err := s.Files(); err != nil {
		return "", err
	}
	switch s.form {
	case embedded:
		err = copyTree(builtin, builtinPath(s.Name, ""), dst)
	case oneFile:
		err = copyTree(nil, s.Dir, filepath.Join(dst, skillFile))
	default:
		err = copyTree(nil, s.Dir, dst)
	}
	if err != nil {
		return "", err
	}
	if err := s.bringPlugin(dst); err != nil {
		return "", err
	}
	if digest, err = Digest(dst); err == nil && s.locked != "" && digest != s.locked {
		err = s.unsynced()
	}
	if err != nil || len(s.without) == 0 {
		return digest, err
	}
	for _, name := range s.without {
		for _, dir := range []string{dst, s.inPluginCopy(dst)} {
			if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
				return "", err
			}
		}
	}
	return Digest(dst)
}

// Without returns the same skill, whose Copy lacks some files and folders. A path outside the skill is ignored.
func (s *Skill) Without(paths ...string) *Skill {
	less := *s
	less.without = slices.Clone(s.without)
	for _, path := range paths {
		if filepath.IsLocal(path) && filepath.Clean(path) != "." {
			less.without = append(less.without, path)
		}
	}
	return &less
}

// copyTree copies a file or a folder from the disk, or from files if that is not nil.
func copyTree(files fs.FS, src, dst string) error {
	return copy.Copy(src, dst, copy.Options{
		FS: files,
		Skip: func(info fs.FileInfo, src, _ string) (bool, error) {
			if info.Name() == ".git" {
				return true, nil
			}
			return false, admit(src, info.Mode())
		},
		PermissionControl: snapshotPermissions,
	})
}

func snapshotPermissions(info fs.FileInfo, dst string) (func(*error), error) {
	if info.IsDir() {
		return func(*error) {}, os.MkdirAll(dst, 0o755)
	}
	return func(*error) {}, os.Chmod(dst, snapshotMode(info.Mode()))
}

func executable(mode fs.FileMode) bool { return mode&0o100 != 0 }

func snapshotMode(mode fs.FileMode) fs.FileMode {
	if executable(mode) {
		return 0o555
	}
	return 0o444
}
