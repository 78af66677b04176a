package scan

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// A Dir is an open folder. Its entries are reached through fd, so no symlink is followed.
type Dir struct {
	fd   int
	path string
}

// Absolute is the Dir for absolute names.
func Absolute() Dir { return Dir{fd: unix.AT_FDCWD} }

func (p Dir) Join(name string) string {
	if p.path == "" {
		return name
	}
	return strings.TrimSuffix(p.path, "/") + "/" + name
}

func (p Dir) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return fileError{&fs.PathError{Op: op, Path: p.Join(name), Err: err}}
}

// A fileError is about a file of the tree, which a scan can go on from, and not about the store.
type fileError struct{ *fs.PathError }

func fileIs(err, target error) bool {
	return err != nil && errors.Is(err, target) && errors.As(err, &fileError{})
}

func (p Dir) open(name string, flags int) (fd int, err error) {
	err = disk.Retry(func() error {
		fd, err = unix.Openat(p.fd, name, flags|unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
		return err
	})
	return fd, p.fail("open", name, err)
}

func (p Dir) Stat(name string) (Stamp, error) {
	var st unix.Stat_t
	err := disk.Retry(func() error { return lstatAt(p.fd, name, &st) })
	return stampOf(&st), p.fail("stat", name, err)
}

// Enter opens a folder and brings f's names up to date. The caller closes the Dir.
func (p Dir) Enter(name string, f *Folder, now time.Time) (Dir, error) {
	fd, err := p.open(name, unix.O_DIRECTORY)
	if err != nil {
		return p, err
	}
	inner := Dir{fd, p.Join(name)}
	if err := inner.readNames(f, now); err != nil {
		inner.Close()
		return p, err
	}
	return inner, nil
}

func (p Dir) Close() { _ = unix.Close(p.fd) }

func (p Dir) readNames(f *Folder, now time.Time) error {
	// Unlike fstat, this fails in a folder that can be listed but not searched.
	st, err := p.Stat(".")
	if err != nil || st == f.stamp {
		return err
	}
	var names []string
	var buffer [8 << 10]byte
	for n := 1; n > 0; {
		if err := disk.Retry(func() (err error) { n, err = unix.ReadDirent(p.fd, buffer[:]); return err }); err != nil {
			return p.fail("read", ".", err)
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if !slices.EqualFunc(names, f.Items, func(name string, it Item) bool { return name == it.Name }) {
		items, old := make([]Item, len(names)), f.Items
		for i, name := range names {
			for len(old) > 0 && old[0].Name < name {
				old = old[1:]
			}
			items[i].Name = name
			if len(old) > 0 && old[0].Name == name {
				items[i] = old[0]
			}
		}
		f.Items, f.listed = items, false
	}
	f.stamp = st
	if st.racy(now) {
		f.stamp = Stamp{}
	}
	return nil
}

// errReplaced says that a name no longer holds what it did a moment ago.
var errReplaced = errors.New("it keeps changing while it is read")

func replaced(err error) bool {
	return errors.Is(err, errReplaced) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR) ||
		errors.Is(err, unix.ENXIO) || errors.Is(err, io.EOF)
}

// content opens a file or link that was seen with stamp st.
func (p Dir) content(name string, st Stamp) (io.ReadSeekCloser, int64, error) {
	if st.Mode.Is(checkpoint.TypeLink) {
		target := make([]byte, 4096)
		n, err := unix.Readlinkat(p.fd, name, target)
		if errors.Is(err, unix.EINVAL) {
			err = errReplaced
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
	err = unix.Fstat(fd, &now)
	if err == nil && !checkpoint.Mode(now.Mode).Is(checkpoint.TypeFile) {
		err = errReplaced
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
	if err = disk.Retry(func() error { n, err = unix.Read(int(d), p); return err }); err != nil {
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
