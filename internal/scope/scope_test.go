package scope

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
)

func TestAllows(t *testing.T) {
	for _, c := range []struct{ globs, yes, no string }{
		{"", "", "a"},
		{"**", "a a/b .env .github/x .gitignore sub/.git/x", ".git/config .git/hooks/pre-commit ../x /x"},
		{".", "a a/b", ".git/config"},
		{"./src", "src src/a/b", "src2 x/src"},
		{"src/", "src/a/b", "src2"},
		{"pkg/*/", "pkg/a/b pkg/a/b/c", "pkg/a"},
		{"src/*.go", "src/a.go", "src/a/b.go src/a.go/b"},
		{"** !docs docs/api.md", "a docs/api.md", "docs/a"},
		{"{src,docs} *.{md,txt}", "src/a docs/b/c a.md", "a.go"},
		{"**/config .*/**", "a/config", ".git/config"},
		{".git/config", ".git/config", ".git/hooks/x"},
		{".git/hooks/** !**/*.sample", ".git/hooks/x", ".git/config .git/hooks/x.sample"},
	} {
		s := New(strings.Fields(c.globs))
		for _, name := range strings.Fields(c.yes + " " + c.no) {
			if want := slices.Contains(strings.Fields(c.yes), name); s.Allows(name) != want {
				t.Errorf("%q allows %q: want %v", c.globs, name, want)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	for glob, want := range map[string]string{
		"src/**": "", `a\[1\]`: "", "!a..b": "", "": "empty", "!": "empty", "/etc/x": "absolute", "!/x": "absolute",
		"~/x": "absolute", "a/../b": "`..`", "{a,..}/b": "`..`", "a[": "unmatched", "{a": "unmatched",
		`src\main.go`: "src/main.go", `src\**`: "backslash", strings.Repeat("{a,b}", 40): "alternatives",
	} {
		if err := Check(glob); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("Check(%q) = %v, want %q", glob, err, want)
		}
	}
}

func TestFolders(t *testing.T) {
	for globs, want := range map[string]string{
		"": "", "src/** *.md": ".", "src/a/*.go src src-x/ !lib": "src src-x", `{a,b}/c/* d\[1\].md`: "a/c b/c d[1].md",
	} {
		if got := strings.Join(New(strings.Fields(globs)).Folders(), " "); got != want {
			t.Errorf("%q: got %q, want %q", globs, got, want)
		}
	}
}

func TestOverlap(t *testing.T) {
	for _, c := range [][3]string{
		{"src/*.go", "src/*.md", ""},
		{"** !docs/**", "docs/**", ""},
		{"** !docs/** docs/a.md", "docs/*.md", "docs/a.md docs/*.md"},
		{"**", ".git/config", ""},
		{"src", "src2", ""},
		{"lib src", "**/*_test.go !lib", "src **/*_test.go"},
		{"[a-m]*", "[n-z]*", ""},
		{"[a-n]*", "[!a-m]*", "[a-n]* [!a-m]*"},
		{"**/*.go !**/*_test.go", "**/*_test.go", ""},
		{"", "**", ""},
	} {
		a, b, overlap := Overlap(strings.Fields(c[0]), strings.Fields(c[1]))
		if got := strings.TrimSpace(a + " " + b); got != c[2] || overlap != (got != "") {
			t.Errorf("%q and %q: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestOverlapMissesNoPath(t *testing.T) {
	joined := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 3),
			func(p []string) string { return strings.Join(p, "/") })
	}
	globs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom(
			[]string{"", "", "!"},
		).Draw(
			t, "sign",
		) + joined(
			"a",
			"b",
			"*",
			"**",
			"a*",
			"*b",
			"?",
			"[!a]",
			"{a,ab}",
			".*",
		).Draw(t,
			"glob")
	}), 1, 3)
	seeded.Check(t, func(t *rapid.T) {
		a, b := globs.Draw(t, "a"), globs.Draw(t, "b")
		_, _, overlap := Overlap(a, b)
		for _, name := range rapid.SliceOfN(joined("a", "b", "ab", "c", ".a"), 40, 40).Draw(t, "paths") {
			if !overlap && New(a).Allows(name) && New(b).Allows(name) {
				t.Fatalf("both allow %q", name)
			}
		}
	})
}

func FuzzLiteral(f *testing.F) {
	for _, seed := range []string{"!a", "app/[id]/{x,y}.ts", `a\b`, "**", "é?"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if Check(text) == nil && len(text) < 20 {
			Overlap([]string{text}, []string{"**"})
		}
		name := "x" + strings.ReplaceAll(text, "/", "")
		glob := Literal(name)
		if s := New([]string{glob}); Check(glob) != nil || !s.Allows(name) || s.Allows(name+"x") {
			t.Fatalf("%q is not the literal of %q", glob, name)
		}
	})
}
