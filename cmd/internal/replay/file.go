package replay

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"unicode/utf8"
)

// file says what a path is to hold. It has exactly one of Text, Patch, Base64, Link and Absent.
type file struct {
	Path       string `yaml:"path"`
	Executable bool   `yaml:"executable,omitempty"`
	Text       *text  `yaml:"text,omitempty"`
	Patch      text   `yaml:"patch,omitempty"`
	Base64     string `yaml:"base64,omitempty"`
	Link       text   `yaml:"link,omitempty"`
	Absent     bool   `yaml:"absent,omitempty"`
}

// version is a path at one checkpoint. With no mode, nothing was there.
type version struct {
	data []byte
	mode fs.FileMode
}

func (v version) isText() bool {
	return v.mode != 0 && v.mode.IsRegular() && utf8.Valid(v.data) && !bytes.ContainsRune(v.data, 0)
}

// fileOf describes now, as a patch to was where that is shorter.
func fileOf(path string, was, now version, hide func(string) text) file {
	f := file{Path: path, Executable: now.mode&0o100 != 0}
	switch {
	case now.mode == 0:
		f.Absent = true
	case now.mode&fs.ModeSymlink != 0:
		f.Link = hide(string(now.data))
	case !now.isText():
		f.Base64 = base64.StdEncoding.EncodeToString(now.data)
	default:
		if patch := shorterPatch(was, now); patch != "" {
			f.Patch = hide(patch)
		} else {
			f.Text = new(hide(string(now.data)))
		}
	}
	return f
}

// shorterPatch returns a patch that turns was into now, or "" if there is none that is shorter than now's text.
func shorterPatch(was, now version) string {
	if !was.isText() {
		return ""
	}
	patch := diffLines(string(was.data), string(now.data))
	result, err := applyPatch(string(was.data), patch)
	if err != nil || result != string(now.data) || len(patch) >= len(now.data) {
		return ""
	}
	return patch
}

func (f file) check() error {
	given := []bool{f.Text != nil, f.Patch != "", f.Base64 != "", f.Link != "", f.Absent}
	given = slices.DeleteFunc(given, func(set bool) bool { return !set })
	_, err := base64.StdEncoding.DecodeString(f.Base64)
	switch {
	case !filepath.IsLocal(f.Path) || filepath.Clean(f.Path) == ".":
		return fmt.Errorf("%q is not a path inside the workdir", f.Path)
	case len(given) != 1:
		return fmt.Errorf("%s needs exactly one of `text`, `patch`, `base64`, `link` and `absent`", f.Path)
	case err != nil:
		return fmt.Errorf("%s: %w", f.Path, err)
	}
	return nil
}

// writeFiles changes a tree, and nothing outside it. Removals come first, as a file may take the place of a folder.
func writeFiles(dir string, files []file, reveal func(text) string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, absent := range []bool{true, false} {
		for _, f := range files {
			if f.Absent != absent {
				continue
			}
			if err := f.write(root, reveal); err != nil {
				return fmt.Errorf("%s: %w", f.Path, err)
			}
		}
	}
	return nil
}

func (f file) write(root *os.Root, reveal func(text) string) error {
	data, err := base64.StdEncoding.DecodeString(f.Base64)
	switch {
	case f.Text != nil:
		data = []byte(reveal(*f.Text))
	case f.Patch != "":
		was, readErr := root.ReadFile(f.Path)
		now, patchErr := applyPatch(string(was), reveal(f.Patch))
		data, err = []byte(now), cmp.Or(readErr, patchErr)
	}
	if err != nil {
		return err
	}
	if err := root.RemoveAll(f.Path); err != nil && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	if f.Absent {
		removeEmpty(root, filepath.Dir(f.Path))
		return nil
	}
	if err := root.MkdirAll(filepath.Dir(f.Path), 0o777); err != nil {
		return err
	}
	switch {
	case f.Link != "":
		return root.Symlink(reveal(f.Link), f.Path)
	case f.Executable:
		return root.WriteFile(f.Path, data, 0o777)
	}
	return root.WriteFile(f.Path, data, 0o666)
}

// removeEmpty removes a folder that held only a file which is gone, and so on upwards.
func removeEmpty(root *os.Root, dir string) {
	info, err := root.Lstat(dir)
	if dir == "." || err != nil || !info.IsDir() {
		return
	}
	if root.Remove(dir) == nil {
		removeEmpty(root, filepath.Dir(dir))
	}
}
