package workspace

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/seeded"
	"github.com/vernier-loops/vernier/loop/internal/patch"
)

func TestMerge(t *testing.T) {
	const edit = `edit() { sed "$1" n >../t; cat ../t >n; }; `
	for _, c := range []struct{ name, ours, theirs, want, probe, result string }{
		{"by file", `echo 1 >a`, `echo 2 >b; rm -r d; ln -s a l; git commit -qam x`, "[b d/c l] []", `cat l b; ls -d d 2>/dev/null || :`, "1\n2"},
		{"by line and mode", `edit s/2/x/; chmod +x n`, `edit s/4/y/`, "[n] []", `test -x n; cat n`, "1\nx\n3\ny\n5"},
		{"alike", `edit s/2/x/; rm a`, `edit 's/2/x/; s/5/y/'; rm a`, "[a n] []", `cat n`, "1\nx\n3\n4\ny"},
		{"repeated lines", `edit '1d'`, `echo 5 >>n`, "[n] []", `cat n`, "2\n3\n4\n5\n5"},
		{"swaps", `:`, `rm -r a d; mkdir a; echo 1 >a/x; echo 2 >d`, "[a a/x d d/c] []", `cat a/x d`, "1\n2"},
		{"newly ignored", `:`, `git rm -q --cached a; echo a >.git/info/exclude`, "[] []", `cat a`, "a"},
		{"no repository left", `:`, `rm -rf .git; echo 1 >a`, "[a] []", `git config core.bare`, "false"},
		{"hook", `:`, `echo 1 >.git/hooks/h`, "[.git/hooks/h] []", `cat .git/hooks/h`, "1"},
		{"same line", `edit s/2/x/`, `edit s/2/y/; echo 1 >a`, "[] [n]", "", ""},
		{"deleted and modified", `rm a; echo 1 >b`, `echo 1 >a; rm b`, "[] [a b]", "", ""},
		{"both created", `echo 1 >x`, `echo 2 >x`, "[] [x]", "", ""},
		{"ignored file in the way", `:`, `: >.gitignore; echo 2 >old.log`, "[] [old.log]", "", ""},
		{"folder in the way", `: >d/x.log`, `rm -r d; : >d`, "[] [d]", "", ""},
		{"link in the way", `ln -s .. x`, `mkdir x; : >x/y`, "[] [x/y]", "", ""},
		{"binary", `printf '\0' >>n`, `edit s/1/x/`, "[] [n]", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, committed+"seq 5 >n")
			base := s.checkpoint()
			branch := s.copy(base, "copy")
			branch.sh(edit + c.theirs)
			s.sh(edit + c.ours)
			original, tip := s.contents(), branch.checkpoint()
			for range 2 {
				changed, conflicts, err := s.reopen().tree.Merge(Branch{Base: base, Tip: tip})
				check(t, err)
				equal(t, fmt.Sprint(changed, conflicts), c.want)
				if c.probe == "" {
					equal(t, s.contents(), original)
				} else {
					equal(t, s.sh(c.probe), c.result)
				}
			}
		})
	}
}

func TestMergeLinesKeepsEditsThatAreApart(t *testing.T) {
	split := func(parts ...string) []string {
		return slices.Collect(strings.Lines(strings.Join(parts, "\nmiddle\n")))
	}
	seeded.Check(t, func(t *rapid.T) {
		// The halves share no line, so that there is only one way to align them.
		half := func(name, mark string) string {
			return strings.ReplaceAll(texts(300).Draw(t, name), "\n", mark+"\n") + mark
		}
		head, tail, ours, theirs := half("head", "<"), half("tail", ">"), half("ours", "<"), half("theirs", ">")
		merged, ok := patch.MergeLines(split(head, tail), split(ours, tail), split(head, theirs))
		if want := strings.Join(split(ours, theirs), ""); !ok || merged != want {
			t.Fatalf("got %q, %v; want %q", merged, ok, want)
		}
	})
}
