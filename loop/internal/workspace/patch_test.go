package workspace

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/seeded"
)

func TestPatchIsGitsAndApplies(t *testing.T) {
	t.Parallel()
	s := newSite(t, committed+large+`printf 'a\0b' >bin; : >gone; ln -s a link; ln -s a unlink; echo 1 >'s p'; printf 'x\r\ny' >crlf; git add -A; git commit -qm more`)
	id := s.checkpoint()
	c := s.copy(id, "copy")
	s.sh(`sed 's/^5000$/x/; /^5006$/d; s/^9000$/y/' large >t; mv t large; rm -r gone link unlink a d; mkdir a; echo 1 >a/x; echo 2 >d
		ln -s b link; echo 3 >unlink; chmod +x b; : >empty; echo 2 >>'s p'; printf 'x\r\nz' >crlf; echo 4 >'é "q"'`)
	_, _, spans := s.observe(id)
	withoutContext := strings.NewReplacer("@@ 4996", "@@", "@@ 8996", "@@")
	equal(t, strings.TrimSpace(s.patch(spans)), withoutContext.Replace(s.sh("git add -A; git diff --cached --full-index --no-renames")))

	s.sh(`seq 5000 | gzip >bin; printf '\0' >newbin`)
	_, _, spans = s.observe(id)
	s.write("../patch", s.patch(spans))
	original := c.contents()
	c.sh("git apply ../patch; echo old >old.log")
	equal(t, c.contents(), s.contents())
	c.sh("rm old.log; git apply -R --exclude=unlink ../patch; ln -sf a unlink")
	equal(t, c.contents(), original)
}

func TestPatchFromASubfolderNamesWhatItLeavesOut(t *testing.T) {
	s := newSite(t, committed).at("d").reopen()
	id := s.checkpoint()
	s.sh("echo x >c; echo x >../a; chmod 600 ../b; git config a.token secret; mkfifo p")
	_, _, spans := s.observe(id)
	patch := s.patch(spans)
	notes, _, _ := strings.Cut(patch, "diff ")
	equal(t, notes, "# created, not in this patch: d/p\n# mode 644 to 600, not in this patch: b\n# modified, not in this patch: .git/config\n")
	s.write("../../patch", patch)
	equal(t, s.sh("cd ..; git apply -R ../patch; cat a d/c"), "a\nc")
}

func texts(maxLines int) *rapid.Generator[string] {
	line := rapid.SampledFrom([]string{"a\n", "b\n", "\n", "}\n", "c\r\n", "-- d\n", "e", "f", "\\ g\n"})
	return rapid.Map(rapid.SliceOfN(line, 0, maxLines), func(lines []string) string { return strings.Join(lines, "") })
}

func TestAnyTextPatchApplies(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	seeded.Check(t, func(t *rapid.T) {
		shared := texts(30).Draw(t, "shared")
		s.write("f", texts(20).Draw(t, "old head")+shared+texts(20).Draw(t, "old tail"))
		original, id := s.contents(), s.checkpoint()
		s.write("f", texts(20).Draw(t, "new head")+shared+texts(20).Draw(t, "new tail"))
		_, _, spans := s.observe(id)
		if _, err := git.Run(s.dir, strings.NewReader(s.patch(spans)), "apply", "-R"); err != nil && len(spans) > 0 || s.contents() != original {
			t.Fatalf("%v\n%s", err, s.patch(spans))
		}
	})
}
