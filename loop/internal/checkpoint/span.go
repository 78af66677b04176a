package checkpoint

// Span is one file between two checkpoints.
type Span struct{ Path, From, To string }

// A Side is a file at one checkpoint.
type Side struct {
	Version
	Path    string // below the top
	Unknown bool   // the path was not watched, so there may have been a file
}

// Side returns a file, named by its path from the workdir, at the checkpoint id.
func (s *Store) Side(id, name string) (Side, error) {
	m, err := s.Manifest(id)
	if err != nil {
		return Side{}, err
	}
	path, err := m.inner(name)
	if err != nil {
		return Side{}, err
	}
	v, err := s.FindPath(m.Listing(), path)
	if err != nil || v.Mode != 0 {
		return Side{Version: v, Path: path}, err
	}
	watched, err := s.Watches(m.Listing(), path)
	return Side{Path: path, Unknown: !watched}, err
}

// Sides returns both ends of a span.
func (s *Store) Sides(span Span) (from, to Side, err error) {
	if from, err = s.Side(span.From, span.Path); err == nil {
		to, err = s.Side(span.To, span.Path)
	}
	return from, to, err
}
