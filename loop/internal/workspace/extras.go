package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/scan"
)

// Extras are files that were added to a copy, such as its dependencies, and are
// slow to make again. They can outlast a reset for as long as nobody changes them.
type Extras struct {
	// tops are the added paths whose folders were there before, and stamps has every added path.
	tops    []string
	stamps  map[string]scan.Stamp
	savedIn string
}

// clockTick is the longest that a kernel gives two writes the same time.
const clockTick = 20 * time.Millisecond

// Additions calls add, and returns what that added to the tree, ignored files included.
func (t *Tree) Additions(add func() error) (*Extras, error) {
	known := map[string]bool{}
	each := func(visit func(path string) error) error {
		return filepath.WalkDir(t.top, func(path string, entry fs.DirEntry, err error) error {
			if err := cmp.Or(err, visit(path)); err != nil {
				return err
			}
			// A reset makes the repositories of the copy and of its submodules anew.
			if entry.IsDir() && entry.Name() == ".git" && known[path] {
				return filepath.SkipDir
			}
			return nil
		})
	}
	if err := each(func(path string) error { known[path] = true; return nil }); err != nil {
		return nil, err
	}
	if err := add(); err != nil {
		return nil, err
	}
	e := &Extras{stamps: map[string]scan.Stamp{}}
	err := each(func(path string) (err error) {
		if known[path] {
			return nil
		}
		if known[filepath.Dir(path)] {
			e.tops = append(e.tops, path)
		}
		e.stamps[path], err = extraStamp(path)
		return err
	})
	time.Sleep(clockTick)
	return e, err
}

// extraStamp leaves out the times of a folder, whose entries are compared one by one.
func extraStamp(path string) (scan.Stamp, error) {
	st, err := scan.Absolute().Stat(path)
	if st.Mode.Is(checkpoint.TypeFolder) {
		st = st.WithoutTimes()
	}
	return st, err
}

// SetAside deletes whatever has been put among the extras, and moves them to a
// folder outside the copy. It reports false if any of them has changed or gone.
func (e *Extras) SetAside(folder string) bool {
	if disk.RemoveAll(folder) != nil || os.Mkdir(folder, 0o700) != nil {
		return false
	}
	e.savedIn = folder
	intact := 0
	for i, top := range e.tops {
		err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			was, known := e.stamps[path]
			switch {
			case err != nil:
				return err
			case !known && entry.IsDir():
				return cmp.Or(disk.RemoveAll(path), filepath.SkipDir)
			case !known:
				return os.Remove(path)
			}
			if now, err := extraStamp(path); err != nil || now != was {
				return errors.New("it has changed")
			}
			intact++
			return nil
		})
		if err != nil || os.Rename(top, filepath.Join(folder, strconv.Itoa(i))) != nil {
			return false
		}
	}
	return intact == len(e.stamps)
}

// PutBack returns the extras that were set aside.
func (e *Extras) PutBack() error {
	for i, top := range e.tops {
		err := os.Rename(filepath.Join(e.savedIn, strconv.Itoa(i)), top)
		if err == nil {
			// A move counts as a change.
			e.stamps[top], err = extraStamp(top)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
