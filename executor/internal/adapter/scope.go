package adapter

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/scope"
)

// InWorkdir returns a path as the agent wrote it, relative to the workdir and with every link resolved.
// It begins with .. if it lies outside.
func (t *Turn) InWorkdir(written string) string {
	name, err := filepath.Rel(Real(t.Workdir), Real(t.Abs(written)))
	if err != nil {
		return ".."
	}
	return name
}

// InScope reports whether the step's `writes` allow a path.
func (t *Turn) InScope(written string) bool { return scope.New(t.Writes).Allows(t.InWorkdir(written)) }

// WritesFiles reports whether the step may write anything: files of the tree, or artifacts.
func (t *Turn) WritesFiles() bool { return len(t.Writes)+len(t.Artifacts) > 0 }

// IsArtifact reports whether a path, as the agent wrote it, is one of the step's artifacts.
func (t *Turn) IsArtifact(written string) bool { return Among(t.Artifacts, Real(t.Abs(written))) }

// Among reports whether a path with no links in it is one of files. A link that stands in a file's place is not.
func Among(files []string, resolved string) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		return resolved == filepath.Join(Real(filepath.Dir(file)), filepath.Base(file))
	})
}

// ArtifactSpellings returns the ways in which an agent may write the paths of the step's artifacts.
func (t *Turn) ArtifactSpellings() (paths []string) {
	for _, file := range t.Artifacts {
		for _, folder := range Spellings(filepath.Dir(file)) {
			paths = append(paths, filepath.Join(folder, filepath.Base(file)))
		}
	}
	return paths
}

// ArtifactFolders returns the folders of the step's artifacts, for a sandbox that cannot grant single files.
func (t *Turn) ArtifactFolders() (folders []string) {
	for _, file := range t.Artifacts {
		if info, err := os.Lstat(filepath.Dir(file)); err == nil && info.IsDir() {
			folders = append(folders, Real(filepath.Dir(file)))
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// SpellsOut reports whether a glob of the step's `writes` covers a path, and also names a part of it: the first that
// begins with a dot or, if none does, the last. That is asked of a file which runs later, such as .husky/pre-commit.
func (t *Turn) SpellsOut(written string) bool {
	name := t.InWorkdir(written)
	parts := strings.Split(name, "/")
	named := parts[len(parts)-1]
	if i := slices.IndexFunc(parts, func(part string) bool { return strings.HasPrefix(part, ".") }); i >= 0 {
		named = parts[i]
	}
	spells := func(pattern string) bool {
		matches, _ := path.Match(pattern, named)
		return matches && strings.IndexAny(strings.TrimPrefix(pattern, "."), "*?[") != 0
	}
	return t.InScope(written) && slices.ContainsFunc(Rules(t.Writes), func(rule Rule) bool {
		covers := !rule.Exclude && scope.New([]string{rule.Glob}).Allows(name)
		return covers && slices.ContainsFunc(strings.Split(rule.Glob, "/"), spells)
	})
}
