package artifact

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
)

// change does what a step might: files, links and folders take each other's places. What fails changes nothing.
func change(t *rapid.T, dir string) {
	for range rapid.IntRange(0, 5).Draw(t, "changes") {
		name := rapid.SampledFrom([]string{"a", "b", "a/x", "a/y/z", ".gitignore"}).Draw(t, "name")
		path := filepath.Join(dir, name)
		text := rapid.SampledFrom([]string{"", "*", "two"}).Draw(t, "text")
		_ = os.RemoveAll(path)
		_ = os.MkdirAll(filepath.Dir(path), 0o777)
		switch rapid.SampledFrom([]string{"file", "executable", "link", "folder", "none"}).Draw(t, "kind") {
		case "file":
			_ = os.WriteFile(path, []byte(text), 0o644)
		case "executable":
			_ = os.WriteFile(path, []byte(text), 0o755)
		case "link":
			_ = os.Symlink("nowhere"+text, path)
		case "folder":
			_ = os.MkdirAll(filepath.Join(path, "empty"), 0o777)
		}
	}
}

func TestRestoreBringsBackAnyEarlierStateAndSavesTheLater(t *testing.T) {
	scratch := t.TempDir()
	seeded.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(scratch, "")
		if err != nil {
			t.Fatal(err)
		}
		run := runfolder.Folder(dir)
		store := checkpoint.Open(run.Checkpoints())
		f := Open(run, store)
		scan := func(f *Folder) Set {
			found, err := f.Scan()
			if err != nil {
				t.Fatal(err)
			}
			return found
		}
		scan(f)
		change(t, run.Artifacts())
		before := scan(f)
		change(t, run.Artifacts())
		after := scan(f)
		for range 2 {
			if err := f.Restore(after.ChangesTo(before), run.Saved()); err != nil {
				t.Fatal(err)
			}
		}
		if now := scan(f); !maps.Equal(now, before) {
			t.Fatalf("restored %v, want %v", now, before)
		}
		// What was saved is read as the artifacts of another run.
		other := runfolder.Folder(filepath.Join(dir, "other"))
		_ = os.Mkdir(other.Path(), 0o700)
		_ = os.Rename(filepath.Join(run.Saved(), runfolder.SavedArtifactsName), other.Artifacts())
		saved := scan(Open(other, store))
		for name, a := range after {
			if before[name] != a && saved[name] != a {
				t.Fatalf("%v was not saved; these were: %v", a, saved)
			}
		}
	})
}

func TestRestoreWritesNothingOutsideTheFolder(t *testing.T) {
	run := runfolder.Folder(t.TempDir())
	store := checkpoint.Open(run.Checkpoints())
	up, err := store.Put([]byte(".."))
	if err != nil {
		t.Fatal(err)
	}
	link := journal.Artifact{Name: "a", Kind: "link", Sum: up.String()}
	for _, name := range []string{"../outside", "a/outside"} {
		err := Open(run, store).Restore([]journal.Artifact{link, {Name: name, Kind: "file", Sum: link.Sum}}, run.Saved())
		if _, absent := os.Stat(run.Path("outside")); absent == nil || err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
