package scan

import (
	"errors"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// A walk stores the watched part of a tree.
type walk struct {
	*Scanner
	WorkerPool
	began time.Time
	// pinned scans go by the rules in an earlier listing, and note if those on disk differ.
	pinned   bool
	outdated atomic.Bool
}

// A visit is a folder being scanned.
type visit struct {
	Dir
	names  []string       // its path below the top
	before checkpoint.Sum // its earlier listing
}

func (s *walk) folder(v visit, f *Folder, inherited checkpoint.Filter) (checkpoint.Sum, error) {
	r, err := s.rules(v, f)
	if err != nil {
		return "", err
	}
	if r != f.rules || inherited != f.inherited {
		next, err := inherited.With(s.store, r, len(v.names))
		if err != nil {
			return "", err
		}
		f.rules, f.inherited, f.filter, f.listed = r, inherited, next, false
		for i := range f.Items {
			f.Items[i].classified = false
		}
	}
	var changed atomic.Bool
	err = s.Each(len(f.Items), f.wide(len(v.names)), func(i int) error {
		it := &f.Items[i]
		shown, err := s.item(v, f, it)
		for tries := 0; err != nil && replaced(err) && tries < 20; tries++ {
			shown, err = s.item(v, f, it)
		}
		if fileIs(err, fs.ErrNotExist) {
			shown, err = checkpoint.Version{}, nil
		}
		if shown != it.listed {
			it.listed = shown
			changed.Store(true)
		}
		return err
	})
	f.listed = f.listed && !changed.Load() && err == nil
	if f.listed || err != nil {
		return f.listing, err
	}
	entries := slices.Grow(r.Entries(), len(f.Items))
	for i := range f.Items {
		if it := &f.Items[i]; it.listed.Mode != 0 {
			entries = append(entries, checkpoint.Entry{Name: it.Name, Version: it.listed})
		}
	}
	f.listing, err = s.store.PutListing(entries)
	f.listed = err == nil
	return f.listing, err
}

// rules returns those that the folder is to be scanned by.
func (s *walk) rules(v visit, f *Folder) (checkpoint.Rules, error) {
	live, err := s.liveRules(v, f)
	if err != nil || !s.pinned {
		return live, err
	}
	r := f.rules
	if !f.listed || f.listing != v.before {
		r, err = s.store.RulesOf(v.before)
	}
	if r != live {
		s.outdated.Store(true)
	}
	return r, err
}

func (s *walk) liveRules(v visit, f *Folder) (r checkpoint.Rules, err error) {
	if len(v.names) > 0 { // the top's repository is read before the scan
		if err := s.findRepository(v.path, f); err != nil {
			return r, err
		}
	}
	if f.repository != nil {
		r = f.repository.rules
	}
	it := f.Item(".gitignore")
	if it == nil {
		return r, nil
	}
	// Like git, take no patterns from a link or from a file that cannot be read.
	st, err := v.Stat(it.Name)
	if disk.MachineFault(err) {
		return r, err
	}
	if err == nil && st.Mode.Is(checkpoint.TypeFile) {
		file, err := s.file(v.Dir, it, st, true)
		if err != nil && !replaced(err) && !fileIs(err, fs.ErrNotExist) {
			return r, err
		}
		if file.Mode.Is(checkpoint.TypeFile) {
			r.Ignore = checkpoint.Version{Mode: checkpoint.TypeFile, ID: file.ID}
		}
	}
	return r, nil
}

func (s *walk) findRepository(path string, f *Folder) error {
	var files git.Files
	if f.Item(".git") == nil || !files.IsTop(path) {
		f.repository = nil
		return files.Err
	}
	if f.repository == nil {
		f.repository = &repository{}
	}
	err := f.repository.refresh(s.store, path)
	if err != nil {
		if _, gone := Absolute().Stat(path); gone != nil {
			return gone
		}
	}
	return err
}

// item returns what the folder's listing is to hold for it.
func (s *walk) item(v visit, f *Folder, it *Item) (checkpoint.Version, error) {
	if it.Name == ".git" {
		if len(v.names) > 0 || f.repository == nil {
			return checkpoint.Version{}, nil
		}
		return s.gitFiles(f.repository.common, it.Folder())
	}
	// While the folder keeps its stamp, no name in it can have changed its type.
	if it.classified && f.stamp == it.stamp && f.stamp != (Stamp{}) {
		if !it.watched {
			return checkpoint.Version{}, nil
		}
		if it.isFolder {
			return s.watchedFolder(v, f, it)
		}
	}
	st, err := v.Stat(it.Name)
	if err != nil {
		return checkpoint.Version{}, err
	}
	if isFolder := st.Mode.Is(checkpoint.TypeFolder); !it.classified || it.isFolder != isFolder {
		path := append(append(make([]string, 0, 16), v.names...), it.Name)
		it.inherited, it.watched, err = f.filter.Admit(s.store, path, isFolder)
		if err != nil {
			return checkpoint.Version{}, err
		}
		it.watched = it.watched && (!isFolder || !slices.Contains(s.skip, v.Join(it.Name)))
		it.classified, it.isFolder = true, isFolder
	}
	switch {
	case !it.watched:
		it.below = nil
		if it.Name != ".gitignore" {
			it.stamp, it.id = f.stamp, ""
		}
		return checkpoint.Version{}, nil
	case !it.isFolder:
		it.below = nil
		return s.file(v.Dir, it, st, false)
	}
	return s.watchedFolder(v, f, it)
}

// watchedFolder is item for a folder that is to be entered.
func (s *walk) watchedFolder(v visit, f *Folder, it *Item) (checkpoint.Version, error) {
	it.stamp, it.id = Stamp{}, ""
	inner := visit{names: append(slices.Clip(v.names), it.Name)}
	inner.before = it.listed.Listing()
	if s.pinned && (!f.listed || f.listing != v.before) {
		before, err := s.store.Find(v.before, it.Name)
		if err != nil {
			return checkpoint.Version{}, err
		}
		inner.before = before.Listing()
	}
	version, err := s.subfolder(v.Dir, it, inner, it.inherited)
	if err == nil {
		it.stamp = f.stamp
	}
	return version, err
}

func (s *walk) subfolder(parent Dir, it *Item, v visit, inherited checkpoint.Filter) (_ checkpoint.Version, err error) {
	v.Dir, err = parent.Enter(it.Name, it.Folder(), s.began)
	if errors.Is(err, fs.ErrPermission) {
		return checkpoint.Version{Mode: checkpoint.TypeFolder | checkpoint.Unreadable}, nil
	} else if err != nil {
		return checkpoint.Version{}, err
	}
	defer v.Close()
	id, err := s.folder(v, it.below, inherited)
	return checkpoint.Folder(id), err
}

// gitFiles lists the two things in a git folder that can make git run a program.
func (s *walk) gitFiles(dir string, f *Folder) (checkpoint.Version, error) {
	if f.Item("config") == nil || f.Item("hooks") == nil {
		f.Items = []Item{{Name: "config"}, {Name: "hooks"}}
	}
	whole := &walk{Scanner: s.Scanner, began: s.began, pinned: true} // pinned to no rules
	var entries []checkpoint.Entry
	for i := range f.Items {
		name := f.Items[i].Name
		it := f.Items[i]
		it.Name = dir + "/" + name
		st, err := Absolute().Stat(it.Name)
		var v checkpoint.Version
		switch {
		case disk.MachineFault(err):
			return v, err
		case err != nil:
			continue
		case st.Mode.Is(checkpoint.TypeFolder):
			v, err = whole.subfolder(Absolute(), &it, visit{names: []string{".git", name}}, checkpoint.Filter{})
		default:
			v, err = whole.file(Absolute(), &it, st, true)
		}
		if err != nil {
			return checkpoint.Version{}, err
		}
		it.Name = name
		f.Items[i], entries = it, append(entries, checkpoint.Entry{Name: name, Version: v})
	}
	id, err := s.store.PutListing(entries)
	return checkpoint.Folder(id), err
}

// file returns the version of anything but a folder, and sees that its content is kept.
// With own set, the content is stored even if git has it.
func (s *walk) file(p Dir, it *Item, st Stamp, own bool) (checkpoint.Version, error) {
	if !st.Mode.Is(checkpoint.TypeFile) && !st.Mode.Is(checkpoint.TypeLink) {
		return checkpoint.Version{Mode: st.Mode}, nil
	}
	v := checkpoint.Version{Mode: st.Mode, ID: it.id}
	if st.Mode.Is(checkpoint.TypeLink) {
		v.Mode = checkpoint.TypeLink
	}
	kept := func(id checkpoint.Sum, size int64) bool {
		if own {
			return s.store.Has(id)
		}
		return s.store.Keeps(s.top, s.base, id, size)
	}
	if st == it.stamp && (it.kept && !own || kept(it.id, st.size)) {
		it.kept = true
		return v, nil
	}
	id, err := s.digest(p, it, st, s.began, kept)
	if fileIs(err, fs.ErrPermission) {
		return unreadableVersion(st), nil
	}
	it.kept = err == nil
	if err != nil {
		return checkpoint.Version{}, err
	}
	return checkpoint.Version{Mode: v.Mode, ID: id}, nil
}
