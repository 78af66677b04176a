package skills

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const digestPrefix = "sha256:"

// Digest identifies the contents of a folder, or of any skill by its Dir; a skill and its snapshot have the same.
// It is the SHA-256 of one entry per file, sorted by path: "x" or "-" for the executable bit, a space,
// the file's SHA-256 in hex, a space, its path and a NUL.
func Digest(dir string) (string, error) {
	s := &Skill{Dir: dir}
	if name, ok := strings.CutPrefix(dir, builtinPrefix); ok {
		s.Name, s.form = name, embedded
	} else if info, err := os.Stat(dir); err == nil && !info.IsDir() && isMarkdown(dir) {
		s.form = oneFile
	}
	files, err := s.Files()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, name := range files {
		entry, err := fingerprint(s.Open(name))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(sum, "%s %s\x00", entry, name)
	}
	return fmt.Sprintf("%s%x", digestPrefix, sum.Sum(nil)), nil
}

// Open opens one of the skill's Files.
func (s *Skill) Open(name string) (fs.File, error) {
	switch s.form {
	case embedded:
		return builtin.Open(builtinPath(s.Name, name))
	case oneFile:
		return openPlain(s.Dir)
	}
	return openPlain(filepath.Join(s.Dir, name))
}

// openPlain neither follows a link nor waits for a FIFO that has just taken a file's place.
func openPlain(path string) (fs.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
}

// fingerprint takes the results of an open, and closes the file.
func fingerprint(f fs.File, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	if _, err := io.Copy(sum, io.LimitReader(f, info.Size())); err != nil {
		return "", err
	}
	bit := '-'
	if executable(info.Mode()) {
		bit = 'x'
	}
	return fmt.Sprintf("%c %x", bit, sum.Sum(nil)), nil
}
