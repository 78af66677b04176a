package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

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

// Scratch is a folder for work that is not finished. It is locked for as long as its process lives.
type Scratch struct {
	Dir  string
	lock *os.File
}

// NewScratch makes a folder in parent whose name begins with prefix.
// It first removes those with that prefix that killed processes have left.
func NewScratch(parent, prefix string) (*Scratch, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, err
	}
	removeAbandoned(parent, prefix)
	for {
		dir, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, err
		}
		// Until it is locked, another process can take it for abandoned.
		lock, err := os.Open(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		// Where folders cannot be locked, none is taken for abandoned either.
		_ = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)
		if isAtItsPath(lock) {
			return &Scratch{Dir: dir, lock: lock}, nil
		}
		lock.Close()
	}
}

// Close deletes the folder with all that is still in it.
func (s *Scratch) Close() error {
	defer s.lock.Close()
	return RemoveAll(s.Dir)
}

// removeAbandoned only frees space, so it leaves what it cannot remove.
func removeAbandoned(parent, prefix string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		dir, err := os.Open(filepath.Join(parent, entry.Name()))
		if err != nil {
			continue
		}
		if syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = RemoveAll(dir.Name())
		}
		dir.Close()
	}
}
