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
			path, text := filepath.Join(
				from, names[random.IntN(len(names))],
			), strings.Repeat(
				fmt.Sprint(turn%10),
				random.IntN(4),
			)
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

func TestNoLayerWritesOutsideItsFolder(t *testing.T) {
	outside := t.TempDir()
	for what, headers := range map[string][]tar.Header{
		"a name that leads up":  {{Name: "run/../x", Typeflag: tar.TypeReg}},
		"an absolute name":      {{Name: "run/" + outside + "/x", Typeflag: tar.TypeReg}},
		"an unknown part":       {{Name: "other/x", Typeflag: tar.TypeReg}},
		"evidence as a link":    {{Name: "run/0001-a-prompt.md", Typeflag: tar.TypeSymlink, Linkname: outside}},
		"a file through a link": {{Name: "run/saved/l", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "run/saved/l/x", Typeflag: tar.TypeReg}},
		"a hard link":           {{Name: "run/x", Typeflag: tar.TypeLink, Linkname: outside}},
	} {
		var layer bytes.Buffer
		zip := gzip.NewWriter(&layer)
		out := tar.NewWriter(zip)
		for _, h := range headers {
			check(t, out.WriteHeader(&h))
		}
		check(t, out.Close())
		check(t, zip.Close())
		if err := extract(&layer, map[string]string{partRun: filepath.Join(t.TempDir(), "run")},
			everything); err == nil ||
			len(contents(t, outside)) > 0 {
			t.Errorf("%s was taken", what)
		}
	}
}
