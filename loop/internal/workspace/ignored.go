package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	copier "github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// A Period is the time that a set-up took. To is zero for one that has not ended, which includes no time.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to,omitzero"`
}

// Boundary returns a time for a Period. Files written before the call are older, and those written after it newer.
func Boundary() time.Time {
	defer time.Sleep(clockTick)
	return time.Now()
}

// IgnoredWork keeps the ignored files that steps and people wrote, while a set-up may overwrite them.
// No checkpoint has those, so their times tell them from the files that a set-up wrote.
type IgnoredWork struct {
	tree *Tree
	// found is the tree before the set-up.
	found  checkpoint.Manifest
	setups []Period
	dir    string
}

// IgnoredWork returns that of the tree at the checkpoint found. setups are all of the tree's, the one at hand included.
// The copies go to dir, under the names that Restore gives.
func (t *Tree) IgnoredWork(found string, setups []Period, dir string) (*IgnoredWork, error) {
	m, err := t.alignWith(found)
	return &IgnoredWork{tree: t, found: m, setups: setups, dir: dir}, err
}

// Save copies each file and link that the checkpoint lacks, and that no set-up wrote.
// A hard link would not do, as a command may write into the file.
func (w *IgnoredWork) Save(ctx context.Context) error {
	return filepath.WalkDir(w.tree.top, func(file string, entry fs.DirEntry, err error) error {
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return unlessOutOfReach(err)
		}
		name, isGit := strings.TrimPrefix(file, w.tree.top+"/"), entry.Name() == ".git"
		if isGit {
			// Only a repository in an ignored folder counts as that folder's files.
			name = path.Dir(name)
		} else if entry.IsDir() {
			return nil
		}
		watched, err := w.tree.store.FindPath(w.found.Listing(), name)
		switch {
		case err != nil:
			return err
		case watched.Mode == 0 && name != ".":
			return w.saveIf(file, w.isWork)
		case entry.IsDir():
			return filepath.SkipDir
		}
		return nil
	})
}

// isWork goes by both times of a file: an archive gives an old time of writing, and chmod a new time of change.
func (w *IgnoredWork) isWork(written, changed time.Time) bool {
	bySetup := func(t time.Time) bool {
		return slices.ContainsFunc(w.setups, func(p Period) bool { return t.After(p.From) && !t.After(p.To) })
	}
	return !bySetup(changed) || written.After(w.setups[0].From) && !bySetup(written)
}

// SaveIfEdited saves a file that `worktree.copy` is about to replace, unless it is as the first set-up copied it.
// So it also finds an edit that was made while a set-up ran.
func (w *IgnoredWork) SaveIfEdited(file string) error {
	file = filepath.Join(disk.RealPath(filepath.Dir(file)), filepath.Base(file))
	return w.saveIf(file, func(written, _ time.Time) bool { return written.After(w.setups[0].From) })
}

func (w *IgnoredWork) saveIf(file string, wanted func(written, changed time.Time) bool) error {
	info, err := os.Lstat(file)
	if err != nil || info.Mode().Type()&^fs.ModeSymlink != 0 {
		return unlessOutOfReach(err)
	}
	changed, err := disk.ChangeTime(file)
	if err != nil || !wanted(info.ModTime(), changed) {
		return unlessOutOfReach(err)
	}
	target := filepath.Join(w.dir, savedName(w.found, strings.TrimPrefix(file, w.tree.top+"/")))
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	err = cmp.Or(disk.RemoveAll(w.staged()), copier.Copy(file, w.staged()))
	if err == nil {
		err = os.Rename(w.staged(), target)
	}
	if unlessOutOfReach(err) != nil {
		return fmt.Errorf("cannot save the ignored file %s, which set-up may overwrite: %w", file, err)
	}
	return nil
}

// staged is where a copy lies until it is whole.
func (w *IgnoredWork) staged() string { return filepath.Join(w.dir, stagedName("")) }

// unlessOutOfReach drops the error about a file that has gone, or that the user may not read.
func unlessOutOfReach(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// DropUnchanged deletes each copy whose content the tree still has, and returns the paths of the others in the folder.
// It may be repeated after a crash.
func (w *IgnoredWork) DropUnchanged() (kept []string, err error) {
	if err := disk.RemoveAll(w.staged()); err != nil {
		return nil, err
	}
	var folders []string
	err = filepath.WalkDir(w.dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return unlessOutOfReach(err)
		}
		if entry.IsDir() {
			folders = append(folders, file)
			return nil
		}
		name := strings.TrimPrefix(file, w.dir+"/")
		saved, err := w.tree.versionAt(file)
		if err != nil {
			return err
		}
		// What cannot be read counts as changed.
		if now, _, _ := w.tree.onDisk(treeName(w.found, name), false); now.ID == saved.ID {
			return os.Remove(file)
		}
		kept = append(kept, checkpoint.NameAsText(name))
		return nil
	})
	// This removes the empty ones. The last is the folder of all saved files.
	for _, folder := range slices.Backward(slices.Insert(folders, 0, filepath.Dir(w.dir))) {
		_ = os.Remove(folder)
	}
	return kept, err
}
