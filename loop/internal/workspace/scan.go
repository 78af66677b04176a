package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vernier-loops/vernier/internal/git"
)

// A scan stores the watched part of a tree.
type scan struct {
	*Tree
	crew
	began time.Time
	// pinned scans go by the rules in an earlier listing, and note if those on disk differ.
	pinned   bool
	outdated atomic.Bool
}

// A visit is a folder being scanned.
type visit struct {
	place
	names  []string // its path below the top
	before sum      // its earlier listing
}

func (s *scan) folder(v visit, f *folder, inherited filter) (sum, error) {
	r, err := s.rules(v, f)
	if err != nil {
		return "", err
	}
	if r != f.rules || inherited != f.inherited {
		next, err := inherited.with(s.store, r, len(v.names))
		if err != nil {
			return "", err
		}
		f.rules, f.inherited, f.filter, f.listed = r, inherited, next, false
		for i := range f.items {
			f.items[i].judged = false
		}
	}
	var changed atomic.Bool
	err = s.each(len(f.items), f.wide(len(v.names)), func(i int) error {
		it := &f.items[i]
		shown, err := s.item(v, f, it)
		for tries := 0; err != nil && swapped(err) && tries < 20; tries++ {
			shown, err = s.item(v, f, it)
		}
		if fileIs(err, fs.ErrNotExist) {
			shown, err = version{}, nil
		}
		if shown != it.shown {
			it.shown = shown
			changed.Store(true)
		}
		return err
	})
	if f.listed = f.listed && !changed.Load() && err == nil; f.listed || err != nil {
		return f.listing, err
	}
	entries := slices.Grow(r.entries(), len(f.items))
	for i := range f.items {
		if it := &f.items[i]; it.shown.mode != 0 {
			entries = append(entries, entry{it.name, it.shown})
		}
	}
	f.listing, err = s.store.putListing(entries, 0)
	f.listed = err == nil
	return f.listing, err
}

// rules returns those that the folder is to be scanned by.
func (s *scan) rules(v visit, f *folder) (rules, error) {
	live, err := s.liveRules(v, f)
	if err != nil || !s.pinned {
		return live, err
	}
	r := f.rules
	if !f.listed || f.listing != v.before {
		r, err = s.store.rulesOf(v.before)
	}
	if r != live {
		s.outdated.Store(true)
	}
	return r, err
}

func (s *scan) liveRules(v visit, f *folder) (r rules, err error) {
	if len(v.names) > 0 { // the top's repository is read before the scan
		if err := s.findRepository(v.path, f); err != nil {
			return r, err
		}
	}
	if f.repository != nil {
		r = f.repository.rules
	}
	it := f.item(".gitignore")
	if it == nil {
		return r, nil
	}
	// Like git, take no patterns from a link or from a file that cannot be read.
	if st, err := v.stat(it.name); err == nil && st.mode.is(typeFile) {
		file, err := s.file(v.place, it, st, true)
		if err != nil && !swapped(err) && !fileIs(err, fs.ErrNotExist) {
			return r, err
		}
		if file.mode.is(typeFile) {
			r.ignore = version{typeFile, file.id}
		}
	}
	return r, nil
}

func (s *scan) findRepository(path string, f *folder) error {
	if f.item(".git") == nil || git.Root(path) != path {
		f.repository = nil
		return nil
	}
	if f.repository == nil {
		f.repository = &repository{}
	}
	err := f.repository.refresh(s.store, path)
	if err != nil {
		if _, gone := byPathOnly().stat(path); gone != nil {
			return gone
		}
	}
	return err
}

// item returns what the folder's listing is to hold for it.
func (s *scan) item(v visit, f *folder, it *item) (version, error) {
	if it.name == ".git" {
		if len(v.names) > 0 || f.repository == nil {
			return version{}, nil
		}
		return s.gitFiles(f.repository.common, it.folder())
	}
	// While the folder keeps its stamp, no name in it can have changed its type.
	if it.judged && !it.watched && f.stamp == it.stamp && f.stamp != (stamp{}) {
		return version{}, nil
	}
	st, err := v.stat(it.name)
	if err != nil {
		return version{}, err
	}
	if isFolder := st.mode.is(typeFolder); !it.judged || it.isFolder != isFolder {
		if it.inherited, it.watched, err = f.filter.admit(
			s.store, append(slices.Clip(v.names), it.name), isFolder,
		); err != nil {
			return version{}, err
		}
		it.watched = it.watched && (!isFolder || !slices.Contains(s.skip, v.join(it.name)))
		it.judged, it.isFolder = true, isFolder
	}
	switch {
	case !it.watched:
		if it.below = nil; it.name != ".gitignore" {
			it.stamp, it.id = f.stamp, ""
		}
		return version{}, nil
	case !it.isFolder:
		it.below = nil
		return s.file(v.place, it, st, false)
	}
	inner := visit{names: append(slices.Clip(v.names), it.name)}
	if inner.before = it.shown.listing(); s.pinned && (!f.listed || f.listing != v.before) {
		before, err := s.store.find(v.before, it.name)
		if err != nil {
			return version{}, err
		}
		inner.before = before.listing()
	}
	return s.subfolder(v.place, it, inner, it.inherited)
}

