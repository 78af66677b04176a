package skills

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func bundle() map[string]string {
	return map[string]string{
		"a/SKILL.md":        md("a", "body"),
		"a/bin/run":         "#!/bin/sh\necho ran\n",
		"a/pkg/__init__.py": "",
		"a/.env.example":    "X=1",
	}
}

func TestASnapshotHasEveryFileReadOnly(t *testing.T) {
	root := tree(t, bundle())
	put(t, root,
		map[string]string{"a/.git/HEAD": "x", "a/.git/link": "-> HEAD", "a/pkg/.git": "gitdir: x", "s/a": "-> ../a"})
	try(t, os.Chmod(root+"/a/bin", 0o555))
	t.Cleanup(func() { try(t, os.Chmod(root+"/a/bin", 0o755)) })
	dir, digest := snapshot(t, must(configured(root+"/s").Find("a")))
	equal(t, "digest without .git", digest, must(Digest(tree(t, bundle())+"/a")))
	equal(t, "files", strings.Join(must(must(Load(dir)).Files()), " "), ".env.example SKILL.md bin/run pkg/__init__.py")
	for name, want := range map[string]os.FileMode{"SKILL.md": 0o400, "bin/run": 0o500, "bin": 0o700, ".": 0o700} {
		equal(t, name, must(os.Lstat(filepath.Join(dir, name))).Mode().Perm()&0o722, want)
	}
	if _, err := os.Lstat(dir + "/.git"); err == nil {
		t.Error("the snapshot has .git")
	}
	equal(t, "script", string(must(exec.Command(dir+"/bin/run").Output())), "ran\n")
}

func TestCopyOverwritesNothing(t *testing.T) {
	root := tree(t, bundle())
	put(t, root, map[string]string{"full/mine": "x", "file": "x"})
	for _, dst := range []string{"full", "file"} {
		if _, err := must(Load(root + "/a")).Copy(filepath.Join(root, dst)); err == nil {
			t.Errorf("copied onto %s", dst)
		}
	}
	must(os.Stat(root + "/full/mine"))
	must(os.Stat(root + "/file"))
}

func TestDigestIsAsDocumented(t *testing.T) {
	dir := tree(t, map[string]string{"a/b": "#!", "a.b": "text"})
	entries := fmt.Sprintf("- %x a.b\x00x %x a/b\x00", sha256.Sum256([]byte("text")), sha256.Sum256([]byte("#!")))
	equal(t, "digest", must(Digest(dir)), fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(entries))))
}

func TestAOneFileSkillEqualsItsFolderForm(t *testing.T) {
	s := must(configured(tree(t, map[string]string{"a.md": md("a", "body"), "other.txt": ""})).Find("a"))
	dir, digest := snapshot(t, s)
	equal(t, "digest of the source", must(Digest(s.Dir)), digest)
	equal(t, "digest", digest, must(Digest(tree(t, map[string]string{"SKILL.md": md("a", "body")}))))
	equal(t, "body", must(must(Load(dir)).Body()), "body")
}

