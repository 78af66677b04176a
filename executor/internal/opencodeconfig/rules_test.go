package opencodeconfig

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/scope"
	"github.com/vernier-loops/vernier/internal/seeded"
)

// allows decides as the program does: the last match wins.
func (o ordered) allows(text string) bool {
	for _, m := range slices.Backward(o) {
		if matches(m.pattern, text) {
			return m.value == "allow"
		}
	}
	return false
}

// The other adapters' forms of a scope are checked here too, as they share these generators.
func TestTranslationsAllowWhatTheScopeAllows(t *testing.T) {
	join := func(parts []string) string { return strings.Join(parts, "/") }
	segments := rapid.SampledFrom(
		[]string{"a", "b", ".git", "x.go", "*", "**", "*.go", "a*", "?", "[ab]", "{a,x.go}", `\[i\]`},
	)
	glob := rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{"", "", "./", "!"}).Draw(t, "start")
		middle := join(rapid.SliceOfN(segments, 1, 3).Draw(t, "segments"))
		return start + middle + rapid.SampledFrom([]string{"", "", "/"}).Draw(t, "end")
	})
	path := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab", ".git", "x.go", "[i]"}), 1, 5), join)
	seeded.Check(t, func(t *rapid.T) {
		globs := rapid.SliceOfN(glob, 1, 4).Draw(t, "globs")
		rules := adapter.Rules(globs)
		wildcards := edits("sub/", rules)
		for _, name := range rapid.SliceOfN(path, 10, 10).Draw(t, "paths") {
			rooted, relative := false, false
			for _, rule := range rules {
				if regexp.MustCompile("^" + rule.Regexp() + "$").MatchString("/" + name) {
					rooted = !rule.Exclude
				}
				if regexp.MustCompile("^" + rule.RelativeRegexp() + "$").MatchString(name) {
					relative = !rule.Exclude
				}
			}
			want, got := scope.New(globs).Allows(name), wildcards.allows("sub/"+name)
			if got != want || rooted != want || relative != want {
				t.Fatalf("%s: the scope says %t, wildcards %t, Regexp %t, RelativeRegexp %t",
					name, want, got, rooted, relative)
			}
		}
	})
}

func TestVeryDeepPathsErrOnTheTightSide(t *testing.T) {
	deep := strings.Repeat("d/", 20)
	rules := edits("", adapter.Rules([]string{"**/*.md", "**/test_*.py"}))
	for path, want := range map[string]bool{deep + "a.md": true, deep + "test_a/b.py": false, "d/test_a.py": true, "../a.md": false} {
		if rules.allows(path) != want {
			t.Errorf("%s is allowed: %t", path, !want)
		}
	}
}
