package git

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ReadFile returns the text of one of git's small files, or "". A FIFO in its place does not block.
func ReadFile(path string) string {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(f)
	return string(data)
}

// Resolve returns where a path leads that one of git's files in dir gives.
func Resolve(dir, path string) string {
	path = strings.TrimRight(path, "\r\n")
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// Dirs returns the git folder of the working tree at top, and the one that all its worktrees share.
func Dirs(top string) (own, common string) {
	own = filepath.Join(top, ".git")
	if target, ok := strings.CutPrefix(ReadFile(own), "gitdir: "); ok {
		own = Resolve(top, target)
	}
	return own, Resolve(own, ReadFile(filepath.Join(own, "commondir")))
}
