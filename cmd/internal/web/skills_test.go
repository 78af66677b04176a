package web

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASkillGivesOnlyItsOwnFiles(t *testing.T) {
	s := newSite(t)
	dir := filepath.Join(s.project.Dir, ".agents/skills/style")
	check(t, os.WriteFile(filepath.Join(s.project.Dir, ".env"), []byte("private"), 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "logo.png"), []byte("\x89PNG\x00"), 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "notes.md"), []byte("\ufeff# Notes\r\n\x00"), 0o644))
	for query, want := range map[string]string{
		"name=style":                     `"kind":"block"`,
		"name=review":                    `"text":"---\nname: review`,
		"name=style&file=logo.png":       `"binary":true,"text":""`,
		"name=style&file=notes.md":       `"kind":"heading"`,
		"name=style&file=../../../.env":  `"file":null`,
		"name=style&version=../../../..": "no run that is left has the files",
		"name=../style":                  "the inventory has no skill",
		"dir=" + url.QueryEscape(s.project.Dir) + "&file=.env": "no skill of the inventory",
	} {
		if _, got := s.ask("/api/skill/file?"+query, "", nil); !strings.Contains(got, want) {
			t.Errorf("%s gives %.300s", query, got)
		}
	}
	check(t, os.Symlink("../../../.env", filepath.Join(dir, "link")))
	if _, got := s.ask("/api/skill/file?name=style&file=link", "", nil); !strings.Contains(got, "contains a symlink") {
		t.Errorf("a link gives %s", got)
	}
}

func TestTheDiffOfASkillsFile(t *testing.T) {
	script := skillFile{Name: "a b.sh", Text: "one\n"}
	const header = "diff --git a/a b.sh b/a b.sh\n"
	for want, sides := range map[string][2]*skillFile{
		"":                               {&script, &script},
		header + "new mode 100755\n":     {&script, {Name: script.Name, Text: script.Text, executable: true}},
		header + "Binary files differ\n": {&script, {Name: script.Name, Text: "\x00"}},
		header + "new file mode 100644\n--- /dev/null\n+++ b/a b.sh\n@@ -0,0 +1 @@\n+one\n":     {nil, &script},
		header + "deleted file mode 100644\n--- a/a b.sh\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n": {&script, nil},
	} {
		if got := diffSkillFile(sides[0], sides[1]); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestASearchsPatchGetsTheHeadersOfGit(t *testing.T) {
	const changed, gone = "--- a/a b\t\n+++ b/a b\t\n@@ -1 +1 @@\n-x\n+y\n", "--- a/c\n+++ /dev/null\n@@ -1 +0,0 @@\n-z\n"
	want := "diff --git a/a b b/a b\n" + changed + "diff --git a/c b/c\ndeleted file mode 100644\n" + gone
	if got := inGitForm(changed + gone); got != want {
		t.Errorf("got\n%s", got)
	}
}
