package artifactname

import (
	"path/filepath"
	"testing"
)

func FuzzClean(f *testing.F) {
	for _, name := range []string{"plan.md", "./a//b", "a/../b", "/a", "a/.", ".git/x", ".a.swp", "\xff", "a\n", "~/a"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		clean, err := Clean(name)
		if err != nil {
			return
		}
		if again, err := Clean(clean); again != clean || !filepath.IsLocal(clean) || clean == "." || !Watched(clean) {
			t.Errorf("%q gives %q, and that gives %q, %v", name, clean, again, err)
		}
	})
}

func TestOverlap(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a", "a"}: true, {"a", "A"}: true, {"a", "a/b"}: true, {"a/b", "a"}: true,
		{"a", "ab"}: false, {"a/b", "a/c"}: false,
	} {
		if _, _, got := Overlap(pair[:1], pair[1:]); got != want {
			t.Errorf("Overlap(%q) = %t", pair, got)
		}
	}
}
