package git

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/internal/disk"
)

// Files reads git's small files. One that is missing or cannot be read counts as empty.
type Files struct {
	// Err is the first failure that came from the machine. After one, what was read cannot be trusted.
	Err error
}

func (r *Files) note(err error) {
	if r.Err == nil && !errors.Is(err, fs.ErrNotExist) && disk.MachineFault(err) {
		r.Err = err
	}
}

// Read returns the text of a file. A FIFO in its place does not block.
func (r *Files) Read(path string) string {
	text, err := readRegular(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.note(&fs.PathError{Op: "read", Path: path, Err: err})
	}
	return string(text)
}

// readRegular does without os.File, whose poller and finalizer cost more than reading does. Each scan reads several.
func readRegular(path string) (text []byte, err error) {
	var fd int
	err = disk.Retry(func() error {
		fd, err = syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	var st syscall.Stat_t
	err = disk.Retry(func() error { return syscall.Fstat(fd, &st) })
	if err != nil || st.Mode&syscall.S_IFMT != syscall.S_IFREG {
		return nil, err
	}
	text = make([]byte, 0, st.Size+1)
	for {
		text = slices.Grow(text, 1)
		var n int
		err = disk.Retry(func() error {
			n, err = syscall.Read(fd, text[len(text):cap(text)])
			return err
		})
		if n <= 0 {
			return text, err
		}
		text = text[:len(text)+n]
	}
}

// IsTop reports whether dir is the top of a working tree.
// An empty .git folder, such as Codex's sandbox can leave behind, is no repository.
func (r *Files) IsTop(dir string) bool {
	for _, name := range []string{".git/HEAD", ".git"} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err == nil && !info.IsDir() {
			return true
		}
		r.note(err)
	}
	return false
}

// ReadFile is Files.Read, for a file that the caller can do without.
func ReadFile(path string) string { return new(Files).Read(path) }

// Dirs is Files.Dirs, for a caller that fails by itself if they are wrong.
func Dirs(top string) (own, common string) { return new(Files).Dirs(top) }

// Resolve returns where a path leads that one of git's files in dir gives.
func Resolve(dir, path string) string {
	path = strings.TrimRight(path, "\r\n")
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Dirs returns the git folder of the working tree at top, and the one that all its worktrees share.
func (r *Files) Dirs(top string) (own, common string) {
	own = filepath.Join(top, ".git")
	if target, ok := strings.CutPrefix(r.Read(own), "gitdir: "); ok {
		own = Resolve(top, target)
	}
	return own, Resolve(own, r.Read(filepath.Join(own, "commondir")))
}
