package edit

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	head  = "---\nname: style\ndescription: Use when writing.\n---\n"
	today = head + "Keep it short.\n"
	// gone and link stand for a file's content.
	gone, link = "<gone>", "<link>"
)

type files map[string]string

func (f files) write(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "style")
	for name, text := range f {
		if err := (Change{After: []byte(text)}).write(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func (f files) read(name string) ([]byte, fs.FileMode, error) {
	switch f[name] {
	case gone:
		return nil, 0, fs.ErrNotExist
	case link:
		return []byte("elsewhere"), fs.ModeSymlink, nil
	}
	return []byte(f[name]), 0o644, nil
}

func TestWhatAnAuthorMayChange(t *testing.T) {
	plain, trigger := Rules{}, Rules{OnlyDescription: true}
	windows := "\ufeff" + strings.ReplaceAll(today, "\n", "\r\n")
	tools := "- {name: count, description: Count., run: [./count.sh]}\n"
	for _, c := range []struct {
		rules           Rules
		before, changed files
		refused         string
	}{
		{plain, nil, files{skillFile: today + "Use tabs.\n"}, ""},
		{plain, nil, files{skillFile: today + "See [more](more.md).\n", "more.md": "More.\n"}, ""},
		{plain, files{skillFile: windows}, files{skillFile: windows + "Use tabs.\r\n"}, ""},
		{plain, files{skillFile: today + "See [it](gone.md).\n"}, files{skillFile: today + "Tabs. See [it](gone.md).\n"}, ""},
		{plain, files{skillFile: today + "!`date`\n"}, files{skillFile: today + "Now: !`date`\n"}, ""},
		{trigger, nil, files{skillFile: strings.Replace(today, " Use when writing.", " >\n  Sets the style.\n\n  Use when coding.", 1)}, ""},
		{trigger, nil, files{skillFile: today + "Use tabs.\n"}, "changes the body"},
		{trigger, nil, files{"more.md": "More.\n"}, "only the description"},
		{Rules{OneFile: true}, nil, files{"more.md": "More.\n"}, "single file"},
		{plain, nil, files{skillFile: today, "empty.md": ""}, "changes nothing"},
		{plain, nil, files{skillFile: gone}, "deletes SKILL.md"},
		{plain, nil, files{skillFile: link}, "a link"},
		{plain, nil, files{skillFile: today + strings.Repeat("More.\n", 61)}, "61 lines"},
		{plain, nil, files{skillFile: today + strings.Repeat("More. ", 2000)}, "bytes"},
		{plain, nil, files{skillFile: strings.Replace(today, "name:", "allowed-tools: Bash\nname:", 1)}, "frontmatter"},
		{plain, nil, files{skillFile: strings.Replace(today, "writing.\n", "writing.\nhooks: {}\n", 1)}, "frontmatter"},
		{plain, nil, files{skillFile: strings.Replace(today, "writing.", "writing.\rhooks: {}", 1)}, "rest of the frontmatter"},
		{plain, nil, files{"more/SKILL.md": today}, "another skill"},
		{plain, nil, files{skillFile: today + "!`date`\n"}, "adds a command"},
		{plain, nil, files{skillFile: today + "```!\ndate\n```\n"}, "adds a command"},
		{plain, nil, files{"Tools.yaml": tools}, "granted tool"},
		{plain, files{toolsFile: tools, "count.sh": "wc\n"}, files{"count.sh": "date\n"}, "granted tool"},
		{plain, nil, files{"evals/evals.json": "{}"}, "evals are not"},
		{plain, nil, files{".claude-plugin/plugin.json": "{}"}, "hidden file"},
		{plain, nil, files{"picture.png": "\x00\x01"}, "not UTF-8"},
		{plain, files{"more": "More.\n"}, files{"more": gone, "more/a.md": "More.\n"}, "a file and a folder"},
		{plain, nil, files{skillFile: today + "See [it](gone.md).\n"}, "fails lint: the link"},
		{plain, nil, files{skillFile: strings.Replace(today, "Use when writing.", "", 1)}, "fails lint"},
	} {
		before := files{skillFile: today}
		maps.Copy(before, c.before)
		c.rules.Dir = before.write(t)
		e, refused, err := c.rules.Read(slices.Collect(maps.Keys(c.changed)), c.changed.read)
		if edited := before.write(t); err == nil && refused == "" {
			if err = e.Apply(Place{Path: edited}); err == nil {
				refused, err = c.rules.RefuseLint(edited)
			}
		}
		if err != nil || !strings.Contains(refused, c.refused) || (refused == "") != (c.refused == "") {
			t.Errorf("%.200q: got %q, %v; want %q", c.changed, refused, err, c.refused)
		}
	}
}

var (
	first  = files{skillFile: today, "old.md": "Old.\n", "windows.md": "a\r\nb", "same.md": "Same.\n"}
	second = files{skillFile: today + "More.\n", "new/a b é.md": "New.", "windows.md": "a\r\nc\r\n", "same.md": "Same.\n"}
	names  = slices.AppendSeq(slices.Collect(maps.Keys(first)), maps.Keys(second))
)

func between(t *testing.T, from, to string) Edit {
	t.Helper()
	e, err := Between(from, to, names)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestGitAppliesThePatch(t *testing.T) {
	dir, want := first.write(t), second.write(t)
	git := exec.Command("git", "apply")
	git.Dir = filepath.Dir(dir)
	git.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(git.Dir)}
	git.Stdin = strings.NewReader(between(t, dir, want).Patch(Place{Path: "style"}))
	if out, err := git.CombinedOutput(); err != nil || len(between(t, dir, want)) > 0 {
		t.Errorf("%v: %s\nleft: %q", err, out, between(t, dir, want))
	}
}

func TestApplyFinishesAfterAKillAndLosesNoWork(t *testing.T) {
	want := second.write(t)
	e := between(t, first.write(t), want)
	for done := range len(e) + 1 {
		dir := first.write(t)
		if err := e[:done].Apply(Place{Path: dir}); err != nil {
			t.Fatal(err)
		}
		if err := e.Apply(Place{Path: dir}); err != nil || len(between(t, dir, want)) > 0 {
			t.Errorf("after %d files: %v", done, err)
		}
	}
	for _, name := range e.Names() {
		theirs := maps.Clone(first)
		theirs[name] = "A person's work.\n"
		dir := theirs.write(t)
		if err := e.Apply(Place{Path: dir}); err == nil || len(between(t, dir, theirs.write(t))) > 0 {
			t.Errorf("with %s changed: %v", name, err)
		}
	}
	one := filepath.Join(files{"style.md": today}.write(t), "style.md")
	err := Edit{{skillFile, []byte(today), []byte("new")}}.Apply(Place{Path: one, OneFile: true})
	if text, _ := os.ReadFile(one); err != nil || string(text) != "new" {
		t.Errorf("a one-file skill is %q, %v", text, err)
	}
}
