package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	copier "github.com/otiai10/copy"
	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/scan"
)

// savedName returns where, in a folder of saved files, a path below the top goes.
func savedName(m checkpoint.Manifest, name string) string {
	saved := checkpoint.NameAsBytes(m.Outer(name))
	if disk.Within(saved, "..") || saved == "." {
		return aboveWorkdir + name
	}
	return saved
}

// aboveWorkdir begins the saved name of a file that lies above the workdir.
const aboveWorkdir = "_above/"

// treeName returns the path below the top that has a saved name.
func treeName(m checkpoint.Manifest, saved string) string {
	if name, above := strings.CutPrefix(saved, aboveWorkdir); above && len(m.Prefix) > 0 {
		return name
	}
	return filepath.Join(string(m.Prefix), saved)
}

// versionAt returns what an absolute path holds.
func (t *Tree) versionAt(path string) (checkpoint.Version, error) {
	st, err := scan.Absolute().Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return checkpoint.Version{}, nil
	}
	if err != nil {
		return checkpoint.Version{}, err
	}
	return t.scanner.Version(path, st, false)
}

// savedPath returns the path in saveDir for what is at name. What was saved before stays, so a name
// that is taken gets a number. If it is taken by the same file, the path is "": there is nothing to save.
func (e *editor) savedPath(name string, m checkpoint.Manifest, saveDir string) (string, error) {
	target := saveDir
	for rest, more := savedName(m, name), true; more; {
		var part string
		part, rest, more = strings.Cut(rest, "/")
		if err := os.MkdirAll(target, 0o700); err != nil {
			return "", err
		}
		wanted := filepath.Join(target, part)
		target = wanted
		for n := 2; ; n++ {
			taken, err := e.versionAt(target)
			if err != nil {
				return "", err
			}
			if taken.Mode == 0 || more && taken.IsFolder() {
				break
			}
			if !more && taken.HasContent() {
				if own, err := e.versionAt(e.locate(name)); err != nil || own == taken {
					return "", err
				}
			}
			target = fmt.Sprintf("%s.%d", wanted, n)
		}
	}
	return target, nil
}

// keep saves a file or link, and leaves it in the tree.
func (e *editor) keep(name string, m checkpoint.Manifest, saveDir string) error {
	target, err := e.savedPath(name, m, saveDir)
	if err != nil || target == "" {
		return err
	}
	if unix.Linkat(unix.AT_FDCWD, e.locate(name), unix.AT_FDCWD, target, 0) == nil {
		return nil
	}
	return copyWhole(e.locate(name), target)
}

// move saves a file or folder, and takes it out of the tree.
func (e *editor) move(name string, m checkpoint.Manifest, saveDir string) error {
	source := e.locate(name)
	inSource := func(skip string) bool { return disk.Within(skip, source) && !disk.Within(e.top, skip) }
	if slices.ContainsFunc(e.skip, inSource) {
		return fmt.Errorf("%s is in the way, and holds vernier's own files", source)
	}
	target, err := e.savedPath(name, m, saveDir)
	if err != nil {
		return err
	}
	if target == "" {
		return os.Remove(source)
	}
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	// A folder that moves to another is written to, as it names its parent.
	if info.IsDir() && info.Mode()&0o700 != 0o700 {
		_ = os.Chmod(source, info.Mode()|0o700)
	}
	if err := os.Rename(source, target); !errors.Is(err, unix.EXDEV) {
		return err
	}
	if err := copyWhole(source, target); err != nil {
		return err
	}
	return removeRepositoryLast(source, info.IsDir())
}

// copyWhole copies a file or folder to another file system. The target appears only once it is complete and durable.
func copyWhole(source, target string) error {
	staged := filepath.Join(filepath.Dir(target), stagedName(target))
	if err := disk.RemoveAll(staged); err != nil {
		return err
	}
	isSocket := func(info os.FileInfo, _, _ string) (bool, error) { return info.Mode()&fs.ModeSocket != 0, nil }
	err := copier.Copy(source, staged, copier.Options{Sync: true, Skip: isSocket})
	if err == nil {
		err = os.Rename(staged, target)
	}
	if err != nil {
		_ = disk.RemoveAll(staged)
		return err
	}
	return disk.SyncFolder(filepath.Dir(target))
}

// removeRepositoryLast deletes a folder's .git after the rest, so that a repeated rollback still knows the folder.
func removeRepositoryLast(path string, isFolder bool) error {
	if !isFolder {
		return os.Remove(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			if err := disk.RemoveAll(filepath.Join(path, entry.Name())); err != nil {
				return err
			}
		}
	}
	return disk.RemoveAll(path)
}
