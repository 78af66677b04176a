package prepare

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/disk"
)

// Copy copies files, by their paths below the folder from, to the same paths below to. No copy shares a
// writable file with its original. One that is there already stays, unless the original has changed since.
// beforeReplacing is then called with its absolute path.
func Copy(ctx context.Context, from, to string, names []string, beforeReplacing func(string) error) error {
	// A link that a step has made must not lead a write out of the tree.
	root, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer root.Close()
	c := copier{
		ctx: ctx, from: disk.RealPath(from), to: root, beforeReplacing: beforeReplacing,
		names: setOf(names), folders: map[string]bool{},
	}
	for _, name := range names {
		for dir := filepath.Dir(name); dir != "." && !c.names[dir]; dir = filepath.Dir(dir) {
			c.names[dir] = true
		}
	}
	for _, name := range names {
		if err := c.entry(filepath.Join(c.from, name), name, nil); err != nil {
			return fmt.Errorf("cannot copy %s: %w", name, err)
		}
	}
	return nil
}

type copier struct {
	ctx  context.Context
	from string
	to   *os.Root
	// names are the files that are copied and the folders above them, and folders are those that have been made.
	names, folders  map[string]bool
	beforeReplacing func(string) error
}

// entry copies what is at path. followed are the links' targets through which it was reached.
func (c copier) entry(path, name string, followed []string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := errors.Join(err, context.Cause(c.ctx)); err != nil {
		return err
	}
	if dir := filepath.Dir(name); !c.folders[dir] {
		if err := c.to.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		c.folders[dir] = true
	}
	switch info.Mode().Type() {
	case 0:
		return c.file(path, name, info)
	case fs.ModeSymlink:
		return c.link(path, name, followed)
	case fs.ModeDir:
		entries, err := os.ReadDir(path)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = c.entry(filepath.Join(path, entries[i].Name()), filepath.Join(name, entries[i].Name()), followed)
		}
		return err
	}
	return nil
}

// link copies what a link leads to, unless the tree has that too, or it is a program such as a virtualenv's Python.
func (c copier) link(path, name string, followed []string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil //nolint:nilerr // It leads nowhere.
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	inside, _ := filepath.Rel(c.from, target) // Both are absolute.
	_, missing := c.to.Lstat(inside)
	switch {
	case filepath.IsLocal(inside) && (missing == nil || c.names[inside]):
		target, _ = filepath.Rel(filepath.Dir(name), inside) // Both are below the top.
	case info.Mode().IsRegular() && info.Mode()&0o111 != 0 && !filepath.IsLocal(inside):
	case disk.Within(path, target) || slices.Contains(followed, target):
		return fmt.Errorf("%s is a link to a folder around it; leave it out with ! before a glob", path)
	default:
		return c.entry(target, name, append(followed, target))
	}
	if err := c.to.Symlink(target, name); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (c copier) file(path, name string, info fs.FileInfo) error {
	if has, err := c.to.Lstat(name); err == nil {
		if !has.ModTime().Before(info.ModTime()) {
			return nil
		}
		if err := c.beforeReplacing(filepath.Join(c.to.Name(), name)); err != nil {
			return err
		}
	}
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	// Half a file must not pass for the copy after a kill.
	next := filepath.Join(filepath.Dir(name), ".vernier-copy")
	if err := c.to.Remove(next); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	out, err := c.to.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	if err := errors.Join(err, out.Close(), c.to.Chtimes(next, info.ModTime(), info.ModTime())); err != nil {
		return err
	}
	return c.to.Rename(next, name)
}
