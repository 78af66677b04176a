package skills

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/source"
)

// Files returns the slash paths of the skill's files, sorted, SKILL.md among them.
func (s *Skill) Files() ([]string, error) {
	switch s.form {
	case embedded:
		return builtinFiles(s.Name)
	case oneFile:
		info, err := os.Lstat(s.Dir)
		if err != nil {
			return nil, err
		}
		return []string{skillFile}, admit(s.Dir, info.Mode())
	}
	return list(s.Dir)
}

// admit refuses anything but a file or a folder.
func admit(path string, mode fs.FileMode) error {
	kind := "device"
	switch {
	case mode.IsRegular() || mode.IsDir():
		return nil
	case mode&fs.ModeSymlink != 0:
		return fmt.Errorf("contains a symlink: %s; put a copy of its target there", path)
	case mode&fs.ModeNamedPipe != 0:
		kind = "FIFO"
	case mode&fs.ModeSocket != 0:
		kind = "socket"
	}
	return fmt.Errorf("contains a %s: %s; a skill holds only files and folders", kind, path)
}

// list returns the files of a skill's folder, and stops at the first thing that a skill may not hold.
func list(dir string) (files []string, err error) {
	var size int64
	var walk func(prefix string) error
	walk = func(prefix string) error {
		entries, err := os.ReadDir(filepath.Join(dir, prefix))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name := prefix + entry.Name()
			switch {
			case entry.Name() == ".git":
			case entry.IsDir():
				if err := walk(name + "/"); err != nil {
					return err
				}
			case !entry.Type().IsRegular():
				return admit(filepath.Join(dir, name), entry.Type())
			default:
				info, err := entry.Info()
				if err != nil {
					return err
				}
				files, size = append(files, name), size+info.Size()
				if len(files) > MaxFiles {
					return fmt.Errorf("has at least %d files, over the limit of %d", len(files), MaxFiles)
				}
				if size > MaxBytes {
					return fmt.Errorf("reaches %d bytes with %s, over the limit of %s",
						size, name, source.Size(MaxBytes))
				}
			}
		}
		return nil
	}
	if err := walk(""); err != nil {
		return nil, err
	}
	slices.Sort(files)
	return files, nil
}
