package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gofrs/flock"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/source"
)

// LockName is the name of the lock file in a project.
const LockName = "vernier.lock"

const lockVersion = 1

// Entry is one skill in the lock file.
type Entry struct {
	Name string `json:"name"`
	// Source is a git URL, or a path, which may be relative to the lock file.
	Source string `json:"source"`
	// Ref is what an update follows. Empty means the source's default branch.
	Ref    string `json:"ref,omitempty"`
	Commit string `json:"commit"`
	// Path is the skill's folder or file in the repository.
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

type lockFile struct {
	Version int     `json:"version"`
	Skills  []Entry `json:"skills"`
}

// Entries returns what the lock file holds. An absent file holds nothing.
func (r Registry) Entries() ([]Entry, error) {
	text, err := source.Read(r.Lock, 4<<20)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var file lockFile
	err = json.Unmarshal([]byte(text), &file)
	whole := source.Pos{File: r.Lock}
	if file.Version > lockVersion {
		return nil, whole.Faultf("has version %d, and this vernier reads version %d", file.Version, lockVersion).
			Hintf("upgrade vernier")
	}
	const hint = "resolve any merge conflict in it, or restore it from version control"
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, source.At(r.Lock, text, int(syntax.Offset)-1).Faultf("not valid JSON: %v", err).Hintf(hint)
	}
	if err != nil || file.Version != lockVersion {
		return nil, whole.Faultf(`is not a lock file of the form {"version": %d, "skills": [...]}`, lockVersion).
			Hintf(hint)
	}
	seen := map[string]bool{}
	for _, e := range file.Skills {
		if err := e.check(); err != nil {
			return nil, whole.Faultf("skill %q: %v", e.Name, err).Hintf(hint)
		}
		if seen[e.Name] {
			return nil, whole.Faultf("has the skill %q twice", e.Name).Hintf(hint)
		}
		seen[e.Name] = true
	}
	return file.Skills, nil
}

// check distrusts the entry: a lock file arrives with a clone, and its fields become paths and git's arguments.
func (e Entry) check() error {
	sum, prefixed := strings.CutPrefix(e.Digest, "sha256:")
	switch {
	case !isPlainPath(e.Name) || strings.Contains(e.Name, "/"):
		return errors.New("its name is not a folder's name")
	case !prefixed || !isHex(sum, 64):
		return errors.New("its digest is not sha256: and 64 hex digits")
	case !isHex(e.Commit, 40):
		return errors.New("its commit is not 40 hex digits")
	case e.Path != "." && !isPlainPath(e.Path):
		return errors.New("its path is not inside a repository")
	}
	return checkSource(e.Source, e.Ref)
}

func isHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
}

// isPlainPath reports whether a slash path stays below its root, out of any .git, and can be shown as it is.
func isPlainPath(path string) bool {
	return path != "." && fs.ValidPath(path) && !strings.ContainsFunc(path, unicode.IsControl) &&
		!slices.Contains(strings.Split(strings.ToLower(path), "/"), ".git")
}

// exclusively runs change while no other process changes the cache, or a lock file that uses it.
func (r Registry) exclusively(change func() error) error {
	if err := os.MkdirAll(r.Cache, 0o755); err != nil {
		return err
	}
	guard := flock.New(filepath.Join(r.Cache, ".lock"))
	if err := guard.Lock(); err != nil {
		return fmt.Errorf("lock %s: %w", r.Cache, err)
	}
	defer guard.Close()
	return change()
}

func (r Registry) write(entries []Entry) error {
	entries = append([]Entry{}, entries...)
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	raw, err := json.MarshalIndent(lockFile{Version: lockVersion, Skills: entries}, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(r.Lock, append(raw, '\n'), 0o644)
}

func indexOf(entries []Entry, name string) int {
	return slices.IndexFunc(entries, func(e Entry) bool { return e.Name == name })
}
