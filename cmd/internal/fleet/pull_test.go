package fleet

import (
	"archive/tar"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

const storedRun = "job-20261226070222-5ba436"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openFixture returns a pool with a copy of a fixture's store and no server, and a clone of its repository.
func openFixture(t *testing.T, format string) (*Pool, *loop.Project) {
	fixture := filepath.Join("../../../testdata", format, "pool")
	dir, project := t.TempDir(), &loop.Project{Dir: filepath.Join(t.TempDir(), "app")}
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join(fixture, "store"))))
	_, err := git.Output(t.Context(), fixture, "clone", "--quiet", "--branch=main", "app.bundle", project.Dir)
	check(t, err)
	s, err := openStore(t.Context(), dir, false)
	check(t, err)
	return &Pool{store: s, queue: "vernier"}, project
}

// storedPool has the store of a run that lost its first worker.
func storedPool(t *testing.T) (*Pool, *Run, *loop.Project) {
	p, project := openFixture(t, "format-1")
	r, err := p.describeStored(t.Context(), storedRun)
	check(t, err)
	return p, r, project
}

func TestARunStoredInFormat1ComesHomeWhole(t *testing.T) {
	p, r, project := storedPool(t)
	pulled, err := p.Pull(t.Context(), r, project, project.Dir)
	check(t, err)
	if r.Status != journal.Done || string(pulled.Output) != `{"style":"tabs"}` || pulled.Remembered != 1 {
		t.Errorf("got %s with %s and %d rules", r.Status, pulled.Output, pulled.Remembered)
	}
	if v, err := project.Verify(storedRun); err != nil || !v.OK || v.Skills != 1 {
		t.Errorf("verify: %+v, %v", v, err)
	}
	if text, err := git.Output(t.Context(), project.Dir, "show", pulled.Branch+":style.txt"); text != "tabs" {
		t.Errorf("the branch has %q, %v", text, err)
	}
}

func TestAPullRefusesDamageAndKeepsWhatIsHere(t *testing.T) {
	p, r, project := storedPool(t)
	pulled, err := p.Pull(t.Context(), r, project, "")
	check(t, err)
	blobs, _ := filepath.Glob(filepath.Join(p.store.dir, "blobs", "*", "*"))
	for _, path := range blobs {
		whole, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, append([]byte(" "), whole...), 0o600))
		if _, err := p.Pull(t.Context(), r, project,
			""); err == nil ||
			!strings.Contains(err.Error(), "does not match its digest") {
			t.Errorf("%s: %v", path, err)
		}
		check(t, os.WriteFile(path, whole, 0o600))
	}
	if v, err := project.Verify(storedRun); err != nil || !v.OK || len(blobs) == 0 {
		t.Errorf("after %d refused pulls: %+v, %v", len(blobs), v, err)
	}
	check(t, os.WriteFile(pulled.Journal, []byte("another run\n"), 0o600))
	if _, err := p.Pull(t.Context(), r, project,
		""); err == nil ||
		!strings.Contains(err.Error(), "not an earlier copy") {
		t.Errorf("over another run: %v", err)
	}
}

func TestAPullGivesACloneNoDamagedLFSObject(t *testing.T) {
	p, r, project := storedPool(t)
	last, err := p.store.layer(t.Context(), r.Digest)
	check(t, err)
	name := "extra/lfs/objects/00/00/" + strings.Repeat("0", 64)
	last.Parent, last.Inline = r.Digest, archiveOf(t, []tar.Header{{Name: name, Mode: 0o600}}).Bytes()
	r.Digest, err = p.store.putLayer(t.Context(), *last)
	check(t, err)
	_, err = p.Pull(t.Context(), r, project, project.Dir)
	given, _ := lfsObjects(filepath.Join(project.Dir, ".git", lfsFolder))
	if !strings.Contains(fmt.Sprint(err), "does not match its id") || len(given) > 0 {
		t.Errorf("the clone has %v, after: %v", given, err)
	}
}
