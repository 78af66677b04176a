// Package workspace watches a working tree. It takes checkpoints of it, tells what changed between them,
// and turns that into rollbacks, private copies and merges.
package workspace

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/patch"
	"github.com/vernier-loops/vernier/loop/internal/scan"
)

// Options say how a tree is watched.
type Options struct {
	// Skip lists absolute folders that are never watched.
	Skip []string
	// Cache names a file that spares later runs from reading unchanged files. It may be lost at any time.
	Cache string
	// OwnHistory gives a copy the ancestors of its HEAD, in place of this repository's objects and refs.
	OwnHistory bool
}

// Tree is a workdir, watched together with the rest of its repository. Paths
// are relative to the workdir, except for .git/config and .git/hooks, which go
// by those names from anywhere. A Tree is for one goroutine at a time.
type Tree struct {
	store     *checkpoint.Store
	options   Options
	skip      []string // with links resolved
	workdir   string   // as given
	top       string   // the watched folder, with links resolved
	prefix    string   // the workdir's path below top, or ""
	topChosen bool     // top will not turn out to be a repository that ignores the workdir

	scanner *scan.Scanner
	current string // the last checkpoint, if the rules on disk were its own
	// lastID and last are the last checkpoint in any case, which the next scan will go by.
	lastID string
	last   checkpoint.Manifest
}

// Open returns the tree of a workdir, whose checkpoints go to s. It scans and writes nothing yet.
func Open(s *checkpoint.Store, workdir string, o Options) (*Tree, error) {
	workdir, err := filepath.Abs(workdir)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(workdir)
	if err != nil {
		return nil, fmt.Errorf("workdir: %w", err)
	}
	t := &Tree{store: s, options: o, workdir: workdir, top: dir}
	for _, folder := range append([]string{s.Dir()}, o.Skip...) {
		t.skip = append(t.skip, disk.RealPath(folder))
	}
	// A home folder that keeps its dotfiles in git is not the project, and too large to watch.
	top := git.Root(dir)
	between := func(skip string) bool { return disk.Within(dir, skip) && disk.Within(skip, top) && skip != top }
	if top != "" && top != dir && top != disk.RealPath(os.Getenv("HOME")) && !slices.ContainsFunc(t.skip, between) {
		t.top, t.prefix = top, strings.TrimPrefix(dir[len(top):], "/")
	}
	t.watch()
	return t, s.Refresh()
}

// watch gives the tree a scanner for its top. A copy has its own cache, which goes when the copy does.
func (t *Tree) watch() {
	cache := t.options.Cache
	if git.IsCopy(t.top) {
		cache = copyCache(t.top)
	}
	t.scanner = scan.New(t.store, t.top, t.skip, cache)
}

// Dir returns the workdir.
func (t *Tree) Dir() string { return t.workdir }

// Top returns the folder that is watched: the workdir, or the top of its repository.
func (t *Tree) Top() (string, error) {
	err := t.chooseTop()
	return t.top, err
}

// Close saves the stat cache. The tree's checkpoints are durable without it.
func (t *Tree) Close() error {
	t.scanner.SaveCache()
	return nil
}

// alignWith watches the same folder as the checkpoint did, though a step may since have made or removed a repository.
func (t *Tree) alignWith(id string) (checkpoint.Manifest, error) {
	if id != "" && id == t.lastID {
		return t.last, t.setPrefix(string(t.last.Prefix))
	}
	m, err := t.store.Manifest(id)
	if err != nil {
		return m, err
	}
	return m, t.setPrefix(string(m.Prefix))
}

func (t *Tree) setPrefix(prefix string) error {
	if prefix != t.prefix {
		top, ok := filepath.Join(t.top, t.prefix), true
		if prefix != "" {
			top, ok = strings.CutSuffix(top, "/"+prefix)
		}
		if !ok {
			return fmt.Errorf("the checkpoint is of the subfolder %s of a repository, and the workdir %s is not",
				prefix, t.workdir)
		}
		t.top, t.prefix = top, prefix
		t.watch()
	}
	t.topChosen = true
	return nil
}

// chooseTop takes a workdir that its repository ignores as being outside git, as nothing in it would be watched.
func (t *Tree) chooseTop() error {
	if t.topChosen || t.prefix == "" {
		return nil
	}
	watched, err := t.scanner.Watches(t.prefix)
	if err != nil {
		return err
	}
	if !watched {
		return t.setPrefix("")
	}
	t.topChosen = true
	return nil
}

