package workspace

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vernier-loops/vernier/internal/git"
)

// Options say how a tree is watched.
type Options struct {
	// Skip lists absolute folders that are never watched.
	Skip []string
	// Cache names a file that spares later runs from reading unchanged files. It may be lost at any time.
	Cache string
}

// Tree is a workdir, watched together with the rest of its repository. Paths
// are relative to the workdir, except for .git/config and .git/hooks, which go
// by those names from anywhere. A Tree is for one goroutine at a time.
type Tree struct {
	store   *Store
	options Options
	skip    []string // with links resolved
	workdir string   // as given
	top     string   // the watched folder, with links resolved
	prefix  string   // the workdir's path below top, or ""
	settled bool     // top will not turn out to be a repository that ignores the workdir
	base    string

	root    *folder
	current string // the last checkpoint, if the rules on disk were its own
	buffers sync.Pool
	learnt  atomic.Int64 // the reading that a saved cache would spare
}

// A manifest is the content of a checkpoint. It holds nothing of one machine.
type manifest struct {
	Files  string `json:"files"`
	Prefix []byte `json:"prefix,omitempty"`
	Git    bool   `json:"git,omitempty"`
	Base   string `json:"base,omitempty"`
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
	Index  string `json:"index,omitempty"`
}

func (m manifest) files() sum { return parseSum(m.Files) }

// inner turns a path relative to the workdir into one below the top.
func (m manifest) inner(name string) (string, error) {
	if name = path.Clean(nameAsBytes(name)); within(name, ".git") {
		return name, nil
	}
	inner := path.Join(string(m.Prefix), name)
	if !filepath.IsLocal(inner) || inner == "." || path.IsAbs(name) {
		return "", fmt.Errorf("%q is no file of the watched tree", name)
	}
	return inner, nil
}

func (m manifest) outer(name string) string {
	if len(m.Prefix) == 0 || within(name, ".git") {
		return nameAsText(name)
	}
	outer, _ := filepath.Rel(string(m.Prefix), name) // both are clean and relative
	return nameAsText(outer)
}

func (s *Store) manifest(id string) (m manifest, err error) {
	if !s.has(parseSum(id)) {
		if err := s.refresh(); err != nil {
			return m, err
		}
	}
	data, err := s.read(parseSum(id))
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return m, fmt.Errorf("checkpoint %q: %w", id, err)
	}
	return m, nil
}

// Tree returns the tree of a workdir. It scans and writes nothing yet.
func (s *Store) Tree(workdir string, o Options) (*Tree, error) {
	workdir, err := filepath.Abs(workdir)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(workdir)
	if err != nil {
		return nil, fmt.Errorf("workdir: %w", err)
	}
	t := &Tree{store: s, options: o, workdir: workdir, top: dir}
	for _, folder := range append([]string{s.dir}, o.Skip...) {
		t.skip = append(t.skip, realPath(folder))
	}
	// A home folder that keeps its dotfiles in git is not the project, and too large to watch.
	top := git.Root(dir)
	if top != "" && top != dir && top != realPath(os.Getenv("HOME")) &&
		!slices.ContainsFunc(
			t.skip, func(skip string) bool { return within(dir, skip) && within(skip, top) && skip != top },
		) {
		t.top, t.prefix = top, strings.TrimPrefix(dir[len(top):], "/")
	}
	return t, s.refresh()
}

// realPath resolves the links in as much of a path as exists.
func realPath(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	if parent := filepath.Dir(name); parent != name {
		return filepath.Join(realPath(parent), filepath.Base(name))
	}
	return name
}

// Dir returns the workdir.
func (t *Tree) Dir() string { return t.workdir }

// Close saves the stat cache. The tree's checkpoints are durable without it.
func (t *Tree) Close() error {
	t.saveCache()
	return nil
}

