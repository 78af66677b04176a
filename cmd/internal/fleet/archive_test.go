package fleet

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func contents(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		info, _ := e.Info()
		text, err := os.ReadFile(filepath.Join(dir, name))
		all[name] = fmt.Sprint(info.Mode(), " ", string(text))
		return err
	}))
	return all
}

func TestLayersRebuildAFolderAfterAnyEdits(t *testing.T) {
	names := []string{"a", "a/b", "a/b/c", "é d", "log"}
	for seed := range uint64(30) {
		random, from, to := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), t.TempDir()
		var stored map[string]storedFile
		for turn := range 30 {
			// An edit that the folder's shape does not allow changes nothing.
			path := filepath.Join(from, names[random.IntN(len(names))])
			text := strings.Repeat(fmt.Sprint(turn%10), random.IntN(4))
			_ = os.MkdirAll(filepath.Dir(path), 0o700)
			switch random.IntN(5) {
			case 0:
				_ = os.RemoveAll(path)
			case 1:
				_ = os.Chmod(path, 0o755)
			case 2:
				_ = os.WriteFile(path, []byte(text), 0o600)
			default:
				before, _ := os.ReadFile(path)
				_ = os.WriteFile(path, append(before, text...), 0o600)
			}
			_ = os.Chtimes(path, time.Time{}, time.Unix(int64(turn), 0))
			files, err := list(nil, partRun, from, everything)
			check(t, err)
			var layer bytes.Buffer
			stored, err = archive(&layer, files, stored)
			check(t, err)
			check(t, extract(&layer, map[string]string{partRun: to}, everything))
			if want, got := contents(t, from), contents(t, to); !maps.Equal(got, want) {
				t.Fatalf("seed %d, turn %d: got %v, want %v", seed, turn, got, want)
			}
		}
	}
}

// archiveOf returns an archive of empty entries.
func archiveOf(t *testing.T, headers []tar.Header) *bytes.Buffer {
	var archive bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&archive, gzip.NoCompression)
	out := tar.NewWriter(zip)
	for _, h := range headers {
		check(t, out.WriteHeader(&h))
	}
	check(t, out.Close())
	check(t, zip.Close())
	return &archive
}

func TestNoLayerWritesOutsideItsFolder(t *testing.T) {
	outside := t.TempDir()
	file := func(name string) tar.Header { return tar.Header{Name: name, Typeflag: tar.TypeReg} }
	link := func(name, to string) tar.Header {
		return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: to}
	}
	for what, headers := range map[string][]tar.Header{
		"a name that leads up":  {file("run/../x")},
		"an absolute name":      {file("run/" + outside + "/x")},
		"an unknown part":       {file("other/x")},
		"evidence as a link":    {link("run/0001-a-prompt.md", outside)},
		"a file through a link": {link("run/saved/l", outside), file("run/saved/l/x")},
		"a link through a link": {link("run/saved/l", ".."), link("run/saved/l/0001-a-prompt.md", outside)},
		"a hard link":           {{Name: "run/x", Typeflag: tar.TypeLink, Linkname: outside}},
	} {
		folders := map[string]string{partRun: filepath.Join(t.TempDir(), "run")}
		if err := extract(archiveOf(t, headers), folders, everything); err == nil || len(contents(t, outside)) > 0 {
			t.Errorf("%s was taken", what)
		}
	}
}

// FuzzArchive makes an entry of each three bytes: its kind, its name, and what it links to.
func FuzzArchive(f *testing.F) {
	const original = originCheckpoints + "/objects"
	names := []string{
		original, "run/checkpoints/shared-1", "run/checkpoints", "run/saved/l", "run/saved/l/checkpoints",
		"run/saved", "run/saved/l/shared-1", "run/saved/l/l", "run/saved/a.patch", "run/saved/a.patch/l",
		"run/saved/l/a.patch", "run/journal.jsonl", "run/saved/l/journal.jsonl", "git/hooks/l", "git/hooks/l/config",
		"git/config", "plan/origin", originCheckpoints, "run/../outside/shared-1", "run/.", "run",
	}
	kinds := []tar.Header{
		{Typeflag: tar.TypeReg}, {Typeflag: tar.TypeDir}, {Typeflag: tar.TypeSymlink}, {Typeflag: tar.TypeLink},
		{Typeflag: tar.TypeReg, PAXRecords: map[string]string{paxRemoved: "1"}},
		{Typeflag: tar.TypeReg, PAXRecords: map[string]string{paxOffset: "0"}}, {Typeflag: tar.TypeFifo},
	}
	targets := []string{original, "..", "../outside", "../../outside", "../../outside/shared-1", ".", "l"}
	f.Add([]byte{0, 0, 0, 1, 2, 0, 3, 1, 0, 5, 1, 0})
	f.Add([]byte{0, 0, 0, 2, 3, 1, 2, 4, 2, 3, 1, 0})
	f.Add([]byte{2, 13, 3, 4, 14, 0, 0, 14, 0})
	f.Fuzz(func(t *testing.T, entries []byte) {
		var headers []tar.Header
		for e := range slices.Chunk(entries[:min(len(entries)/3, 20)*3], 3) {
			h := kinds[int(e[0])%len(kinds)]
			h.Name, h.Linkname, h.Mode = names[int(e[1])%len(names)], targets[int(e[2])%len(targets)], 0o600
			headers = append(headers, h)
		}
		dir := t.TempDir()
		outside, folders := filepath.Join(dir, "outside"), map[string]string{}
		for _, part := range []string{partPlan, partRun, partGit} {
			folders[part] = filepath.Join(dir, part)
		}
		check(t, os.Mkdir(outside, 0o700))
		check(t, os.WriteFile(filepath.Join(outside, "shared-1"), []byte("mine"), 0o600))
		before := contents(t, outside)

		_ = extract(archiveOf(t, headers), folders, everything) // The rules hold for one that is refused too.
		if after := contents(t, outside); !maps.Equal(after, before) {
			t.Errorf("a folder beside the run has become %v", after)
		}
		check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
			if err == nil && !e.IsDir() && !e.Type().IsRegular() && (e.Type() != fs.ModeSymlink || !mayLink(name)) {
				t.Errorf("%s is of type %s", name, e.Type())
			}
			return err
		}))
	})
}
