package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A stamp changes whenever a file does: no program can set ctime back.
type stamp struct {
	ctime, mtime, size int64
	inode              uint64
	mode               mode
}

func stampOf(st *unix.Stat_t) stamp {
	return stamp{st.Ctim.Nano(), st.Mtim.Nano(), st.Size, st.Ino, mode(st.Mode)}
}

// racy reports that a write after now might leave the same stamp, as file times come from a coarse clock.
func (s stamp) racy(now time.Time) bool {
	tick := 20 * time.Millisecond
	if s.ctime%int64(10*time.Millisecond) == 0 {
		tick = 2 * time.Second
	}
	return s.ctime > now.Add(-tick).UnixNano()
}

// A folder is what the last scan learnt of one on disk.
type folder struct {
	stamp stamp  // under which items is complete
	items []item // sorted by name

	inherited, filter filter
	rules             rules
	listing           sum
	listed            bool // listing is that of rules and items
	repository        *repository
}

// An item is one name in a folder.
type item struct {
	name  string
	stamp stamp // under which id is its content
	id    sum
	kept  bool // the store can give id back
	below *folder

	judged, isFolder, watched bool
	inherited                 filter
	shown                     version // in the folder's listing
}

func (f *folder) item(name string) *item {
	// Reads only names: other goroutines may be writing the rest of each item.
	i, ok := sort.Find(len(f.items), func(i int) int { return strings.Compare(name, f.items[i].name) })
	if !ok {
		return nil
	}
	return &f.items[i]
}

func (it *item) folder() *folder {
	if it.below == nil {
		it.below = &folder{}
	}
	return it.below
}

// A place is an open folder. Its entries are reached through fd, so no symlink is followed.
type place struct {
	fd   int
	path string
}

// byPathOnly is the place for absolute names.
func byPathOnly() place { return place{fd: unix.AT_FDCWD} }

func (p place) join(name string) string {
	if p.path == "" {
		return name
	}
	return strings.TrimSuffix(p.path, "/") + "/" + name
}

func (p place) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return fileError{&fs.PathError{Op: op, Path: p.join(name), Err: err}}
}

// A fileError is about a file of the tree, which a scan can take in its stride, and not about the store.
type fileError struct{ *fs.PathError }

func fileIs(err, target error) bool {
	return err != nil && errors.Is(err, target) && errors.As(err, &fileError{})
}

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (p place) open(name string, flags int) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(p.fd, name, flags|unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
		return err
	})
	return fd, p.fail("open", name, err)
}

func (p place) stat(name string) (stamp, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstatat(p.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	return stampOf(&st), p.fail("stat", name, err)
}

// enter opens a folder and brings f's names up to date. The caller closes the place.
func (p place) enter(name string, f *folder, now time.Time) (place, error) {
	fd, err := p.open(name, unix.O_DIRECTORY)
	if err != nil {
		return p, err
	}
	inner := place{fd, p.join(name)}
	if err := inner.readNames(f, now); err != nil {
		inner.close()
		return p, err
	}
	return inner, nil
}

func (p place) close() { _ = unix.Close(p.fd) }

func (p place) readNames(f *folder, now time.Time) error {
	// Unlike fstat, this fails in a folder that can be listed but not searched.
	st, err := p.stat(".")
	if err != nil || st == f.stamp {
		return err
	}
	var names []string
	var buffer [8 << 10]byte
	for n := 1; n > 0; {
		if err := retry(func() (err error) { n, err = unix.ReadDirent(p.fd, buffer[:]); return err }); err != nil {
			return p.fail("read", ".", err)
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if !slices.EqualFunc(names, f.items, func(name string, it item) bool { return name == it.name }) {
		items, old := make([]item, len(names)), f.items
		for i, name := range names {
			for len(old) > 0 && old[0].name < name {
				old = old[1:]
			}
			if items[i].name = name; len(old) > 0 && old[0].name == name {
				items[i] = old[0]
			}
		}
		f.items, f.listed = items, false
	}
	if f.stamp = st; st.racy(now) {
		f.stamp = stamp{}
	}
	return nil
}

// errSwapped says that a name no longer holds what it did a moment ago.
var errSwapped = errors.New("it keeps changing while it is read")

func swapped(err error) bool {
	return errors.Is(err, errSwapped) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) ||
		errors.Is(err, unix.ENXIO) || errors.Is(err, io.EOF)
}

// content opens a file or link that was seen with stamp st.
func (p place) content(name string, st stamp) (io.ReadSeekCloser, int64, error) {
	if st.mode.is(typeLink) {
		target := make([]byte, 4096)
		n, err := unix.Readlinkat(p.fd, name, target)
		if errors.Is(err, unix.EINVAL) {
			err = errSwapped
		}
		if err != nil {
			return nil, 0, p.fail("read link", name, err)
		}
		return linkText{strings.NewReader(string(target[:n]))}, int64(n), nil
	}
	fd, err := p.open(name, 0)
	if err != nil {
		return nil, 0, err
	}
	var now unix.Stat_t
	if err = unix.Fstat(fd, &now); err == nil && !mode(now.Mode).is(typeFile) {
		err = errSwapped
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, 0, p.fail("read", name, err)
	}
	return descriptor(fd), now.Size, nil
}

type linkText struct{ *strings.Reader }

func (linkText) Close() error { return nil }

// A descriptor is a file without the poller and finalizer of os.File, which cost as much as reading a small one.
type descriptor int

func (d descriptor) Read(p []byte) (n int, err error) {
	if err = retry(func() error { n, err = unix.Read(int(d), p); return err }); err != nil {
		return 0, os.NewSyscallError("read", err)
	}
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return n, nil
}

func (d descriptor) Seek(offset int64, whence int) (int64, error) {
	return unix.Seek(int(d), offset, whence)
}

func (d descriptor) Close() error { return unix.Close(int(d)) }

// A crew shares the processors among the folders of one walk.
type crew struct{ busy atomic.Int32 }

// each calls do for 0 to n-1, on idle processors too if that is worth it, and returns an error that any call gave.
func (c *crew) each(n int, worthIt bool, do func(i int) error) error {
	if !worthIt {
		for i := range n {
			if err := do(i); err != nil {
				return err
			}
		}
		return nil
	}
	var next atomic.Int64
	var failure atomic.Pointer[error]
	var wg sync.WaitGroup
	limit := int32(min(runtime.GOMAXPROCS(0), 16))
	var work func()
	work = func() {
		for i := int(next.Add(1)) - 1; i < n && failure.Load() == nil; i = int(next.Add(1)) - 1 {
			if busy := c.busy.Load(); i+1 < n && busy+1 < limit && c.busy.CompareAndSwap(busy, busy+1) {
				wg.Go(work)
			}
			if err := do(i); err != nil {
				first := err
				failure.CompareAndSwap(nil, &first)
			}
		}
		c.busy.Add(-1)
	}
	work()
	wg.Wait()
	c.busy.Add(1)
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// wide reports whether a folder may hold enough work to share.
func (f *folder) wide(depth int) bool {
	return len(f.items) > 128 ||
		len(f.items) > 1 && (depth < 2 || slices.ContainsFunc(f.items, func(it item) bool { return it.below != nil }))
}