// Checkpoint scans the tree by the ignore rules on disk. The id is durable on return.
func (t *Tree) Checkpoint() (id string, err error) {
	if err := t.chooseTop(); err != nil {
		return "", err
	}
	id, _, err = t.capture(nil)
	return id, err
}

// capture scans the tree and stores a checkpoint. With before, it goes by the ignore rules of that one.
func (t *Tree) capture(before *checkpoint.Manifest) (id string, m checkpoint.Manifest, err error) {
	t.current = ""
	m, outdated, err := t.scanner.Scan(before)
	if err == nil {
		m.Prefix = []byte(t.prefix)
		id, err = t.store.PutManifest(m)
	}
	if err != nil {
		return "", m, fmt.Errorf("checkpoint of %s: %w", t.workdir, err)
	}
	t.lastID, t.last = id, m
	if !outdated {
		t.current = id
	}
	return id, m, nil
}

// Observe scans the tree by the ignore rules of the checkpoint before.
// It returns what differs from that, sorted by path.
func (t *Tree) Observe(before string) (after string, changes []checkpoint.Change, err error) {
	from, err := t.alignWith(before)
	if err != nil {
		return "", nil, err
	}
	after, to, err := t.capture(&from)
	if err != nil {
		return "", nil, err
	}
	found, err := t.changesBetween(from, to)
	if err != nil {
		return "", nil, err
	}
	for _, d := range found {
		changes = append(changes, checkpoint.Change{Path: to.Outer(d.Path), Kind: d.Kind()})
	}
	slices.SortFunc(changes, func(a, b checkpoint.Change) int { return strings.Compare(a.Path, b.Path) })
	return after, changes, nil
}

// Next returns the checkpoint for a step that starts right after the Observe that gave after.
// It scans only if the ignore rules or the tracked files have changed.
func (t *Tree) Next(after string) (string, error) {
	if after != "" && after == t.current {
		return after, nil
	}
	return t.Checkpoint()
}

// Differing returns the spans whose two sides differ. A path that was ignored
// by the time of To is read from disk, so ignoring a change does not undo it.
func (t *Tree) Differing(spans []checkpoint.Span) ([]checkpoint.Span, error) {
	var differing []checkpoint.Span
	for _, span := range spans {
		from, to, err := t.store.Sides(span)
		if err == nil && to.Unknown {
			if _, err = t.alignWith(span.To); err == nil {
				to.Version, _, err = t.onDisk(to.Path, false)
			}
		}
		if err != nil {
			return nil, err
		}
		if from.Leaf() == to.Leaf() {
			continue
		}
		harmless, err := t.onlyHarmlessKeys(checkpoint.Difference{Path: from.Path, From: from.Version, To: to.Version})
		if err != nil {
			return nil, err
		}
		if !harmless {
			differing = append(differing, span)
		}
	}
	return differing, nil
}

// File returns a file as it was at a checkpoint: its content or its link's target, and its
// mode. The error is an fs.ErrNotExist if the checkpoint has no file or link there.
func (t *Tree) File(id, name string) ([]byte, fs.FileMode, error) {
	at, err := t.store.Side(id, name)
	if err != nil {
		return nil, 0, err
	}
	if !at.HasContent() {
		return nil, 0, fs.ErrNotExist
	}
	b := t.store.Blobs(t.top)
	defer b.Close()
	data, err := b.Read(at.ID)
	if at.Mode.Is(checkpoint.TypeLink) {
		return data, fs.ModeSymlink, err
	}
	return data, fs.FileMode(at.Mode).Perm(), err
}

// Blobs reads the contents that the tree's checkpoints name. It must be closed.
func (t *Tree) Blobs() *checkpoint.Blobs { return t.store.Blobs(t.top) }

// Own stores what the patch between two checkpoints would otherwise borrow from git.
func (t *Tree) Own(before, after string) error { return t.store.Own(t.top, before, after) }

// Patch writes the spans as `git diff --binary` would.
func (t *Tree) Patch(w io.Writer, spans []checkpoint.Span) error {
	return patch.Write(w, t.store, t.top, spans)
}
