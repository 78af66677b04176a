// Package starting keeps track of runs that have no record yet. Each has a file that says what its start is about
// to make, so that whoever comes next can remove that if the start was killed.
package starting

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/treeroot"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// A Start is a run that this process is making. Its file is locked for as long as the process lives.
type Start struct {
	folder runfolder.Folder
	file   *os.File
	intent intent
}

// intent is the content of the file.
type intent struct {
	treeroot.Place
	Worktree *worktree.Worktree `json:"worktree,omitempty"`
}

func fileOf(folder runfolder.Folder) string {
	return filepath.Join(folder.Root().Starting(), folder.ID())
}

// Begin records that the run's folder, and its copy or worktree if it has one, are about to be made.
func Begin(folder runfolder.Folder, place treeroot.Place, w *worktree.Worktree) (*Start, error) {
	// Whatever is there already is not this start's to remove.
	if _, err := os.Lstat(string(folder)); err == nil {
		return nil, &fs.PathError{Op: "mkdir", Path: string(folder), Err: fs.ErrExist}
	}
	if err := os.MkdirAll(folder.Root().Starting(), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(fileOf(folder), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	s := &Start{folder: folder, file: file, intent: intent{place, w}}
	// Where files cannot be locked, no start is taken for a killed one either.
	_ = disk.Retry(func() error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX) })
	err = json.NewEncoder(file).Encode(s.intent)
	if err == nil && w != nil {
		err = file.Sync()
	}
	if err != nil {
		s.Done()
		return nil, err
	}
	return s, nil
}

// Done says that the run has its first record, and so can be found.
func (s *Start) Done() {
	_ = os.Remove(s.file.Name()) // If it stays, Sweep finds the record.
	s.file.Close()
}

// Undo removes all that the start has made. What it cannot remove is left for Sweep.
func (s *Start) Undo() error {
	defer s.file.Close()
	trees, _, err := s.intent.Of(s.folder)
	if err != nil {
		return err
	}
	if err := cmp.Or(disk.RemoveAll(string(s.folder)), disk.RemoveAll(trees.Run(s.folder.ID()).Path())); err != nil {
		return err
	}
	if s.intent.Worktree != nil {
		w, err := s.intent.Worktree.Follow(s.folder, s.intent.Place)
		if err != nil {
			return err
		}
		// A person who has found the branch and committed to it keeps it.
		untouched, err := w.Untouched()
		if err == nil && untouched {
			err = w.Remove()
		}
		if err != nil {
			return err
		}
	}
	return os.Remove(s.file.Name())
}

// Sweep undoes the starts whose process has died.
func Sweep(root runfolder.Root) error {
	entries, err := os.ReadDir(root.Starting())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	failures := []error{err}
	for _, entry := range entries {
		if err := sweep(root.Run(entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, fmt.Errorf("cannot remove what the start of %s left: %w", entry.Name(), err))
		}
	}
	return errors.Join(failures...)
}

func sweep(folder runfolder.Folder) error {
	file, err := os.OpenFile(fileOf(folder), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if live := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil; live {
		return nil
	}
	s := &Start{folder: folder, file: file}
	text, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	// Nothing is made before the file is whole.
	if begun := json.Unmarshal(text, &s.intent) == nil; !begun {
		return os.Remove(file.Name())
	}
	records, err := os.ReadFile(folder.Journal())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if bytes.Contains(records, []byte("\n")) {
		return os.Remove(file.Name())
	}
	return s.Undo()
}
