package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// holds checks a file's content, and how many entries its folder has.
func holds(t *testing.T, path, content string, entries int) {
	t.Helper()
	got, err := os.ReadFile(path)
	must(t, err)
	beside, err := os.ReadDir(filepath.Dir(path))
	must(t, err)
	if string(got) != content || len(beside) != entries {
		t.Errorf("it holds %q, and its folder %v", got, beside)
	}
}

func TestAFailedWriteKeepsTheOldContent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	must(t, WriteFile(path, []byte("old"), 0o600))
	full := errors.New("the disk is full")
	err := Write(path, 0o600, func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return full
	})
	if !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	holds(t, path, "old", 1)
}

func TestAWriteClearsWhatAKillLeft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	must(t, os.WriteFile(nextOf(path), []byte("half of something"), 0o400))
	must(t, WriteFile(path, []byte("new"), 0o600))
	holds(t, path, "new", 1)
}

func TestAWriteKeepsLinksAndPermissions(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link")
	must(t, os.WriteFile(target, nil, 0o700))
	must(t, os.Symlink("target", link))
	must(t, WriteFile(link, []byte("new"), 0o644))
	holds(t, target, "new", 2)
	if info, _ := os.Stat(target); info.Mode().Perm() != 0o700 {
		t.Errorf("its mode is %v", info.Mode())
	}
}

func TestCreateReplacesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	must(t, CreateFile(path, []byte("first"), 0o600))
	if err := CreateFile(path, []byte("second"), 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	holds(t, path, "first", 1)
}

func TestConcurrentWritesDoNotMix(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	var writers sync.WaitGroup
	for _, letter := range []string{"a", "b", "c", "d"} {
		writers.Go(func() {
			for range 10 {
				if err := WriteFile(path, []byte(strings.Repeat(letter, 10_000)), 0o600); err != nil {
					t.Error(err)
				}
				got, _ := os.ReadFile(path)
				if len(got) != 10_000 || strings.Trim(string(got), string(got[:1])) != "" {
					t.Errorf("read a mix of %d bytes", len(got))
				}
			}
		})
	}
	writers.Wait()
}

func TestScratchRemovesOnlyAbandonedFolders(t *testing.T) {
	parent := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(parent, ".stage-1", "read-only", "inner"), 0o700))
	must(t, os.Chmod(filepath.Join(parent, ".stage-1", "read-only"), 0o500))
	must(t, os.WriteFile(filepath.Join(parent, "other"), nil, 0o600))
	first, err := NewScratch(parent, ".stage-")
	must(t, err)
	second, err := NewScratch(parent, ".stage-")
	must(t, err)
	holds(t, filepath.Join(parent, "other"), "", 3)
	must(t, errors.Join(first.Close(), second.Close()))
	holds(t, filepath.Join(parent, "other"), "", 1)
}
