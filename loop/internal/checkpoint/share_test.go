package checkpoint

import (
	"bytes"
	"errors"
	"io"
	"math/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func noise(seed int64, size int) []byte {
	data := make([]byte, size)
	rand.New(rand.NewSource(seed)).Read(data)
	return data
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t testing.TB, s *Store, data []byte) {
	t.Helper()
	id, err := s.PutStream(bytes.NewReader(data), int64(len(data)))
	check(t, errors.Join(err, s.Commit()))
	if id != SumOf(data) {
		t.Fatalf("stored as %s, want %s", id, SumOf(data))
	}
}

// holds checks what a new process reads in dir.
func holds(t testing.TB, dir string, files ...[]byte) {
	t.Helper()
	s := Open(dir)
	check(t, s.Refresh())
	for i, want := range files {
		got, err := s.read(SumOf(want))
		if err != nil || !bytes.Equal(got, want) || s.Size(SumOf(want)) != int64(len(want)) {
			t.Fatalf("file %d of %s: %d bytes, want %d: %v", i, dir, len(got), len(want), err)
		}
	}
}

func sizeOf(t testing.TB, dir, name string) int {
	t.Helper()
	info, err := os.Stat(filepath.Join(dir, name))
	check(t, err)
	return int(info.Size())
}

func TestAnEditOfALargeFileStoresLittle(t *testing.T) {
	file, s := noise(1, 3<<20), Open(t.TempDir())
	put(t, s, file)
	versions := map[string][]byte{
		"append":    slices.Concat(file, []byte("row\n")),
		"prepend":   slices.Concat([]byte("row\n"), file),
		"insert":    slices.Concat(file[:1<<20], []byte("row\n"), file[1<<20:]),
		"overwrite": slices.Concat(file[:2<<20], []byte("row\n"), file[2<<20+4:]),
		"cut":       slices.Concat(file[:1<<20], file[2<<20:]),
		"twice":     slices.Concat(file, file),
	}
	for name, version := range versions {
		before := sizeOf(t, s.Dir(), "objects")
		put(t, s, version)
		if added := sizeOf(t, s.Dir(), "objects") - before; added > maxChunk {
			t.Errorf("%s stored %d bytes", name, added)
		}
		holds(t, s.Dir(), file, version)
	}
}

func TestAStoreWithNoLargeFileStaysInFormat1(t *testing.T) {
	s, copied := Open(t.TempDir()), t.TempDir()
	put(t, s, noise(1, maxChunk))
	check(t, s.ShareWith(copied))
	c := Open(copied)
	check(t, c.Refresh())
	if s.format != 1 || c.format != 1 {
		t.Fatalf("formats %d and %d", s.format, c.format)
	}
	holds(t, copied, noise(1, maxChunk))
}

