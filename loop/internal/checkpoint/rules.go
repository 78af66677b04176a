package checkpoint

import (
	"errors"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/ignore"
)

// Rules are what one folder adds to the choice of watched paths. A listing holds
// the rules that chose its entries, so a later scan can choose by the same ones.
type Rules struct {
	Excludes Version // at the top of a repository: its global and info/exclude patterns
	Ignore   Version // the folder's .gitignore
	Tracked  Version // at the top of a repository: its index, as a listing
}

// A listing holds rules under names that no file can have and that sort first.
const (
	excludesName = "\x00excludes"
	ignoreName   = "\x00ignore"
	trackedName  = "\x00tracked"

	// These are the modes of Rules.Excludes.
	ExactCase Mode = 1
	FoldCase  Mode = 2
)

func isRule(name string) bool { return strings.HasPrefix(name, "\x00") }

// Entries returns the rules as a listing holds them.
func (r Rules) Entries() []Entry {
	return slices.DeleteFunc([]Entry{{excludesName, r.Excludes}, {ignoreName, r.Ignore}, {trackedName, r.Tracked}},
		func(e Entry) bool { return e.Mode == 0 })
}

// RulesOf returns the rules that a listing holds.
func (s *Store) RulesOf(listing Sum) (Rules, error) {
	excludes, err1 := s.Find(listing, excludesName)
	ignore, err2 := s.Find(listing, ignoreName)
	tracked, err3 := s.Find(listing, trackedName)
	return Rules{excludes, ignore, tracked}, errors.Join(err1, err2, err3)
}

// A Filter chooses the watched paths of one folder.
type Filter struct {
	layer   *ignore.Layer
	fold    bool
	tracked Sum  // the folder's listing in the index
	ignored bool // the folder is ignored, and entered only for its tracked files
}

// With adds the rules of the folder at depth to a filter that it inherited.
func (f Filter) With(s *Store, r Rules, depth int) (Filter, error) {
	if r.Excludes.Mode != 0 {
		f = Filter{fold: r.Excludes.Mode == FoldCase, tracked: r.Tracked.ID}
	}
	for _, id := range []Sum{r.Excludes.ID, r.Ignore.ID} {
		if id == "" {
			continue
		}
		text, err := s.read(id)
		if err != nil {
			return f, err
		}
		f = f.WithPatterns(string(text), depth)
	}
	return f, nil
}

// WithPatterns adds the text of an ignore file in the folder at depth.
func (f Filter) WithPatterns(text string, depth int) Filter {
	f.layer = f.layer.Push(text, depth)
	return f
}

// Admit says whether an entry of the folder is watched, and gives the filter that it inherits.
func (f Filter) Admit(s *Store, path []string, folder bool) (inherited Filter, watched bool, err error) {
	// Another project in the repository may make the folder of its runs at any time.
	holdsRuns := folder && path[len(path)-1] == ".vernier"
	f.ignored = f.ignored || holdsRuns || f.layer.Ignores(path, folder, f.fold)
	var tracked Version
	if f.ignored || folder {
		tracked, err = s.Find(f.tracked, path[len(path)-1])
	}
	f.tracked = tracked.Listing()
	return f, !f.ignored || tracked.Mode != 0, err
}

// Watches reports whether the scan that made a listing would have seen a file at path.
func (s *Store) Watches(listing Sum, path string) (bool, error) {
	names := strings.Split(path, "/")
	if slices.Contains(names, ".git") {
		return path == ".git/config" || disk.Within(path, ".git/hooks"), nil
	}
	var f Filter
	for depth, name := range names {
		r, err := s.RulesOf(listing)
		if err == nil {
			f, err = f.With(s, r, depth)
		}
		if err != nil {
			return false, err
		}
		var watched bool
		f, watched, err = f.Admit(s, names[:depth+1], depth+1 < len(names))
		if !watched || err != nil {
			return false, err
		}
		v, err := s.Find(listing, name)
		if err != nil || v.Mode.Is(TypeFolder|Unreadable) {
			return false, err
		}
		listing = v.Listing()
	}
	return true, nil
}

// IgnoresItself reports whether a folder's listing holds its .gitignore's rules and nothing else.
func (s *Store) IgnoresItself(listing Sum) bool {
	p, _ := s.shard(listing) // a failure comes again when the folder is listed
	return len(p.entries) == 1 && p.entries[0].Name == ignoreName
}
