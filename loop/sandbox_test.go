package loop

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vernier-loops/vernier/internal/disk"
)

func TestNoLinkLeadsASandboxGrantOutOfTheWorkdir(t *testing.T) {
	top := disk.RealPath(t.TempDir())
	workdir, outside := filepath.Join(top, "project"), filepath.Join(top, "outside")
	for _, dir := range []string{filepath.Join(workdir, "src"), filepath.Join(outside, "deep")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for name, target := range map[string]string{"absolute": outside, "relative": "../outside", "up": "..", "alias": "src"} {
		if err := os.Symlink(target, filepath.Join(workdir, name)); err != nil {
			t.Fatal(err)
		}
	}
	d := &driver{Run: &Run{project: &Project{}, trees: &trees{root: workdir}}}
	defer func() { _ = os.RemoveAll(d.temp) }()
	box, err := d.sandbox(workdir, []string{
		"absolute/**", "relative/deep/**", "relative/file.txt", "absolute/new/**", "up/**", "alias/**",
	}, true)
	if err != nil {
		t.Fatal(err)
	}
	for _, granted := range box.Write {
		if real := disk.RealPath(granted); disk.Within(real, outside) || disk.Within(outside, real) {
			t.Errorf("%s is granted", granted)
		}
	}
	if !slices.Contains(box.Write, filepath.Join(workdir, "src")) {
		t.Errorf("a link that stays inside grants nothing: %v", box.Write)
	}
	if _, err := os.Stat(filepath.Join(outside, "new")); err == nil {
		t.Error("a folder was made outside the workdir")
	}
}
