package git

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		r.note(err)
		return ""
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		r.note(err)
		return ""
	}
	data, err := io.ReadAll(f)
	r.note(err)
	return string(data)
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