// adopt watches the same folder as the checkpoint did, though a step may since have made or removed a repository.
func (t *Tree) adopt(id string) (manifest, error) {
	m, err := t.store.manifest(id)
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
		t.top, t.prefix, t.root = top, prefix, nil
	}
	t.settled = true
	return nil
}

// settle takes a workdir that its repository ignores as being outside git, as nothing in it would be watched.
func (t *Tree) settle() error {
	if t.settled || t.prefix == "" {
		return nil
	}
	top := t.cached()
	top.repository = &repository{}
	if err := top.repository.refresh(t.store, t.top); err != nil {
		return err
	}
	f, err := filter{}.with(t.store, top.repository.rules, 0)
	names := strings.Split(t.prefix, "/")
	for depth := 0; depth < len(names) && err == nil; depth++ {
		text := smallFile(filepath.Join(t.top, path.Join(names[:depth]...), ".gitignore"))
		f.layer = &layer{f.layer, depth, parsePatterns(text)}
		var watched bool
		if f, watched, err = f.admit(t.store, names[:depth+1], true); !watched && err == nil {
			return t.setPrefix("")
		}
	}
	t.settled = err == nil
	return err
}

// Checkpoint scans the tree by the ignore rules on disk. The id is durable on return.
func (t *Tree) Checkpoint() (id string, err error) {
	if err := t.settle(); err != nil {
		return "", err
	}
	id, _, err = t.capture(nil)
	return id, err
}

func (t *Tree) capture(before *manifest) (id string, m manifest, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("checkpoint of %s: %w", t.workdir, err)
		}
	}()
	s := &scan{Tree: t, began: time.Now(), pinned: before != nil}
	t.current = ""
	root := t.cached()
	var v visit
	if v.place, err = byPathOnly().enter(t.top, root, s.began); err != nil {
		return "", m, err
	}
	defer v.close()
	if err := s.findRepository(t.top, root); err != nil {
		return "", m, err
	}
	if r := root.repository; r != nil {
		m = manifest{Git: true, Head: r.head, Branch: r.branch, Index: r.rules.tracked.id.String()}
	}
	if t.base, err = t.store.baseCommit(m.Head); err != nil {
		return "", m, err
	}
	if before != nil {
		v.before = before.files()
	}
	files, err := s.folder(v, root, filter{})
	if err != nil {
		return "", m, err
	}
	m.Files, m.Prefix, m.Base = files.String(), []byte(t.prefix), t.base
	data, err := json.Marshal(m)
	if err != nil {
		return "", m, err
	}
	stored, err := t.store.put(data)
	if err == nil {
		err = t.store.commit()
	}
	if err != nil {
		return "", m, err
	}
	if !s.outdated.Load() {
		t.current = stored.String()
	}
	return stored.String(), m, nil
}

// Change is a file that was "created", "modified", "deleted", given another "mode", or "linked".
type Change struct{ Path, Kind string }

func (d difference) kind() string {
	switch {
	case d.from.mode.is(typeFolder|unreadable) || d.to.mode.is(typeFolder|unreadable):
		return "mode"
	case d.to.mode == 0:
		return "deleted"
	case d.to.mode.is(typeLink):
		return "linked"
	case d.from.mode == 0:
		return "created"
	case d.from.mode&typeMask == d.to.mode&typeMask && (d.from.id == d.to.id || (d.from.mode^d.to.mode)&unreadable != 0):
		return "mode"
	}
	return "modified"
}

// Observe scans the tree by the ignore rules of the checkpoint before, and returns what differs from it, sorted by path.
func (t *Tree) Observe(before string) (after string, changes []Change, err error) {
	from, err := t.adopt(before)
	if err != nil {
		return "", nil, err
	}
	after, to, err := t.capture(&from)
	if err != nil {
		return "", nil, err
	}
	found, err := t.store.compare(nil, "", from.files(), to.files())
	if err != nil {
		return "", nil, err
	}
	for _, d := range found {
		changes = append(changes, Change{to.outer(d.path), d.kind()})
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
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