func TestAFailedWriteTakesBackItsChunks(t *testing.T) {
	s, kept, file := Open(t.TempDir()), noise(1, 100), noise(2, 2<<20)
	put(t, s, kept)
	size, other, full := sizeOf(t, s.Dir(), "objects"), Open(s.Dir()), errors.New("no space left")
	// Another process looks while half of the file is written.
	look := readerFunc(func([]byte) (int, error) { return 0, errors.Join(other.Refresh(), full) })
	if _, err := s.PutStream(io.MultiReader(bytes.NewReader(file[:1<<20]), look), 2<<20); !errors.Is(err, full) {
		t.Fatal(err)
	}
	if _, err := s.PutStream(iotest.HalfReader(bytes.NewReader(file)), 2<<20+1); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	if now := sizeOf(t, s.Dir(), "objects"); now != size || other.end != int64(size) {
		t.Fatalf("%d bytes, of which the other has read %d; want %d", now, other.end, size)
	}
	put(t, other, file)
	holds(t, s.Dir(), kept, file)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestATornChunkedFileIsStoredAgain(t *testing.T) {
	dir, kept, file := t.TempDir(), noise(1, 100), noise(2, 300<<10)
	s := Open(dir)
	put(t, s, kept)
	start := sizeOf(t, dir, "objects")
	_, err := s.PutStream(bytes.NewReader(file), int64(len(file)))
	check(t, err)
	whole, err := os.ReadFile(s.path())
	check(t, err)
	for at := start; at < len(whole); at += (len(whole) - start) / 12 {
		// Before a sync, a power loss may cut the file or leave zeros anywhere in it.
		zeroed := slices.Clone(whole)
		clear(zeroed[at:min(at+4096, len(whole))])
		for _, torn := range [][]byte{whole[:at], zeroed} {
			check(t, os.WriteFile(s.path(), torn, 0o600))
			next := Open(dir)
			check(t, next.Refresh())
			if next.Has(SumOf(file)) {
				t.Fatalf("torn at %d, it claims the file", at)
			}
			put(t, next, file)
			holds(t, dir, kept, file)
		}
	}
}

// Stores are shared, added to and deleted in a seeded order. Each keeps what it had, and gains nothing of another's.
func TestSharedStoresOutliveEachOther(t *testing.T) {
	type run struct {
		store *Store
		files [][]byte
	}
	random, top, large := rand.New(rand.NewSource(1)), t.TempDir(), noise(0, worthSharing)
	runs := []*run{{store: Open(filepath.Join(top, "first")), files: [][]byte{large}}}
	_, err := runs[0].store.BaseCommit("first")
	check(t, err)
	put(t, runs[0].store, large)
	var all [][]byte
	for step := range 30 {
		i := random.Intn(len(runs))
		switch r := runs[i]; {
		case step%3 == 0:
			dir := filepath.Join(top, strings.Repeat("r", step+1))
			check(t, r.store.ShareWith(dir))
			runs = append(runs, &run{Open(dir), slices.Clone(r.files)})
			if size := sizeOf(t, dir, "objects"); size >= worthSharing {
				t.Fatalf("copied %d bytes", size)
			}
		case step%6 == 5:
			check(t, os.RemoveAll(r.store.Dir()))
			runs = slices.Delete(runs, i, i+1)
		default:
			file := noise(int64(step), []int{10, worthSharing}[step%2])
			put(t, r.store, file)
			r.files, all = append(r.files, file), append(all, file)
		}
	}
	deepest := 0
	for _, r := range runs {
		holds(t, r.store.Dir(), r.files...)
		s := Open(r.store.Dir())
		check(t, s.Refresh())
		if base, err := s.BaseCommit("later"); base != "first" || err != nil {
			t.Fatalf("the base commit is %q: %v", base, err)
		}
		deepest = max(deepest, len(s.shared))
		for _, file := range all {
			if s.Has(SumOf(file)) != slices.ContainsFunc(r.files, func(f []byte) bool { return bytes.Equal(f, file) }) {
				t.Fatalf("%s has a file that another stored later", s.Dir())
			}
		}
	}
	if deepest < 2 {
		t.Fatal("no store came from one that was shared itself")
	}
}

func TestAdoptingSharesACopyAgain(t *testing.T) {
	origin, sent, pulled := Open(t.TempDir()), Open(t.TempDir()), filepath.Join(t.TempDir(), "run")
	file := noise(1, worthSharing)
	changed, small := slices.Concat(file, []byte("row\n")), noise(2, 10)
	put(t, origin, file)
	put(t, sent, file)
	check(t, sent.ShareWith(pulled))
	trial := Open(pulled)
	put(t, trial, changed)
	put(t, trial, small)
	check(t, origin.Adopt(pulled))
	holds(t, pulled, file, changed, small)
	a, _ := os.Stat(origin.path())
	b, _ := os.Stat(filepath.Join(pulled, "shared-1"))
	if own := sizeOf(t, pulled, "objects"); !os.SameFile(a, b) || own > maxChunk {
		t.Fatalf("it is not shared: %d bytes of its own", own)
	}
}

func TestSharingAgainWritesThroughNoLink(t *testing.T) {
	s, dir, file := Open(t.TempDir()), t.TempDir(), noise(1, worthSharing)
	put(t, s, file)
	check(t, errors.Join(s.ShareWith(dir), s.ShareWith(dir)))
	holds(t, s.Dir(), file)
	holds(t, dir, file)
	a, _ := os.Stat(s.path())
	b, _ := os.Stat(filepath.Join(dir, "shared-1"))
	if !os.SameFile(a, b) {
		t.Fatal("the file was copied")
	}
}

func TestWhatCannotBeReadIsNamedAndKept(t *testing.T) {
	newer := append(record{extent{size: 1}, formatRecord, SumOf([]byte("3"))}.header(), '3')
	loop := including("shared-1", int64(len(including("shared-1", 0))))
	for want, files := range map[string]map[string][]byte{
		"reads up to format 2; upgrade it": {"objects": newer},
		"shared-1: no such file":           {"objects": including("shared-1", 99)},
		"its first 99 bytes are not all":   {"objects": including("shared-1", 99), "shared-1": newer},
		"objects is damaged: the record":   {"objects": including("../objects", 99)},
		"shared-1 is damaged: the record":  {"objects": loop, "shared-1": loop},
	} {
		dir := t.TempDir()
		for name, data := range files {
			check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
		}
		s := Open(dir)
		_, written := s.Put([]byte("more"))
		for _, err := range []error{written, s.Refresh()} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if size := sizeOf(t, dir, "objects"); size != len(files["objects"]) {
			t.Errorf("%s: the file has now %d bytes", want, size)
		}
	}
}

func FuzzStore(f *testing.F) {
	list := slices.Concat([]byte(SumOf(nil)), []byte{0, 0, 0, 0, 0, 0, 0, 1}, []byte(SumOf(nil)))
	chunked := append(record{extent{size: int64(len(list))}, chunkedRecord, SumOf(list)}.header(), list...)
	f.Add(including("shared-1", int64(len(chunked))), chunked)
	f.Add(chunked, []byte{})
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, own, shared []byte) {
		check(t, os.WriteFile(filepath.Join(dir, "objects"), own, 0o600))
		check(t, os.WriteFile(filepath.Join(dir, "shared-1"), shared, 0o600))
		s := Open(dir)
		_ = s.Refresh() // Most are damaged.
		for id := range s.objects {
			if data, err := s.read(id); err == nil && SumOf(data) != id {
				t.Fatalf("%s gave other content", id)
			}
		}
	})
}

func BenchmarkAppendToALargeFile(b *testing.B) {
	s, file := Open(b.TempDir()), noise(1, 64<<20)
	put(b, s, file)
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		file = append(file, "row\n"...)
		_, err := s.PutStream(bytes.NewReader(file), int64(len(file)))
		check(b, err)
	}
}