func (s *scan) subfolder(parent place, it *item, v visit, inherited filter) (_ version, err error) {
	v.place, err = parent.enter(it.name, it.folder(), s.began)
	if errors.Is(err, fs.ErrPermission) {
		return version{mode: typeFolder | unreadable}, nil
	} else if err != nil {
		return version{}, err
	}
	defer v.close()
	id, err := s.folder(v, it.below, inherited)
	return version{typeFolder, id}, err
}

// gitFiles lists the two things in a git folder that can make git run a program.
func (s *scan) gitFiles(dir string, f *folder) (version, error) {
	if f.item("config") == nil || f.item("hooks") == nil {
		f.items = []item{{name: "config"}, {name: "hooks"}}
	}
	whole := &scan{Tree: s.Tree, began: s.began, pinned: true} // pinned to no rules
	var entries []entry
	for i := range f.items {
		name := f.items[i].name
		it := f.items[i]
		it.name = dir + "/" + name
		st, err := byPathOnly().stat(it.name)
		var v version
		switch {
		case err != nil:
			continue
		case st.mode.is(typeFolder):
			v, err = whole.subfolder(byPathOnly(), &it, visit{names: []string{".git", name}}, filter{})
		default:
			v, err = whole.file(byPathOnly(), &it, st, true)
		}
		if err != nil {
			return version{}, err
		}
		it.name = name
		f.items[i], entries = it, append(entries, entry{name, v})
	}
	id, err := s.store.putListing(entries, 0)
	return version{typeFolder, id}, err
}

// file returns the version of anything but a folder, and sees that its content is kept.
// With own set, the content is stored even if git has it.
func (s *scan) file(p place, it *item, st stamp, own bool) (version, error) {
	if !st.mode.is(typeFile) && !st.mode.is(typeLink) {
		return version{mode: st.mode}, nil
	}
	v := version{st.mode, it.id}
	if st.mode.is(typeLink) {
		v.mode = typeLink
	}
	kept := func(id sum, size int64) bool {
		if own {
			return s.store.has(id)
		}
		return s.keeps(id, size)
	}
	if st == it.stamp && (it.kept && !own || kept(it.id, st.size)) {
		it.kept = true
		return v, nil
	}
	id, err := s.digest(p, it, st, s.began, kept)
	if fileIs(err, fs.ErrPermission) {
		return unreadableVersion(st), nil
	}
	if it.kept = err == nil; err != nil {
		return version{}, err
	}
	return version{v.mode, id}, nil
}

// inMemory is the size up to which a file is read only once.
const inMemory = 256 << 10

// digest reads a file or link, stores it unless it is kept, and notes its sum in the item.
func (t *Tree) digest(p place, it *item, st stamp, began time.Time, kept func(sum, int64) bool) (id sum, err error) {
	r, size, err := p.content(it.name, st)
	if err != nil {
		return "", err
	}
	defer r.Close()
	buffer, _ := t.buffers.Get().(*[inMemory]byte)
	if buffer == nil {
		buffer = new([inMemory]byte)
	}
	defer t.buffers.Put(buffer)
	h := newHash(size)
	var data []byte
	for left := size; left > 0; left -= int64(len(data)) {
		data = buffer[:min(left, inMemory)]
		if _, err := io.ReadFull(r, data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return "", p.fail("read", it.name, errSwapped)
		} else if err != nil {
			return "", p.fail("read", it.name, err)
		}
		h.Write(data)
	}
	switch id = sum(h.Sum(nil)); {
	case kept(id, size):
	case size <= inMemory:
		_, err = t.store.put(data)
	default:
		if _, err = r.Seek(0, io.SeekStart); err == nil {
			id, err = t.store.putStream(r, size)
		}
	}
	if err != nil {
		return "", fmt.Errorf("store %s: %w", p.join(it.name), err)
	}
	if st != it.stamp {
		t.learnt.Add(size + fileCost)
	}
	if it.stamp, it.id, it.kept = st, id, false; st.racy(began) {
		it.stamp = stamp{}
	}
	return id, nil
}
