package workspace

import (
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// OnlyAdded reports whether changes are all of a kind that Extras hold.
func OnlyAdded(changes []checkpoint.Change) bool {
	return !slices.ContainsFunc(changes, func(c checkpoint.Change) bool {
		return c.Kind != stored.ChangeCreated || strings.HasPrefix(c.Path, ".git/")
	})
}

// MadeBy returns the files, by their paths from the top, whose only changes are those of a tree's set-ups.
// Each of those is given by the checkpoints around it. The list is sorted.
// No set-up is recorded as changing a file that held work: see Overwritten.
func (t *Tree) MadeBy(setups []checkpoint.Span) ([]string, error) {
	made := map[string]checkpoint.Version{}
	var first checkpoint.Sum
	for i, setup := range setups {
		from, err := t.alignWith(setup.From)
		if err != nil {
			return nil, err
		}
		to, err := t.store.Manifest(setup.To)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			first = from.Listing()
		}
		changes, err := t.store.Compare(from.Listing(), to.Listing())
		if err != nil {
			return nil, err
		}
		for _, d := range changes {
			expected, known := made[d.Path]
			if !known && i > 0 {
				if expected, err = t.store.FindPath(first, d.Path); err != nil {
					return nil, err
				}
			}
			// A file that somebody changed between two set-ups holds their work too.
			delete(made, d.Path)
			if !strings.HasPrefix(d.Path, ".git/") && (i == 0 || expected.Leaf() == d.From.Leaf()) {
				made[d.Path] = d.To
			}
		}
	}
	for name, left := range made {
		now, _, err := t.onDisk(name, false)
		if err != nil {
			return nil, err
		}
		if now.Leaf() != left.Leaf() {
			delete(made, name)
		}
	}
	return slices.Sorted(maps.Keys(made)), nil
}

// A Past says how the files of a tree came to be as they are.
type Past struct {
	// Start is the checkpoint of the tree as it was made.
	Start string
	// Setups has the checkpoints around each set-up, and Steps the files that steps have changed.
	// Start may have some of those changes already.
	Setups, Steps []checkpoint.Span
}

// Overwritten sorts the files that differ between the checkpoints found and now, by whether
// they held the work of a step or a person at found. Each list is in the order of its paths.
func (t *Tree) Overwritten(past Past, found, now string) (work, others []checkpoint.Span, err error) {
	from, err := t.alignWith(found)
	if err != nil {
		return nil, nil, err
	}
	to, err := t.store.Manifest(now)
	if err != nil {
		return nil, nil, err
	}
	changes, err := t.store.Compare(from.Listing(), to.Listing())
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(changes, checkpoint.ByPath)
	beforeSteps := map[string]string{}
	for _, span := range past.Steps {
		beforeSteps[span.Path] = span.From
	}
	for _, d := range changes {
		// The store has no copy of a file that could not be read.
		if strings.HasPrefix(d.Path, ".git/") || d.From.Leaf().Mode != 0 && !d.From.Creatable() {
			continue
		}
		span := checkpoint.Span{Path: from.Outer(d.Path), From: found, To: now}
		isWork, err := t.isWork(past, span.Path, d.From.Leaf(), beforeSteps[span.Path])
		if err != nil {
			return nil, nil, err
		}
		if isWork {
			work = append(work, span)
		} else {
			others = append(others, span)
		}
	}
	return work, others, nil
}

// isWork reports whether a version of a file is neither a set-up's nor the one that the tree began with.
// beforeSteps is the checkpoint before a step first changed the file, if one has.
func (t *Tree) isWork(past Past, name string, version checkpoint.Version, beforeSteps string) (bool, error) {
	for _, setup := range past.Setups {
		setup.Path = name
		from, to, err := t.store.Sides(setup)
		if err != nil || from.Leaf() != version && to.Leaf() == version {
			return false, err
		}
	}
	for _, id := range []string{past.Start, beforeSteps} {
		if id == "" {
			continue
		}
		if was, err := t.store.Side(id, name); err != nil || was.Leaf() != version {
			return true, err
		}
	}
	return false, nil
}
