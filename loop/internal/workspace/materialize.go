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

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/scan"
)

// Materialize makes dir a private copy of a checkpoint, and returns the tree of
// the same subfolder in it. Whatever else dir holds is deleted. Only what
// differs is written, so an earlier copy is reset quickly.
func (t *Tree) Materialize(id, dir string) (*Tree, error) {
	m, err := t.store.Manifest(id)
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	top := filepath.Join(disk.RealPath(filepath.Dir(dir)), filepath.Base(dir))
	if disk.Within(t.top, top) || disk.Within(filepath.Join(t.top, t.prefix), top) || disk.Within(t.skip[0], top) {
		return nil, fmt.Errorf("cannot copy a checkpoint to %s, which holds the workdir or its checkpoints", dir)
	}
	if !filepath.IsLocal(cmp.Or(string(m.Prefix), ".")) {
		return nil, fmt.Errorf("checkpoint %q is %w", id, checkpoint.ErrDamaged)
	}
	c := &Tree{
		store: t.store, options: t.options, skip: t.skip, topChosen: true,
		workdir: filepath.Join(dir, string(m.Prefix)), top: top, prefix: string(m.Prefix),
	}
	c.scanner = scan.New(t.store, top, t.skip, t.options.Cache)
	if m.Git {
		c.scanner = scan.New(t.store, top, t.skip, copyCache(top))
	}
	if err := t.fill(c, m); err != nil {
		return nil, fmt.Errorf("copy of the tree in %s: %w", dir, err)
	}
	return c, nil
}

func (t *Tree) fill(c *Tree, m checkpoint.Manifest) error {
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
	if err := r.folder(scan.Absolute(), c.top, c.scanner.Top(), m.Listing(), 0); err != nil {
		return err
	}
	if m.Git {
		if err := r.repository(m); err != nil {
			return err
		}
		if err := keepIdentity(t.top, c.top); err != nil {
			return err
		}
	}
	// Learn the stamps of many new files now, so that the next reset need not read them.
	if r.written > scan.FilesWorthCaching {
		r.began = time.Now()
		if err := r.folder(scan.Absolute(), c.top, c.scanner.Top(), m.Listing(), 0); err != nil {
			return err
		}
	}
	c.scanner.SaveCache()
	return os.MkdirAll(c.workdir, 0o777)
}

// A reset makes the folders of a copy equal to listings.
type reset struct {
	scan.WorkerPool
	copy, source *Tree
	began        time.Time
	keepGit      bool

	mu      sync.Mutex
	idle    []*checkpoint.Blobs
	written int
}

func (r *reset) close() {
	for _, b := range r.idle {
		b.Close()
	}
}

func (r *reset) create(path string, v checkpoint.Version) error {
	r.mu.Lock()
	b := r.source.store.Blobs(r.source.top)
	if n := len(r.idle) - 1; n >= 0 {
		b, r.idle = r.idle[n], r.idle[:n]
	}
	r.mu.Unlock()
	err := create(b, path, v)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, b)
	r.written++
	return err
}

func (r *reset) folder(parent scan.Dir, name string, f *scan.Folder, listing checkpoint.Sum, depth int) error {
	st, err := parent.Stat(name)
	if err == nil && st.Mode&0o700 != 0o700 {
		err = os.Chmod(parent.Join(name), 0o755)
	}
	if err != nil {
		return err
	}
	p, err := parent.Enter(name, f, r.began)
	if err != nil {
		return err
	}
	defer p.Close()
	entries, err := r.source.store.List(listing)
	if err != nil {
		return err
	}
	// A folder that ignores all of itself, as a virtualenv does, is left out like any ignored one.
	entries = slices.DeleteFunc(entries, func(e checkpoint.Entry) bool {
		return r.source.store.IgnoresItself(e.Listing())
	})
	slices.SortFunc(entries, checkpoint.ByName)
	for i := range f.Items {
		name := f.Items[i].Name
		_, wanted := slices.BinarySearchFunc(entries, checkpoint.Entry{Name: name}, checkpoint.ByName)
		if wanted && name != ".git" || name == ".git" && depth == 0 && r.keepGit {
			continue
		}
		if err := disk.RemoveAll(p.Join(name)); err != nil {
			return err
		}
	}
	isFolder := func(e checkpoint.Entry) bool { return e.IsFolder() }
	wide := len(entries) > 128 || slices.ContainsFunc(entries, isFolder)
	return r.Each(len(entries), wide, func(i int) error {
		e := entries[i]
		if strings.EqualFold(e.Name, ".git") {
			return nil
		}
		return r.entry(p, cmp.Or(f.Item(e.Name), &scan.Item{Name: e.Name}), e.Version, depth)
	})
}

func (r *reset) entry(p scan.Dir, it *scan.Item, want checkpoint.Version, depth int) error {
	st, err := p.Stat(it.Name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err == nil && want.IsFolder() && st.Mode.Is(checkpoint.TypeFolder) {
		return r.folder(p, it.Name, it.Folder(), want.ID, depth+1)
	}
	if err == nil {
		if r.copy.scanner.Holds(p, it, st, want, r.began) {
			return nil
		}
		if err := disk.RemoveAll(p.Join(it.Name)); err != nil {
			return err
		}
	}
	switch {
	case want.IsFolder():
		if err := os.Mkdir(p.Join(it.Name), 0o777); err != nil {
			return err
		}
		return r.folder(p, it.Name, it.Folder(), want.ID, depth+1)
	case want.Creatable():
		return r.create(p.Join(it.Name), want)
	}
	return nil
}
