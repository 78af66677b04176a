// Package edit compares, checks and writes the small edits that `vernier improve` makes to a skill's files.
package edit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/vernier-loops/vernier/internal/disk"
)

const skillFile = "SKILL.md"

// Change is one file before and after an edit. Nil stands for no file.
type Change struct {
	// Name is a slash path from the skill's folder.
	Name          string
	Before, After []byte
}

// Edit is the files that differ between two versions of a skill.
type Edit []Change

// Between compares the named files of two folders.
func Between(from, to string, names []string) (e Edit, err error) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		c := Change{Name: name}
		if c.Before, err = Read(filepath.Join(from, name)); err != nil {
			return nil, err
		}
		if c.After, err = Read(filepath.Join(to, name)); err != nil {
			return nil, err
		}
		e = e.with(c)
	}
	return e, nil
}

// with adds a change, unless it changes no text. So an empty file neither comes nor goes, as a patch could not say so.
func (e Edit) with(c Change) Edit {
	if bytes.Equal(c.Before, c.After) {
		return e
	}
	return append(e, c)
}

// Read returns a file's bytes, or nil if there is none.
func Read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// Names lists the changed files.
func (e Edit) Names() (names []string) {
	for _, c := range e {
		names = append(names, c.Name)
	}
	return names
}

// Place is where a skill's files are: a folder, or the file of a one-file skill.
type Place struct {
	Path    string `json:"path"`
	OneFile bool   `json:"oneFile,omitempty"`
}

func (p Place) of(name string) string {
	if p.OneFile {
		return p.Path
	}
	return path.Join(p.Path, name)
}

// Patch returns the edit as `git apply` takes it, for a skill at a relative place.
func (e Edit) Patch(at Place) string {
	var b strings.Builder
	for _, c := range e {
		name := at.of(c.Name)
		if strings.Contains(name, " ") {
			// A tab ends such a name for `patch`.
			name += "\t"
		}
		from, to := "a/"+name, "b/"+name
		if c.Before == nil {
			from = "/dev/null"
		}
		if c.After == nil {
			to = "/dev/null"
		}
		b.WriteString(udiff.Unified(from, to, string(c.Before), string(c.After)))
	}
	return b.String()
}

// Apply makes the edit to the skill at a place. If one of its files is neither as the edit found it nor
// as it leaves it, nothing is written. So it loses no one's work, and finishes an Apply that was cut short.
func (e Edit) Apply(at Place) error {
	var left Edit
	for _, c := range e {
		now, err := Read(at.of(c.Name))
		switch {
		case err != nil:
			return err
		case sameFile(now, c.Before):
			left = append(left, c)
		case !sameFile(now, c.After):
			return fmt.Errorf("%s has changed since the search began", at.of(c.Name))
		}
	}
	slices.SortStableFunc(left, func(a, b Change) int { return a.turn() - b.turn() })
	for _, c := range left {
		if err := c.write(at.of(c.Name)); err != nil {
			return err
		}
	}
	return nil
}

// IsMade reports whether each file of the skill at a place is as the edit leaves it.
func (e Edit) IsMade(at Place) bool {
	return !slices.ContainsFunc(e, func(c Change) bool {
		now, err := Read(at.of(c.Name))
		return err != nil || !sameFile(now, c.After)
	})
}

func sameFile(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// turn orders the writes so that SKILL.md never links to a file that is missing.
func (c Change) turn() int {
	switch {
	case c.After == nil:
		return 2
	case c.Name == skillFile:
		return 1
	}
	return 0
}

func (c Change) write(path string) error {
	if c.After == nil {
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return disk.WriteFile(path, c.After, 0o666)
}
