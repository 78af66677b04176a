package checkpoint

import (
	"strings"

	"github.com/vernier-loops/vernier/internal/stored"
)

// A Difference is one file in two listings.
type Difference struct {
	Path     string
	From, To Version
}

// ByPath orders differences.
func ByPath(a, b Difference) int { return strings.Compare(a.Path, b.Path) }

// Compare returns the files that differ below two listings, in no order.
func (s *Store) Compare(a, b Sum) ([]Difference, error) { return s.appendDifferences(nil, "", a, b) }

func (s *Store) appendDifferences(found []Difference, prefix string, a, b Sum) ([]Difference, error) {
	if a == b {
		return found, nil
	}
	p, err := s.shard(a)
	if err != nil {
		return nil, err
	}
	q, err := s.shard(b)
	if err != nil {
		return nil, err
	}
	if p.split && q.split {
		for n := 0; n < parts && err == nil; n++ {
			found, err = s.appendDifferences(found, prefix, p.entries[n].ID, q.entries[n].ID)
		}
		return found, err
	}
	pairs := map[string][2]Version{}
	for side, id := range []Sum{a, b} {
		entries, err := s.List(id)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			pair := pairs[e.Name]
			pair[side] = e.Version
			pairs[e.Name] = pair
		}
	}
	for name, pair := range pairs {
		from, to := pair[0], pair[1]
		if from.Leaf() != to.Leaf() {
			found = append(found, Difference{prefix + name, from.Leaf(), to.Leaf()})
		}
		if from == to || from.Mode.Is(TypeFolder|Unreadable) || to.Mode.Is(TypeFolder|Unreadable) {
			continue
		}
		if found, err = s.appendDifferences(found, prefix+name+"/", from.Listing(), to.Listing()); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Change is a file that has changed. Its Kind is one of those that the package stored names.
type Change struct{ Path, Kind string }

// Kind returns the word that a Change has for it.
func (d Difference) Kind() string {
	sameType := d.From.Mode&typeMask == d.To.Mode&typeMask
	switch {
	case d.From.Mode.Is(TypeFolder|Unreadable) || d.To.Mode.Is(TypeFolder|Unreadable):
		return stored.ChangeMode
	case d.To.Mode == 0:
		return stored.ChangeDeleted
	case d.To.Mode.Is(TypeLink):
		return stored.ChangeLinked
	case d.From.Mode == 0:
		return stored.ChangeCreated
	case sameType && (d.From.ID == d.To.ID || (d.From.Mode^d.To.Mode)&Unreadable != 0):
		return stored.ChangeMode
	}
	return stored.ChangeModified
}
