// Package scan reads a working tree into a checkpoint store. It reads again only the files that have changed.
package scan

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// A Scanner reads one folder and all below it, and remembers enough to read only what has changed the next time.
// It is for one goroutine at a time.
type Scanner struct {
	store *checkpoint.Store
	top   string
	skip  []string // absolute folders that are never read
	cache string   // the file that keeps stamps between processes, or ""
	base  string   // the commit whose blobs the store borrows

	root    *Folder
	buffers sync.Pool
	spared  atomic.Int64 // the reading that a saved cache would spare
}

// New returns a scanner of the folder top. All paths are absolute, with links resolved.
func New(store *checkpoint.Store, top string, skip []string, cache string) *Scanner {
	return &Scanner{store: store, top: top, skip: skip, cache: cache}
}

// Scan stores the watched files, and describes them. With before, it goes by the ignore
// rules of that checkpoint, and outdated says that those on disk are different by now.
func (s *Scanner) Scan(before *checkpoint.Manifest) (m checkpoint.Manifest, outdated bool, err error) {
	w := &walk{Scanner: s, began: time.Now(), pinned: before != nil}
	root := s.topWithIndex()
	var v visit
	if v.Dir, err = Absolute().Enter(s.top, root, w.began); err != nil {
		return m, false, err
	}
	defer v.Close()
	if err := w.findRepository(s.top, root); err != nil {
		return m, false, err
	}
	if r := root.repository; r != nil {
		m = checkpoint.Manifest{Git: true, Head: r.head, Branch: r.branch, Index: r.rules.Tracked.ID.String()}
	}
	if s.base, err = s.store.BaseCommit(m.Head); err != nil {
		return m, false, err
	}
	if before != nil {
		v.before = before.Listing()
	}
	files, err := w.folder(v, root, checkpoint.Filter{})
	m.Files, m.Base = files.String(), s.base
	return m, w.outdated.Load(), err
}

// topWithIndex is Top. While that loads the cache, it reads git's index, which takes as long.
func (s *Scanner) topWithIndex() *Folder {
	if s.root != nil || s.cache == "" || !new(git.Files).IsTop(s.top) {
		return s.Top()
	}
	var wg sync.WaitGroup
	r := &repository{}
	wg.Go(func() { _ = r.refresh(s.store, s.top) }) // After a failure the scan tries again, and reports it.
	root := s.Top()
	wg.Wait()
	root.repository = r
	return root
}

// ScanAll stores every file, by no ignore rules, and returns their listing. It borrows nothing from git,
// unless Scan has been called too.
func (s *Scanner) ScanAll() (_ checkpoint.Sum, err error) {
	w := &walk{Scanner: s, began: time.Now(), pinned: true}
	var v visit
	if v.Dir, err = Absolute().Enter(s.top, s.Top(), w.began); err != nil {
		return "", err
	}
	defer v.Close()
	return w.folder(v, s.Top(), checkpoint.Filter{})
}

// Watches reports whether a scan would enter a folder, given by its path below the top of a repository.
func (s *Scanner) Watches(subfolder string) (bool, error) {
	root := s.Top()
	root.repository = &repository{}
	if err := root.repository.refresh(s.store, s.top); err != nil {
		return false, err
	}
	f, err := checkpoint.Filter{}.With(s.store, root.repository.rules, 0)
	names, watched := strings.Split(subfolder, "/"), true
	for depth := 0; depth < len(names) && watched && err == nil; depth++ {
		text := git.ReadFile(filepath.Join(s.top, path.Join(names[:depth]...), ".gitignore"))
		f, watched, err = f.WithPatterns(text, depth).Admit(s.store, names[:depth+1], true)
	}
	return watched, err
}

// Version returns what an absolute path holds that was seen with stamp st. A folder gets no listing.
// With keep, a file's content is stored.
func (s *Scanner) Version(path string, st Stamp, keep bool) (v checkpoint.Version, err error) {
	v.Mode = st.Mode
	switch {
	case st.Mode.Is(checkpoint.TypeFolder) && unix.Access(path, unix.R_OK|unix.X_OK) != nil:
		v.Mode = checkpoint.TypeFolder | checkpoint.Unreadable
	case st.Mode.Is(checkpoint.TypeFolder):
		v.Mode = checkpoint.TypeFolder
	case st.Mode.Is(checkpoint.TypeLink):
		v.Mode = checkpoint.TypeLink
	}
	if !v.HasContent() {
		return v, nil
	}
	kept := func(id checkpoint.Sum, _ int64) bool { return !keep || s.store.Has(id) }
	v.ID, err = s.digest(Absolute(), &Item{Name: path}, st, time.Now(), kept)
	if fileIs(err, fs.ErrPermission) {
		return unreadableVersion(st), nil
	}
	return v, err
}

// unreadableVersion has only the size and time to show a change by.
func unreadableVersion(st Stamp) checkpoint.Version {
	id := checkpoint.SumOf(fmt.Append(nil, st.size, st.mtime))
	return checkpoint.Version{Mode: st.Mode | checkpoint.Unreadable, ID: id}
}

// Holds reports whether a file or link, seen with stamp st in a walk that started at began, is the version want.
func (s *Scanner) Holds(p Dir, it *Item, st Stamp, want checkpoint.Version, began time.Time) bool {
	sameMode := st.Mode == want.Mode || st.Mode.Is(checkpoint.TypeLink) && want.Mode.Is(checkpoint.TypeLink)
	if !sameMode || !want.HasContent() {
		return false
	}
	if st == it.stamp {
		return it.id == want.ID
	}
	id, err := s.digest(p, it, st, began, func(checkpoint.Sum, int64) bool { return true })
	return err == nil && id == want.ID
}

// inMemory is the size up to which a file is read only once.
const inMemory = 256 << 10

// A keptFunc reports whether content needs no storing.
type keptFunc func(id checkpoint.Sum, size int64) bool

// digest reads a file or link, stores it unless it is kept, and notes its sum in the item.
func (s *Scanner) digest(p Dir, it *Item, st Stamp, began time.Time, kept keptFunc) (id checkpoint.Sum, err error) {
	r, size, err := p.content(it.Name, st)
	if err != nil {
		return "", err
	}
	defer r.Close()
	buffer, _ := s.buffers.Get().(*[inMemory]byte)
	if buffer == nil {
		buffer = new([inMemory]byte)
	}
	defer s.buffers.Put(buffer)
	h := checkpoint.NewHash(size)
	var data []byte
	for left := size; left > 0; left -= int64(len(data)) {
		data = buffer[:min(left, inMemory)]
		if _, err := io.ReadFull(r, data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return "", p.fail("read", it.Name, errReplaced)
		} else if err != nil {
			return "", p.fail("read", it.Name, err)
		}
		h.Write(data)
	}
	id = checkpoint.Sum(h.Sum(nil))
	switch {
	case kept(id, size):
	case size <= inMemory:
		_, err = s.store.Put(data)
	default:
		if _, err = r.Seek(0, io.SeekStart); err == nil {
			id, err = s.store.PutStream(r, size)
		}
	}
	if err != nil {
		return "", fmt.Errorf("store %s: %w", p.Join(it.Name), err)
	}
	if st != it.stamp {
		s.spared.Add(size + fileCost)
	}
	it.stamp, it.id, it.kept = st, id, false
	if st.racy(began) {
		it.stamp = Stamp{}
	}
	return id, nil
}