func TestRestore(t *testing.T) {
	master, digest := snapshot(t, must(configured(tree(t, bundle())).Find("a")))
	outside := tree(t, map[string]string{"run": "mine", "keep": "mine"})
	const everything = ".env.example SKILL.md bin/run pkg/__init__.py"
	for _, c := range []struct {
		name, remove string
		put          map[string]string
		chmod        map[string]os.FileMode
		damage       string
	}{
		{name: "untouched"},
		{name: "added", put: map[string]string{"pkg/__pycache__/x.pyc": "", ".git/HEAD": "", "link": "-> " + outside}},
		{name: "added and locked", put: map[string]string{"mod/x/y": ""}, chmod: map[string]os.FileMode{"mod/x": 0}},
		{name: "made writable", chmod: map[string]os.FileMode{"SKILL.md": 0o644, "bin": 0}},
		{name: "same size", put: map[string]string{".env.example": "X=2"}, damage: ".env.example"},
		{name: "executable bit", chmod: map[string]os.FileMode{"bin/run": 0o444}, damage: "bin/run"},
		{name: "deleted", remove: "pkg", damage: "pkg/__init__.py"},
		{name: "a folder for a file", remove: "SKILL.md", put: map[string]string{"SKILL.md/x": ""}, damage: "SKILL.md"},
		{name: "a link for a file", put: map[string]string{"bin/run": "-> " + outside + "/run"}, damage: "bin/run"},
		{name: "a link for a folder", remove: "bin", put: map[string]string{"bin": "-> " + outside}, damage: "bin/run"},
		{name: "a link for the whole", remove: ".", put: map[string]string{".": "-> " + outside}, damage: everything},
		{name: "all gone", remove: ".", damage: everything},
	} {
		t.Run(c.name, func(t *testing.T) {
			dst := filepath.Join(t.TempDir(), "snapshots", "a")
			must(Restore(master, dst))
			if c.remove != "" {
				try(t, os.RemoveAll(filepath.Join(dst, c.remove)))
			}
			put(t, dst, c.put)
			for name, mode := range c.chmod {
				try(t, os.Chmod(filepath.Join(dst, name), mode))
			}
			equal(t, "damage", strings.Join(must(Restore(master, dst)), " "), c.damage)
			equal(t, "digest", must(Digest(dst)), digest)
			equal(t, "entries", len(must(os.ReadDir(dst))), 4)
			equal(t, "mode", must(os.Lstat(dst+"/SKILL.md")).Mode(), 0o444)
			equal(t, "outside", string(must(os.ReadFile(outside+"/run")))+string(must(os.ReadFile(outside+"/keep"))),
				"minemine")
		})
	}
	t.Run("a FIFO for an empty file", func(t *testing.T) {
		dst := t.TempDir()
		try(t, os.Mkdir(dst+"/pkg", 0o755))
		try(t, syscall.Mkfifo(dst+"/pkg/__init__.py", 0o444))
		equal(t, "damage", strings.Join(must(Restore(master, dst)), " "), everything)
	})
}

func TestALockedSkillThatChangesIsRefused(t *testing.T) {
	dir := tree(t, bundle()) + "/a"
	sources := Sources{Registry: []Locked{{dir, must(Digest(dir))}}}
	found := must(Open(sources).Find("a"))
	put(t, dir, map[string]string{"bin/run": "#!/bin/sh\necho other\n"})
	const want = "do not match the digest in vernier.lock; run `vernier skills sync`"
	_, err := found.Copy(t.TempDir())
	fails(t, err, want)
	_, err = Open(sources).Find("a")
	fails(t, err, want)
}

func TestBuiltInSkills(t *testing.T) {
	l := Open(Sources{})
	equal(t, "names", strings.Join(l.Names(), " "),
		"commit debug improving-skills migrate perf refactor review security test using-vernier verify "+
			"writing-loops writing-step-skills")
	for _, s := range must(l.Match("*")) {
		equal(t, s.Name+" findings", fmt.Sprint(s.Lint()), "[]")
		equal(t, s.Name+" trigger", s.Trigger(), s.Description)
		dir, digest := snapshot(t, s)
		equal(t, s.Name+" digest", must(Digest(s.Dir)), digest)
		equal(t, s.Name+" snapshot", must(must(Load(dir)).Body()), must(s.Body()))
	}
	equal(t, "valid", len(must(l.Match("*"))), 13)
}

func TestUnpackGivesAStablePathAndRepairsIt(t *testing.T) {
	s, cache := must(Open(Sources{}).Find("debug")), filepath.Join(t.TempDir(), "cache")
	first := must(s.Unpack(cache))
	put(t, first.Dir, map[string]string{"SKILL.md": md("debug", "changed")})
	second := must(s.Unpack(cache))
	equal(t, "path", second.Path(), first.Path())
	mentions(t, "text", string(must(os.ReadFile(second.Path()))), must(s.Body()))
	equal(t, "cache entries", len(must(os.ReadDir(cache))), 1)
	equal(t, "a skill on the disk", must(second.Unpack(cache)), second)
}
