// Package disk writes and removes vernier's own files, so that a kill or a full disk leaves none half done.
package disk

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// WriteFile replaces a file whole: whatever happens, a reader finds the old content or the new.
// A file that exists keeps its permissions, and a link to it stays a link.
func WriteFile(path string, content []byte, perm fs.FileMode) error {
	return Write(path, perm, bytesOf(content))
}

// Write is WriteFile for content that fill streams.
func Write(path string, perm fs.FileMode, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err != nil {
		return replace(path, perm, fill, func(*os.File) error { return nil })
	}
	// What a user names as output may be a pipe or /dev/stdout, which cannot be replaced.
	if !old.Mode().IsRegular() || strings.HasPrefix(path, "/dev/std") || strings.HasPrefix(path, "/dev/fd/") {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		return errors.Join(fill(f), f.Close())
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return replace(target, perm, fill, func(next *os.File) error { return next.Chmod(old.Mode().Perm()) })
}

// CreateFile makes a file whole or not at all. If anything is at its path, the error is an fs.ErrExist.
func CreateFile(path string, content []byte, perm fs.FileMode) error {
	absent := func(*os.File) error {
		if _, err := os.Lstat(path); err == nil {
			return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
		}
		return nil
	}
	// The first look needs no right to write. The second, under the lock, decides between two writers.
	if err := absent(nil); err != nil {
		return err
	}
	return replace(path, perm, bytesOf(content), absent)
}

func bytesOf(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// replace fills a new file beside path, and renames it to path. prepare is called on it first.
func replace(path string, perm fs.FileMode, fill func(io.Writer) error, prepare func(*os.File) error) (err error) {
	next, err := openNext(path, perm)
	if err != nil {
		return asErrorOf(path, err)
	}
	// Closing gives up the lock, so it comes last. The sync has reported what a close could.
	defer next.Close()
	defer func() {
		if err != nil {
			_ = os.Remove(next.Name()) // If it stays, the next write takes it over.
			err = asErrorOf(path, err)
		}
	}()
	if err := prepare(next); err != nil {
		return err
	}
	out := bufio.NewWriter(next)
	if err := fill(out); err != nil {
		return err
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := next.Sync(); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}

// nextOf names the file that is to replace path. The name is always the same,
// so that what a kill leaves behind goes with the next write.
func nextOf(path string) string {
	dir, name := filepath.Split(path)
	return dir + "." + name[:min(len(name), 200)] + ".vernier-next"
}

// openNext returns that file empty and locked against other writers.
func openNext(path string, perm fs.FileMode) (*os.File, error) {
	for {
		f, err := os.OpenFile(nextOf(path), os.O_RDWR|os.O_CREATE|os.O_EXCL, perm)
		created := err == nil
		if errors.Is(err, fs.ErrExist) {
			// It is a live writer's, to wait for, or a killed one's, to remove.
			f, err = os.OpenFile(nextOf(path), os.O_RDONLY|syscall.O_NOFOLLOW, 0)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
		}
		if err != nil {
			return nil, err
		}
		// Where files cannot be locked, a lone writer still succeeds.
		_ = syscall.Flock(int(f.Fd()), syscall.LOCK_EX)
		current := isAtItsPath(f)
		if current && created {
			return f, nil
		}
		if current {
			err = os.Remove(f.Name())
		}
		f.Close()
		if err != nil {
			return nil, err
		}
	}
}

// isAtItsPath reports whether nobody has moved or removed f since it was opened.
func isAtItsPath(f *os.File) bool {
	open, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(f.Name())
	return err == nil && os.SameFile(open, named)
}

// asErrorOf makes an error about the replacement name the file that the user knows.
func asErrorOf(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == nextOf(path) {
		return &fs.PathError{Op: failure.Op, Path: path, Err: failure.Err}
	}
	return err
}
