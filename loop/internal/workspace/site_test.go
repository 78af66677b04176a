package workspace

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/treetest"
)

// A site is a folder, and a store beside it.
type site struct {
	t          testing.TB
	dir, store string
	options    Options
	tree       *Tree
}

func TestMain(m *testing.M) { treetest.Main(m) }

const (
	files, initRepo, committed = treetest.Files, treetest.Init, treetest.Committed
	// large adds a file that a checkpoint borrows from git.
	large = `seq 100000 >large; git add large; git commit -qm large; `
)

func newSite(t testing.TB, script string) *site {
	dir := treetest.Project(t, script)
	s := &site{t: t, dir: dir, store: filepath.Join(dir, "..", "run", "checkpoints")}
	return s.reopen()
}

// at returns the site of another folder, on the same store but as in another process.
func (s *site) at(dir string) *site {
	other := *s
	other.dir, other.tree = git.Resolve(s.dir, dir), nil
	return &other
}

func (s *site) reopen() *site {
	s.tree = must(Open(checkpoint.Open(s.store), s.dir, s.options))
	return s
}

func (s *site) copy(id, name string) *site {
	tree, err := s.tree.Materialize(id, git.Resolve(s.dir, "../"+name))
	check(s.t, err)
	c := s.at(tree.Dir())
	c.tree = tree
	return c
}

func (s *site) sh(script string) string {
	s.t.Helper()
	return treetest.Sh(s.t, s.dir, script)
}

func (s *site) write(name, text string) {
	path := filepath.Join(s.dir, name)
	check(s.t, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)))
}

func (s *site) checkpoint() string {
	s.t.Helper()
	id, err := s.tree.Checkpoint()
	check(s.t, err)
	return id
}

func (s *site) observe(before string) (after, changes string, spans []checkpoint.Span) {
	s.t.Helper()
	after, found, err := s.tree.Observe(before)
	check(s.t, err)
	var all []string
	for _, c := range found {
		all, spans = append(all, c.Kind+" "+c.Path), append(spans, checkpoint.Span{Path: c.Path, From: before, To: after})
	}
	return after, strings.Join(all, ", "), spans
}

func (s *site) patch(spans []checkpoint.Span) string {
	s.t.Helper()
	var b strings.Builder
	check(s.t, s.tree.Patch(&b, spans))
	return b.String()
}

// contents describes every file of the folder, without the code under test.
func (s *site) contents() string {
	var b strings.Builder
	check(s.t, filepath.WalkDir(s.dir, func(path string, e fs.DirEntry, err error) error {
		if name := path[len(s.dir):]; name == "/.git" && e.IsDir() {
			return fs.SkipDir
		} else if err != nil || e.IsDir() || name == "/.git" {
			return err
		}
		text, _ := os.Readlink(path)
		if e.Type().IsRegular() {
			text = string(must(os.ReadFile(path)))
		}
		fmt.Fprintf(&b, "%q %v %.20q %s\n", path[len(s.dir):], must(e.Info()).Mode()&^0o022, text, checkpoint.SumOf([]byte(text)))
		return nil
	}))
	return b.String()
}

func (s *site) stored() int64 { return must(os.Stat(filepath.Join(s.store, "objects"))).Size() }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got:\n%v\nwant:\n%v", got, want)
	}
}

func fails(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}
