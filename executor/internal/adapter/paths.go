package adapter

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
)

// Exists reports whether there is something at the path that these parts make.
func Exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// Real resolves the links in an absolute path that need not exist, dangling ones included.
func Real(path string) string {
	for range 40 {
		parent := filepath.Dir(path)
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved
		} else if parent == path {
			return path
		}
		path = filepath.Join(Real(parent), filepath.Base(path))
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = filepath.Clean(target)
	}
	return path
}

// Spellings returns the ways in which an agent may write an absolute path: as given, and with its links resolved.
func Spellings(path string) []string {
	if resolved := Real(path); resolved != path {
		return []string{path, resolved}
	}
	return []string{path}
}

// Descent returns the folders from top down to dir, or only dir if it is not within top.
func Descent(top, dir string) []string {
	if top == "" || dir == top || !disk.Within(dir, top) {
		return []string{dir}
	}
	return append(Descent(top, filepath.Dir(dir)), dir)
}

// Abs resolves a path as the agent means it.
func (t *Turn) Abs(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(t.Dir, path)
}

// Outside returns what the agent must be able to read beyond the folder where it starts.
func (t *Turn) Outside() (paths []string) {
	all := append([]string{t.Workdir, t.Plugin}, t.Readable...)
	for _, skill := range t.Skills {
		all = append(all, skill.Dir)
	}
	for _, path := range all {
		holds := func(folder string) bool { return disk.Within(path, folder) }
		if path != "" && !holds(t.Dir) && !slices.ContainsFunc(paths, holds) {
			paths = append(paths, path)
		}
	}
	return paths
}

// OutsideFolders is Outside for a program that grants only folders. A file is replaced by the folder that holds it.
func (t *Turn) OutsideFolders() []string {
	paths := t.Outside()
	for i, path := range paths {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			paths[i] = filepath.Dir(path)
		}
	}
	return paths
}
