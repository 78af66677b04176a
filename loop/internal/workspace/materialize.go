package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Materialize makes dir a private copy of a checkpoint, and returns the tree of
// the same subfolder in it. Whatever else dir holds is deleted. Only what
// differs is written, so an earlier copy is reset quickly.
func (t *Tree) Materialize(id, dir string) (*Tree, error) {
	m, err := t.store.manifest(id)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	top := filepath.Join(realPath(filepath.Dir(dir)), filepath.Base(dir))
	if within(t.top, top) || within(filepath.Join(t.top, t.prefix), top) || within(t.skip[0], top) {
		return nil, fmt.Errorf("cannot copy a checkpoint to %s, which holds the workdir or its checkpoints", dir)
	}
	if !filepath.IsLocal(cmp.Or(string(m.Prefix), ".")) {
		return nil, fmt.Errorf("checkpoint %q is %w", id, errDamaged)
	}
	c := &Tree{
		store: t.store, options: t.options, skip: t.skip, settled: true,
		workdir: filepath.Join(dir, string(m.Prefix)), top: top, prefix: string(m.Prefix),
	}
	if err := t.fill(c, m); err != nil {
		return nil, fmt.Errorf("copy of the tree in %s: %w", dir, err)
	}
	return c, nil
}

func (t *Tree) fill(c *Tree, m manifest) error {
	// A step may have put a link in its copy's place, and what that leads to is not ours to reset.
	if info, err := os.Lstat(c.top); err == nil && !info.IsDir() {
		if err := os.Remove(c.top); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(c.top, 0o777); err != nil {
		return err
	}
	r := &reset{copy: c, source: t, began: time.Now(), keepGit: m.Git}
	defer r.close()
	if err := r.folder(byPathOnly(), c.top, c.cached(), m.files(), 0); err != nil {
		return err
	}
	if m.Git {
		if err := r.repository(m); err != nil {
			return err
		}
	}
	// Learn the stamps of many new files now, so that the next reset need not read them.
	if r.written > worthSaving/fileCost {
		r.began = time.Now()
		if err := r.folder(byPathOnly(), c.top, c.root, m.files(), 0); err != nil {
			return err
		}
	}
	c.saveCache()
	return os.MkdirAll(c.workdir, 0o777)
}

// A reset makes the folders of a copy equal to listings.
type reset struct {
	crew
	copy, source *Tree
	began        time.Time
	keepGit      bool

	mu      sync.Mutex
	idle    []*blobs
	written int
}

func (r *reset) close() {
	for _, b := range r.idle {
		b.close()
	}
}

func (r *reset) create(path string, v version) error {
	r.mu.Lock()
	b := &blobs{tree: r.source}
	if n := len(r.idle) - 1; n >= 0 {
		b, r.idle = r.idle[n], r.idle[:n]
	}
	r.mu.Unlock()
	err := b.create(path, v)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, b)
	r.written++
	return err
}

func (r *reset) folder(parent place, name string, f *folder, listing sum, depth int) error {
	st, err := parent.stat(name)
	if err == nil && st.mode&0o700 != 0o700 {
		err = os.Chmod(parent.join(name), 0o755)
	}
	if err != nil {
		return err
	}
	p, err := parent.enter(name, f, r.began)
	if err != nil {
		return err
	}
	defer p.close()
	entries, err := r.source.store.list(listing)
	if err != nil {
		return err
	}
	// A folder that ignores all of itself, as a virtualenv does, is left out like any ignored one.
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		inner, _ := r.source.store.piece(e.listing()) // a failure comes again on entering it
		return len(inner.entries) == 1 && inner.entries[0].name == ignoreName
	})
	slices.SortFunc(entries, byName)
	for i := range f.items {
		name := f.items[i].name
		if _, wanted := slices.BinarySearchFunc(entries, entry{name: name},
			byName); wanted && name != ".git" ||
			name == ".git" && depth == 0 && r.keepGit {
			continue
		}
		if err := removeAll(p.join(name)); err != nil {
			return err
		}
	}
	wide := len(entries) > 128 || slices.ContainsFunc(entries, func(e entry) bool { return e.mode.is(typeFolder) })
	return r.each(len(entries), wide, func(i int) error {
		e := entries[i]
		if strings.EqualFold(e.name, ".git") {
			return nil
		}
		return r.entry(p, cmp.Or(f.item(e.name), &item{name: e.name}), e.version, depth)
	})
}

func (r *reset) entry(p place, it *item, want version, depth int) error {
	st, err := p.stat(it.name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && want.mode.is(typeFolder) && st.mode.is(typeFolder) {
		return r.folder(p, it.name, it.folder(), want.id, depth+1)
	}
	if err == nil {
		if r.holds(p, it, st, want) {
			return nil
		}
		if err := removeAll(p.join(it.name)); err != nil {
			return err
		}
	}
	switch {
	case want.mode.is(typeFolder):
		if err := os.Mkdir(p.join(it.name), 0o777); err != nil {
			return err
		}
		return r.folder(p, it.name, it.folder(), want.id, depth+1)
	case want.creatable():
		return r.create(p.join(it.name), want)
	}
	return nil
}

func (r *reset) holds(p place, it *item, st stamp, want version) bool {
	if same := st.mode == want.mode || st.mode.is(typeLink) && want.mode.is(typeLink); !same || !want.hasContent() {
		return false
	}
	if st == it.stamp {
		return it.id == want.id
	}
	id, err := r.copy.digest(p, it, st, r.began, func(sum, int64) bool { return true })
	return err == nil && id == want.id
}
