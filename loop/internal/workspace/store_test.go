package workspace

import (
	"bytes"
	"fmt"
	"io"
	"math/rand"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/internal/git"
)

func TestUnchangedTreeWritesNothing(t *testing.T) {
	s := newSite(t, committed+large)
	id := s.checkpoint()
	size := s.stored()
	if size > 10_000 {
		t.Fatalf("stored %d bytes of a clean tree", size)
	}
	s.sh("touch a large; git status")
	equal(t, s.checkpoint(), id)
	equal(t, s.reopen().checkpoint(), id)
	equal(t, s.stored(), size)
}

func TestStorageGrowsWithTheChange(t *testing.T) {
	s := newSite(t, "")
	for n := range 3000 {
		s.write(fmt.Sprint("out/item-", n), "")
	}
	id := s.checkpoint()
	size := s.stored()
	for n := range 10 {
		s.write(fmt.Sprint("out/new-", n), "")
		var changes string
		id, changes, _ = s.observe(id)
		equal(t, changes, fmt.Sprint("created out/new-", n))
	}
	if each := (s.stored() - size) / 10; each > 3000 {
		t.Fatalf("each checkpoint stored %d bytes", each)
	}
}

func TestHugeFileIsStreamed(t *testing.T) {
	s := newSite(t, ": >huge")
	check(t, os.Truncate(s.dir+"/huge", 24<<20))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	id := s.checkpoint()
	s.sh("rm huge")
	_, _, spans := s.observe(id)
	check(t, s.tree.Patch(io.Discard, spans))
	check(t, s.tree.Restore(spans, t.TempDir()))
	runtime.ReadMemStats(&after)
	equal(t, must(os.Stat(s.dir+"/huge")).Size(), 24<<20)
	if used := after.TotalAlloc - before.TotalAlloc; used > 8<<20 {
		t.Fatalf("allocated %d bytes", used)
	}
}

func TestTornStoreKeepsEarlierCheckpoints(t *testing.T) {
	s := newSite(t, "echo 1 >f")
	first := s.checkpoint()
	start := s.stored()
	s.write("f", "2")
	second := s.checkpoint()
	path := filepath.Join(s.store, "objects")
	whole := must(os.ReadFile(path))
	for cut := start; cut < int64(len(whole)); cut += 13 {
		for _, tail := range [][]byte{nil, make([]byte, 300)} { // power loss may leave zeros
			check(t, os.WriteFile(path, slices.Concat(whole[:cut], tail), 0o600))
			after, _, spans := s.reopen().observe(first)
			equal(t, after, second)
			equal(t, bytes.Contains([]byte(s.reopen().patch(spans)), []byte("-1\n+2\n")), true)
		}
	}
}

func TestDamagedOrDeletedStoreIsReported(t *testing.T) {
	s := newSite(t, "echo precious >f")
	id := s.checkpoint()
	path := filepath.Join(s.store, "objects")
	check(t, os.WriteFile(path, bytes.Replace(must(os.ReadFile(path)), []byte("precious"), []byte("PRECIOUS"), 1), 0o600))
	s.write("f", "new")
	_, _, spans := s.reopen().observe(id)
	fails(t, s.tree.Patch(io.Discard, spans), "damaged")
	fails(t, s.tree.Restore(spans, t.TempDir()), "damaged")
	equal(t, s.sh("cat f"), "new")

	check(t, os.RemoveAll(s.store))
	s.write("f", "newer")
	_, _, err := s.tree.Observe(id)
	fails(t, err, "deleted")
	_, _, err = s.reopen().tree.Observe(id)
	fails(t, err, "deleted")
}

func TestStatCache(t *testing.T) {
	s := newSite(t, "for i in $(seq 600); do echo $i >f$i; done")
	s.options.Cache = git.Resolve(s.dir, "../stat.db")
	time.Sleep(30 * time.Millisecond)
	id := s.reopen().checkpoint()
	check(t, s.tree.Close())
	whole := must(os.ReadFile(s.options.Cache))

	s.sh("cp -p f1 ../t; echo x >f1; touch -r ../t f1")
	_, changes, _ := s.reopen().observe(id)
	equal(t, changes, "modified f1")
	random := rand.New(rand.NewSource(1))
	for at := 0; at < len(whole); at += 4096 {
		scrambled := bytes.Clone(whole)
		random.Read(scrambled[at+at/4096%3*10:][:200])
		for _, damaged := range [][]byte{whole[:at], scrambled} {
			_ = os.Remove(s.options.Cache)
			check(t, os.WriteFile(s.options.Cache, damaged, 0o600))
			_, changes, _ := s.reopen().observe(id)
			equal(t, changes, "modified f1")
			check(t, s.tree.Close())
		}
	}

	// A file that the cache knows must still reach a new store.
	s.store += "2"
	equal(t, s.reopen().copy(s.checkpoint(), "copy").contents(), s.contents())
}
