package spec

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/internal/language"
	"github.com/vernier-loops/vernier/internal/source"
)

// Bundle holds every file that loading a loop read: loops, prompts and schemas.
// It is how a run pins its loop.
type Bundle struct {
	// Main names the loop file in Files.
	Main string `json:"main"`
	// Files holds each text by its path from Dir.
	Files map[string]string `json:"files"`
	// Uses holds the file that each `uses: <id>` led to.
	Uses map[string]string `json:"uses,omitempty"`
	// Dir is the absolute folder that the files were read from.
	Dir string `json:"dir"`
	// Inline is set if the main loop never was a file.
	Inline bool `json:"inline,omitempty"`
	// Language is the version of the loop language, and the defaults, with which the files are read.
	// The zero value means those of the first release.
	Language language.Rules `json:"language,omitzero"`

	usesArtifacts bool
}

// Bundle returns the files that the loop was loaded from.
func (l *Loop) Bundle() Bundle {
	b := *l.bundle
	b.Inline = b.Inline && l.name == b.Main
	b.Main, b.Files, b.Uses = l.name, maps.Clone(b.Files), maps.Clone(b.Uses)
	return b
}

// Load loads the loop again without reading the disk. It means what it meant when it was first loaded.
func (b Bundle) Load() (_ *Loop, err error) {
	if b.Language, err = language.Stored(b.Language); err != nil {
		return nil, err
	}
	s := newLoading(&b, b.Dir, nil)
	s.pinned = true
	return s.run()
}

// Digest identifies the bundle's files, wherever their folder is.
func (b Bundle) Digest() string {
	h := sha256.New()
	fmt.Fprintf(h, "%q\n", b.Main)
	for _, table := range []map[string]string{b.Files, b.Uses} {
		fmt.Fprintf(h, "%d\n", len(table))
		for _, name := range slices.Sorted(maps.Keys(table)) {
			fmt.Fprintf(h, "%q %d\n%s", name, len(table[name]), table[name])
		}
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}

// Drift returns the absolute paths of the source files that have changed or are gone.
func (b Bundle) Drift() []string {
	var drifted []string
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		if b.Inline && name == b.Main {
			continue
		}
		if text, err := source.Read(b.path(name), maxFile); err != nil || text != b.Files[name] {
			drifted = append(drifted, b.path(name))
		}
	}
	return drifted
}

func (b Bundle) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(b.Dir, name)
}
