package checkpoint

import (
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
)

// A Manifest is the content of a checkpoint. It holds nothing of one machine.
type Manifest struct {
	Files  string `json:"files"`
	Prefix []byte `json:"prefix,omitempty"`
	Git    bool   `json:"git,omitempty"`
	Base   string `json:"base,omitempty"`
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
	Index  string `json:"index,omitempty"`
}

// Listing returns that of the top folder.
func (m Manifest) Listing() Sum { return ParseSum(m.Files) }

// inner turns a path relative to the workdir into one below the top.
func (m Manifest) inner(name string) (string, error) {
	name = path.Clean(NameAsBytes(name))
	if disk.Within(name, ".git") {
		return name, nil
	}
	inner := path.Join(string(m.Prefix), name)
	if !filepath.IsLocal(inner) || inner == "." || path.IsAbs(name) {
		return "", fmt.Errorf("%q is no file of the watched tree", name)
	}
	return inner, nil
}

// Outer turns a path below the top into one relative to the workdir, as records give it.
func (m Manifest) Outer(name string) string {
	if len(m.Prefix) == 0 || disk.Within(name, ".git") {
		return NameAsText(name)
	}
	outer, _ := filepath.Rel(string(m.Prefix), name) // both are clean and relative
	return NameAsText(outer)
}

// Manifest reads the checkpoint id.
func (s *Store) Manifest(id string) (m Manifest, err error) {
	if !s.Has(ParseSum(id)) {
		if err := s.Refresh(); err != nil {
			return m, err
		}
	}
	data, err := s.read(ParseSum(id))
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return m, fmt.Errorf("checkpoint %q: %w", id, err)
	}
	return m, nil
}

// PutManifest stores a checkpoint, and makes all of it durable.
func (s *Store) PutManifest(m Manifest) (id string, err error) {
	data, err := json.Marshal(m)
	if err != nil {
		return "", err
	}
	stored, err := s.Put(data)
	if err != nil {
		return "", err
	}
	return stored.String(), s.Commit()
}

// Head is where a repository stood. Branch is a full ref, or "" if it was on none.
type Head struct{ Branch, Commit string }

// Head returns that of a checkpoint. It is empty outside git, and for a checkpoint that cannot be read.
func (s *Store) Head(id string) Head {
	m, _ := s.Manifest(id)
	return Head{m.Branch, m.Head}
}

// SameRepository reports whether two checkpoints have the same HEAD, branch and index.
func (s *Store) SameRepository(a, b string) bool {
	from, errFrom := s.Manifest(a)
	to, errTo := s.Manifest(b)
	return errFrom == nil && errTo == nil &&
		from.Git == to.Git && from.Head == to.Head && from.Branch == to.Branch && from.Index == to.Index
}

// Commits returns the commit whose blobs a checkpoint borrows and its HEAD, as far as it has them.
func (s *Store) Commits(id string) ([]string, error) {
	m, err := s.Manifest(id)
	return strings.Fields(m.Base + " " + m.Head), err
}
