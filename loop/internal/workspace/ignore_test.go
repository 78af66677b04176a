package workspace

import (
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/seeded"
)

func TestWatchedPathsAreThoseOfGit(t *testing.T) {
	t.Parallel()
	s := newSite(t, initRepo)
	all := []string{"d/.gitignore", ".gitignore"}
	for _, dir := range []string{"", "d/", "d/d/", "d/e/d/", "e/"} {
		for _, name := range []string{"a", "ab", "b.c", "1", "a ", "#", "!", "é", "*", "-", "]", "{a,b}"} {
			s.write(dir+name, "")
			all = append(all, dir+name)
		}
	}
	s.sh("git add d/d/a e/1")
	pick := func(from ...string) *rapid.Generator[string] { return rapid.SampledFrom(from) }
	name := rapid.OneOf(pick("d", "e", "*", "**", "a"), pick("***", "a*", "*b*", "*.c", "?", "??", "**b", "[a-d]", "[!a]", "[^d]*", "[]]", "[a-]", "[d/]",
		"[[:digit:]]", "[[:alpha:]-]", "[[:punct:]]", "[[:bad:]]", "[[:a]", "[a", `[\]a]`, `a\ `, `\#`, "#", `\!`, `\*`, `a\`, "é", "{a,b}", "", "[d-a]"))
	line := rapid.Custom(func(t *rapid.T) string {
		return pick("", "", "!", "/", "!/").Draw(t, "start") + strings.Join(rapid.SliceOfN(name, 1, 3).Draw(t, "names"), "/") + pick("", "", "/", "  ", "\r").Draw(t, "end")
	})
	seeded.Check(t, func(t *rapid.T) {
		for _, file := range []string{".gitignore", "d/.gitignore", ".git/info/exclude"} {
			_ = os.Remove(s.dir + "/" + file)
			s.write(file, strings.Join(rapid.SliceOfN(line, 0, 5).Draw(t, file), "\n"))
		}
		want := strings.Split(must(git.Run(s.dir, nil, "ls-files", "-zco", "--exclude-standard")), "\x00")
		listing := must(s.tree.store.Manifest(s.checkpoint())).Listing()
		for _, path := range all {
			listed, watched := must(s.tree.store.FindPath(listing, path)).Mode != 0, must(s.tree.store.Watches(listing, path))
			if inGit := slices.Contains(want, path); listed != inGit || watched != inGit {
				t.Fatalf("%q: listed %v, watched %v, in git %v", path, listed, watched, inGit)
			}
		}
	})
}
