package scan

import (
	"crypto/sha1"
	"slices"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/treetest"
)

func TestIndexIsReadAsGitReadsIt(t *testing.T) {
	for step, parsed := range map[string]bool{
		`for n in 1 12 123 1234 12345 123456 1234567 é; do ln -s a $n; done; chmod +x b; git add -A`: true,
		`: >n; git add -N n; git update-index --skip-worktree a`:                                     true,
		`echo x >a; git stash -q; echo y >a; git commit -qam y; git stash pop || :`:                  true,
		`git update-index --index-version 4`:                                                         false,
		`git update-index --split-index`:                                                             false,
		`git sparse-checkout set --cone --sparse-index none`:                                         false,
	} {
		dir := treetest.Project(t, treetest.Committed+step)
		got, _, ok := parseIndex(git.ReadFile(dir + "/.git/index"))
		if ok != parsed {
			t.Errorf("%s: parsed is %v", step, ok)
		}
		if want := parseStage(treetest.Sh(t, dir, "git ls-files --stage -z")); ok && !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", step, got, want)
		}
		store := checkpoint.Open(t.TempDir())
		m, _, err := New(store, dir, nil, "").Scan(nil)
		if err != nil {
			t.Fatal(err)
		}
		if v, _ := store.FindPath(checkpoint.ParseSum(m.Index), "d/c"); v.ID != checkpoint.SumOf([]byte("c\n")) {
			t.Errorf("%s: the stored index has %v for d/c", step, v)
		}
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(slices.Concat([]byte{0, 0, 0, 1}, make([]byte, 62), []byte("a\x00TREE\x00\x00\x00\x00")))
	f.Fuzz(func(t *testing.T, body []byte) {
		data := append([]byte("DIRC\x00\x00\x00\x03"), body...)
		checksum := sha1.Sum(data)
		if files, _, _ := parseIndex(string(data) + string(checksum[:])); len(files) > len(body)/62 {
			t.Fatalf("%d entries from %d bytes", len(files), len(body))
		}
	})
}

func TestOnlyTheBlobsOfTheBaseCommitAreBorrowed(t *testing.T) {
	const large = "seq 100000 >large; git add -A; git commit -qm large\n"
	const loseTree = "rm -f .git/objects/$(git rev-parse HEAD^{tree} | sed 's,..,&/,')"
	for step, borrowed := range map[string]bool{
		`:`:                             true,
		`echo x >a; git add a`:          true,
		`echo x >>large`:                false,
		`echo x >>large; git add large`: false,
		`git reset -q --soft HEAD^`:     false,
		`echo x >>large; git add large; git write-tree`: false,
		loseTree: false,
	} {
		dir := treetest.Project(t, treetest.Committed+large+step)
		store := checkpoint.Open(t.TempDir())
		if _, _, err := New(store, dir, nil, "").Scan(nil); err != nil {
			t.Fatal(err)
		}
		if stored := store.Has(checkpoint.SumOf([]byte(git.ReadFile(dir + "/large")))); stored == borrowed {
			t.Errorf("%s: stored is %v", step, stored)
		}
	}
}

func TestAnIndexNamesItsTreeUntilAChangeIsStaged(t *testing.T) {
	dir := treetest.Project(t, treetest.Committed)
	want := strings.TrimSpace(treetest.Sh(t, dir, "git rev-parse HEAD^{tree}"))
	if _, tree, _ := parseIndex(git.ReadFile(dir + "/.git/index")); tree.String() != want {
		t.Errorf("got %s, want %s", tree, want)
	}
	treetest.Sh(t, dir, "echo x >d/c; git add d/c")
	if _, tree, _ := parseIndex(git.ReadFile(dir + "/.git/index")); tree != "" {
		t.Errorf("got %s after a change", tree)
	}
}
