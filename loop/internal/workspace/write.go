package workspace

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/scan"
)

// locate returns where a path below the top is on disk.
func (t *Tree) locate(name string) string {
	if rest, ok := strings.CutPrefix(name, ".git/"); ok {
		_, common := git.Dirs(t.top)
		return filepath.Join(common, rest)
	}
	return filepath.Join(t.top, name)
}

// onDisk returns what a path holds now, and stores it if keep is set. It follows no
// link: where one of the path's folders is something else, that is the obstacle.
func (t *Tree) onDisk(name string, keep bool) (v checkpoint.Version, obstacle string, err error) {
	var st scan.Stamp
	for end := 0; end <= len(name); end++ {
		if end < len(name) && (name[end] != '/' || name[:end] == ".git") {
			continue
		}
		st, err = scan.Absolute().Stat(t.locate(name[:end]))
		if errors.Is(err, fs.ErrNotExist) {
			return v, "", nil
		} else if err != nil {
			return v, "", err
		}
		if end < len(name) && !st.Mode.Is(checkpoint.TypeFolder) {
			return v, name[:end], nil
		}
	}
	v, err = t.scanner.Version(t.locate(name), st, keep)
	return v, "", err
}

// create makes a creatable version at a path where nothing is.
func create(b *checkpoint.Blobs, path string, v checkpoint.Version) error {
	switch {
	case v.Mode.Is(checkpoint.TypeLink):
		target, err := b.Read(v.ID)
		if err != nil {
			return err
		}
		return os.Symlink(string(target), path)
	case v.Mode.Is(checkpoint.TypeFIFO):
		if err := unix.Mkfifo(path, 0o600); err != nil {
			return &fs.PathError{Op: "mkfifo", Path: path, Err: err}
		}
	default:
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		err = b.CopyTo(f, v.ID)
		if err = cmp.Or(err, f.Close()); err != nil {
			return err
		}
	}
	if err := unix.Chmod(path, uint32(v.Mode&checkpoint.Permissions)); err != nil {
		return &fs.PathError{Op: "chmod", Path: path, Err: err}
	}
	return nil
}
