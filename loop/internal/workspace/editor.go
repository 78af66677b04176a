package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// An editor changes the files of a tree, each in one step. Its paths are below the top.
type editor struct {
	*Tree
	blobs *checkpoint.Blobs
	// opened has the permissions of each folder that was made writable, by its place on disk.
	opened map[string]fs.FileMode
}

func (t *Tree) editor() *editor {
	return &editor{Tree: t, blobs: t.store.Blobs(t.top), opened: map[string]fs.FileMode{}}
}

// close makes the folders read-only again that were.
func (e *editor) close() {
	e.blobs.Close()
	for dir, mode := range e.opened {
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			_ = os.Chmod(dir, mode)
		}
	}
}

// openFolders makes the folders above a path writable, as a step may have left them read-only.
// If that fails, so does the write that follows, with the reason.
func (e *editor) openFolders(name string) {
	for end := range len(name) {
		if name[end] != '/' || name[:end] == ".git" {
			continue
		}
		dir := e.locate(name[:end])
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() {
			return
		}
		if info.Mode()&0o200 == 0 && os.Chmod(dir, info.Mode()|0o200) == nil {
			e.opened[dir] = info.Mode()
		}
	}
}

// stagedName is that of the file that is to replace target. It is always
// the same, so that what a kill leaves behind goes when the work is repeated.
func stagedName(target string) string { return ".vernier-" + checkpoint.SumOf([]byte(target)).String() }

// replace writes v to a new file, calls makeWay, and renames the new file to name.
// makeWay must keep what is there if that is needed, and must take away a folder.
func (e *editor) replace(name string, v checkpoint.Version, makeWay func() error) (err error) {
	target := e.locate(name)
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	// It is staged beside the store if that is on the same file system, where no other branch's scan sees it.
	wayMade := false
	for _, dir := range []string{e.store.Dir(), filepath.Dir(target)} {
		staged := filepath.Join(dir, stagedName(target))
		_ = os.Remove(staged)
		err = create(e.blobs, staged, v)
		if err == nil && !wayMade {
			err = makeWay()
			wayMade = err == nil
		}
		if err == nil {
			err = os.Rename(staged, target)
		}
		if err == nil {
			break
		}
		_ = os.Remove(staged)
	}
	return err
}

// tidy removes what an earlier edit of a path may have left: its staged file,
// and the empty folders above it that the listing does not have.
func (e *editor) tidy(name string, listing checkpoint.Sum) error {
	// A link in a folder's place leads out of the tree.
	for end := range len(name) {
		if name[end] == '/' && name[:end] != ".git" {
			if info, err := os.Lstat(e.locate(name[:end])); err == nil && !info.IsDir() {
				return nil
			}
		}
	}
	target := e.locate(name)
	if err := os.Remove(filepath.Join(filepath.Dir(target), stagedName(target))); disk.MachineFault(err) {
		return err
	}
	for dir := path.Dir(name); dir != "." && dir != ".git" && !disk.Within(e.prefix, dir); dir = path.Dir(dir) {
		v, err := e.store.FindPath(listing, dir)
		if err != nil || v.IsFolder() {
			return err
		}
		err = unix.Rmdir(e.locate(dir))
		if disk.MachineFault(err) {
			return &fs.PathError{Op: "remove", Path: e.locate(dir), Err: err}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return nil
}
