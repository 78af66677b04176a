// Package foldersum notes what a folder holds, so that it can be checked, or copied as it then was, later on.
// Files may grow in between: only the noted length of each counts.
package foldersum

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// ErrChanged says that a folder no longer has the bytes that were noted.
var ErrChanged = errors.New("its files have changed")

// Sum is the state of a folder.
type Sum struct {
	// Sizes has the length of each regular file, by its path in the folder.
	Sizes  map[string]int64
	Digest string
}

// Of notes a folder as it is now, and makes its files durable.
func Of(dir string) (Sum, error) {
	sizes, err := Sizes(dir)
	if err != nil {
		return Sum{}, err
	}
	digest, err := read(dir, sizes, func(_ string, f *os.File, content io.Reader) error {
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
		return f.Sync()
	})
	return Sum{sizes, digest}, err
}

// Digest returns the digest that Of would give.
func Digest(dir string) (string, error) {
	sizes, err := Sizes(dir)
	if err != nil {
		return "", err
	}
	return read(dir, sizes, func(_ string, _ *os.File, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	})
}

// Sizes returns the length of each regular file in a folder.
func Sizes(dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		sizes[name] = info.Size()
		return nil
	})
	return sizes, err
}

// Copy makes the new folder to hold what dir held when s was noted. If it fails, it leaves no such folder.
func (s Sum) Copy(dir, to string) error {
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	digest, err := read(dir, s.Sizes, func(name string, f *os.File, content io.Reader) error {
		info, err := f.Stat()
		if err != nil {
			return err
		}
		return write(filepath.Join(to, name), info.Mode().Perm(), content)
	})
	if errors.Is(err, fs.ErrNotExist) || err == nil && digest != s.Digest {
		err = ErrChanged
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(to))
	}
	return nil
}

func write(path string, mode fs.FileMode, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}

// consumer reads all of content, which is the start of the file f.
type consumer func(name string, f *os.File, content io.Reader) error

// read has use consume the start of each file, and returns the digest of all that. No name leads out of dir.
func read(dir string, sizes map[string]int64, use consumer) (string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		f, err := root.Open(name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(sum, "%q %d\n", name, sizes[name])
		err = use(name, f, io.TeeReader(io.LimitReader(f, sizes[name]), sum))
		if err := errors.Join(err, f.Close()); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}
