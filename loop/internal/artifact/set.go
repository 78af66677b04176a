// Package artifact watches the folder in which a run's steps hand files to each other. Records name each version
// of a file there, and the run's checkpoints hold its content.
package artifact

import (
	"maps"
	"slices"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
)

// Set holds one version of each artifact, by name.
type Set map[string]journal.Artifact

// After returns the artifacts as some records leave them.
func After(records []journal.Record) Set {
	s := Set{}
	for i := range records {
		s.Apply(records[i].ArtifactChanges())
	}
	return s
}

// Get returns the version of a name, which is a deleted one if the set has none.
func (s Set) Get(name string) journal.Artifact {
	if a, ok := s[name]; ok {
		return a
	}
	return journal.Artifact{Name: name, Kind: stored.ArtifactDeleted}
}

// Apply takes new versions.
func (s Set) Apply(changes []journal.Artifact) {
	for _, a := range changes {
		if a.Kind == stored.ArtifactDeleted {
			delete(s, a.Name)
		} else {
			s[a.Name] = a
		}
	}
}

// Names returns the names in order.
func (s Set) Names() []string { return slices.Sorted(maps.Keys(s)) }

// List returns the versions in the order of their names.
func (s Set) List() (versions []journal.Artifact) {
	for _, name := range s.Names() {
		versions = append(versions, s[name])
	}
	return versions
}

// ChangesTo returns the versions that turn s into now, in the order of their names.
func (s Set) ChangesTo(now Set) []journal.Artifact {
	changes := Set{}
	for name, a := range now {
		if s[name] != a {
			changes[name] = a
		}
	}
	for name := range s {
		if _, stays := now[name]; !stays {
			changes[name] = now.Get(name)
		}
	}
	return changes.List()
}

// IsFile reports whether a version is a regular file.
func IsFile(a journal.Artifact) bool {
	return a.Kind == stored.ArtifactFile || a.Kind == stored.ArtifactExecutable
}
