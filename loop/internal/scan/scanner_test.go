package scan

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/treetest"
)

func TestMain(m *testing.M) { treetest.Main(m) }

func stampAt(t *testing.T, path string) Stamp {
	t.Helper()
	st, err := Absolute().Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	return st
}

// File times come from a coarse clock, so a write just after a scan can leave the stamp that the scan saw.
// Many kernels never show that, so each case says when the scan began and asks what it remembers.
func TestAStampIsTrustedOnlyOnceItsClockHasMovedOn(t *testing.T) {
	dir := treetest.Project(t, "echo 1 >f")
	file := filepath.Join(dir, "f")
	for age, trusted := range map[time.Duration]bool{0: false, 10 * time.Millisecond: false, 3 * time.Second: true} {
		st := stampAt(t, file)
		began := time.Unix(0, st.ctime).Add(age)
		s, it := New(checkpoint.Open(t.TempDir()), dir, nil, ""), &Item{Name: file}
		old := checkpoint.Version{Mode: st.Mode, ID: checkpoint.SumOf([]byte("1\n"))}
		if !s.Holds(Absolute(), it, st, old, began) {
			t.Fatal("the file was misread")
		}
		var index changeDetector
		index.changed(began, file)
		if missed := !index.changed(began.Add(time.Minute), file); missed != trusted {
			t.Errorf("one of git's files, %v old: trusted is %v", age, missed)
		}

		treetest.Sh(t, dir, "echo 2 >f")
		if missed := s.Holds(Absolute(), it, st, old, began.Add(time.Minute)); missed != trusted {
			t.Errorf("a file, %v old: a write that left its stamp was missed: %v", age, missed)
		}
		treetest.Sh(t, dir, "echo 1 >f")

		var folder Folder
		open, err := Absolute().Enter(dir, &folder, time.Unix(0, stampAt(t, dir).ctime).Add(age))
		if err != nil {
			t.Fatal(err)
		}
		open.Close()
		if remembered := folder.stamp != (Stamp{}); remembered != trusted {
			t.Errorf("a folder, %v old: trusted is %v", age, remembered)
		}
	}
}

func TestWholeSecondsAreTrustedLater(t *testing.T) {
	st := Stamp{ctime: int64(100 * time.Second)}
	if !st.racy(time.Unix(101, 0)) || st.racy(time.Unix(103, 0)) {
		t.Error("a file system that keeps times to two seconds needs that long")
	}
}

func TestTheCacheSparesReading(t *testing.T) {
	dir := treetest.Project(t, "for i in $(seq 600); do echo $i >f$i; done")
	for stampAt(t, dir+"/f600").racy(time.Now()) {
		time.Sleep(10 * time.Millisecond)
	}
	store := checkpoint.Open(t.TempDir())
	for _, wantReading := range []bool{true, false} {
		s := New(store, dir, nil, dir+"/../stat.db")
		if _, _, err := s.Scan(nil); err != nil {
			t.Fatal(err)
		}
		if read := s.spared.Load() / fileCost; read > 300 != wantReading {
			t.Errorf("read %d files", read)
		}
		s.SaveCache()
	}
}

func FuzzCache(f *testing.F) {
	f.Add(appendFolder(nil, &Folder{Items: []Item{{Name: "a", below: &Folder{}}, {Name: "b"}}}))
	f.Fuzz(func(_ *testing.T, data []byte) { decodeFolder(&checkpoint.Decoder{Rest: string(data)}) })
}

// Each change is made twice over: between two scans of one process, and between two processes that share a cache.
func TestNoChangeHidesBehindAFoldersStamp(t *testing.T) {
	for _, change := range []string{
		"echo new >a/b/new",
		"rm a/b/f",
		"echo 2 >a/b/f",
		"ln a/b/f ../link; echo 2 >../link",
		"mv a/b ../b; mkdir a/b; echo other >a/b/g",
		"rm -r a/b; echo file >a/b",
		"mv a/b ../b; ln -s ../../b a/b",
		"touch -r a/b ../then; echo new >a/b/new; touch -r ../then a/b",
	} {
		dir := treetest.Project(t, "mkdir -p a/b; echo 1 >a/b/f")
		for stampAt(t, dir+"/a/b/f").racy(time.Now()) {
			time.Sleep(10 * time.Millisecond)
		}
		store, cache := checkpoint.Open(t.TempDir()), dir+"/../stat.db"
		filesOf := func(s *Scanner) string {
			m, _, err := s.Scan(nil)
			if err != nil {
				t.Fatal(err)
			}
			return m.Files
		}
		running := New(store, dir, nil, cache)
		before := filesOf(running)
		running.spared.Store(worthSaving)
		running.SaveCache()

		treetest.Sh(t, dir, change)
		want := filesOf(New(store, dir, nil, ""))
		if want == before {
			t.Fatalf("%s: changes nothing", change)
		}
		if filesOf(running) != want {
			t.Errorf("%s: the next scan missed it", change)
		}
		if filesOf(New(store, dir, nil, cache)) != want {
			t.Errorf("%s: the next process missed it", change)
		}
	}
}
