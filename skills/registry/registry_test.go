package registry

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/skills"
)

// upstream is a repository that skills are added from.
type upstream struct {
	t   *testing.T
	dir string
}

func newUpstream(t *testing.T, files map[string]string) upstream {
	u := upstream{t, filepath.Join(t.TempDir(), "team skills")}
	try(t, os.Mkdir(u.dir, 0o755))
	u.git("", "init", "-q", "-b", "main")
	u.commit(files)
	return u
}

func (u upstream) git(stdin string, args ...string) string {
	u.t.Helper()
	cmd := exec.Command(
		"git",
		append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Stdin = u.dir, strings.NewReader(stdin)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit writes files and commits them. "-> x" is a link, "#!" starts an executable, and "gone" deletes.
func (u upstream) commit(files map[string]string) string {
	u.t.Helper()
	for name, text := range files {
		path := filepath.Join(u.dir, name)
		try(u.t, os.RemoveAll(path))
		try(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			try(u.t, os.Symlink(target, path))
		} else if strings.HasPrefix(text, "#!") {
			try(u.t, os.WriteFile(path, []byte(text), 0o755))
		} else if text != "gone" {
			try(u.t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	u.git("", "add", "-A")
	u.git("", "commit", "-q", "--allow-empty", "-m", "change")
	return u.git("", "rev-parse", "HEAD")
}

func md(name, body string) string {
	return "---\nname: " + name + "\ndescription: Use when asked.\n---\n" + body + "\n"
}

func newRegistry(t *testing.T) Registry {
	return Registry{Lock: filepath.Join(t.TempDir(), LockName), Cache: filepath.Join(t.TempDir(), "cache")}
}

// elsewhere is the same lock file on a machine with an empty cache.
func elsewhere(t *testing.T, r Registry) Registry { return Registry{Lock: r.Lock, Cache: t.TempDir()} }

func find(r Registry, name string) (*skills.Skill, error) {
	return skills.Open(skills.Sources{Registry: must(r.Locked())}).Find(name)
}

func body(r Registry, name string) string { return must(must(find(r, name)).Body()) }

func apply(p *Plan, err error) *Plan {
	defer must(p, err).Close()
	return must(p, p.Apply())
}

func tamper(t *testing.T, r Registry, name, text string) {
	path := must(find(r, name)).Path()
	try(t, os.Chmod(path, 0o644))
	try(t, os.WriteFile(path, []byte(text), 0o644))
}

func try(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func mentions(t *testing.T, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("want %q in:\n%v", want, got)
		}
	}
}

func TestAPlanInstallsNothingUntilItIsApplied(t *testing.T) {
	u := newUpstream(
		t,
		map[string]string{
			"skills/a/SKILL.md":       md("a", "one"),
			"skills/a/run":            "#!/bin/sh\n",
			"skills/a/inner/SKILL.md": "",
			"skills/b.md":             md("b", "two"),
			"skills/README.md":        "",
		},
	)
	r, commit := newRegistry(t), u.git("", "rev-parse", "HEAD")
	declined := must(r.Add(t.Context(), u.dir))
	equal(t, "files", fmt.Sprint(declined.Changes[0].Files),
		"[{SKILL.md 49 false} {inner/SKILL.md 0 false} {run 10 true}]")
	try(t, declined.Close())
	equal(t, "left behind", len(must(os.ReadDir(r.Cache)))+len(must(os.ReadDir(filepath.Dir(r.Lock)))), 0)

	p := must(r.Add(t.Context(), u.dir))
	u.commit(map[string]string{"skills/a/SKILL.md": md("a", "changed while the person was reading")})
	apply(p, nil)
	equal(t, "bodies", body(r, "a")+" "+body(r, "b"), "one two")
	equal(
		t,
		"entry",
		must(r.Entries())[0],
		Entry{
			Name:   "a",
			Source: u.dir,
			Commit: commit,
			Path:   "skills/a",
			Digest: must(skills.Digest(must(find(r, "a")).Dir)),
		},
	)
	equal(t, "restored", len(must(elsewhere(t, r).Sync(t.Context()))), 2)
}

func TestGitSettingsChangeNoByteAndRunNothing(t *testing.T) {
	files := map[string]string{
		"a/SKILL.md": md("a", "$Id$ $Format:%H$"),
		"a/dos.txt":  "x\r\ny\r\n",
		"a/run":      "#!/bin/sh\n",
	}
	u := newUpstream(t, files)
	want := must(skills.Digest(u.dir + "/a"))
	try(
		t,
		os.WriteFile(u.dir+"/.gitattributes",
			[]byte("* text eol=crlf ident export-subst filter=mark\nrun export-ignore\n"), 0o644),
	)
	u.git("", "add", ".gitattributes")
	u.git("", "commit", "-q", "-m", "attributes")
	home := t.TempDir()
	try(
		t,
		os.WriteFile(home+"/config",
			fmt.Appendf(nil, "[core]\nautocrlf = true\n[filter \"mark\"]\nsmudge = touch '%s/ran'\n", home), 0o644),
	)
	t.Setenv("GIT_CONFIG_GLOBAL", home+"/config")
	t.Setenv("GIT_DIR", home)

	r := newRegistry(t)
	equal(t, "digest", apply(r.Add(t.Context(), "file://"+u.dir)).Changes[0].Digest, want)
	other := elsewhere(t, r)
	must(other.Sync(t.Context()))
	for name, text := range files {
		equal(t, name, string(must(os.ReadFile(filepath.Join(must(find(other, "a")).Dir, "..", name)))), text)
	}
	equal(t, "files beside the config", len(must(os.ReadDir(home))), 1)
}

func TestAMovedTagChangesNothingUntilAnUpdate(t *testing.T) {
	u := newUpstream(t, map[string]string{"a/SKILL.md": md("a", "one"), "a/old.txt": "old\n", "a/run": "text\n"})
	u.git("", "tag", "-a", "-m", "v1", "v1")
	r := newRegistry(t)
	apply(r.Add(t.Context(), u.dir+"@v1"))
	try(t, os.Chmod(u.dir+"/a/run", 0o755))
	moved := u.commit(
		map[string]string{"a/SKILL.md": md("a", "two\x1b[2K\u200b"), "a/old.txt": "gone", "a/logo.png": "\x00\x01\xff"},
	)
	equal(t, "changes while the tag stays", len(apply(r.Update(t.Context())).Changes), 0)
	u.git("", "tag", "-f", "v1")

	for _, protocol := range []string{"2", "0"} { // version 0 gives no commit by its name
		t.Setenv("GIT_CONFIG_COUNT", "1")
		t.Setenv("GIT_CONFIG_KEY_0", "protocol.version")
		t.Setenv("GIT_CONFIG_VALUE_0", protocol)
		other := elsewhere(t, r)
		must(other.Sync(t.Context()))
		equal(t, "synced", body(other, "a"), "one")
	}
	tamper(t, r, "a", md("a", "two\x1b[2K\u200b"))
	c := apply(r.Update(t.Context(), "a")).Changes[0]
	mentions(t, c.Diff, "--- a/a/SKILL.md\n", "-one\n+two\\x1b[2K\\u200b\n", "+++ /dev/null\n", "-old\n",
		"a/run becomes executable", "0 bytes become 3")
	equal(t, "entry", must(r.Entries())[0].Commit+c.Ref, moved+"v1")
	equal(t, "updated", body(r, "a"), "two\x1b[2K\u200b")
}

func TestACommitThatTheSourceDropped(t *testing.T) {
	u := newUpstream(t, map[string]string{"a/SKILL.md": md("a", "one")})
	r := newRegistry(t)
	apply(r.Add(t.Context(), u.dir))
	try(t, os.RemoveAll(u.dir+"/.git"))
	u.git("", "init", "-q")
	u.commit(map[string]string{"a": "gone", "moved/a/SKILL.md": md("a", "two")})
	other := elsewhere(t, r)
	_, err := other.Sync(t.Context())
	mentions(t, err, "no such commit", "vernier skills update a")
	c := apply(other.Update(t.Context())).Changes[0]
	mentions(t, c, "moved/a", "shows every file as new", "+two")
}

func TestRefs(t *testing.T) {
	u := newUpstream(t, map[string]string{"a/SKILL.md": md("a", "one")})
	first := u.git("", "rev-parse", "HEAD")
	u.git("", "branch", "team/kit@1")
	u.commit(map[string]string{"a/SKILL.md": md("a", "two")})
	r := newRegistry(t)
	for ref, want := range map[string]string{"main": "two", "team/kit@1": "one", first: "one", first[:9]: "one"} {
		apply(r.Add(t.Context(), u.dir+"@"+ref))
		equal(t, ref, body(r, "a")+" "+must(r.Entries())[0].Ref, want+" "+ref)
	}
	_, err := r.Add(t.Context(), u.dir+"@v9")
	mentions(t, err, "fetch v9 from")
}

func TestWhatASkillMayNotHoldIsRefused(t *testing.T) {
	u := newUpstream(
		t,
		map[string]string{
			"a/SKILL.md": md("a", ""),
			"b/SKILL.md": md("b", ""),
			"b/link":     "-> ../../a/SKILL.md",
			"c/SKILL.md": md("other", ""),
			"d/SKILL.md": md("d", ""),
		},
	)
	u.git("", "update-index", "--add", "--cacheinfo", "160000,"+u.git("", "rev-parse", "HEAD")+",d/sub")
	u.git("", "commit", "-q", "-m", "submodule")
	r := newRegistry(t)
	_, err := r.Add(t.Context(), u.dir, "a", "b")
	mentions(t, err, "does not hold: b/link")
	p := apply(r.Add(t.Context(), u.dir))
	mentions(t, p.Skipped, "does not hold: b/link", `"skillRules": "lenient"`, "contains a submodule: d/sub")
	equal(t, "installed", len(must(r.Entries())), 1)

	u.commit(map[string]string{"a/link": "-> missing.md"})
	_, err = r.Update(t.Context())
	mentions(t, err, "does not hold: a/link")
	r.Lenient = true
	equal(t, "lenient", apply(r.Add(t.Context(), u.dir, "c")).Changes[0].Name, "c")
}

func TestATreeCannotNameAFileOutsideTheSkill(t *testing.T) {
	u := newUpstream(t, nil)
	blob := u.git(md("a", ""), "hash-object", "-w", "--stdin")
	inner := u.git("100644 blob "+blob+"\tx\n", "mktree")
	for i, name := range []string{"..", ".GIT"} {
		root := u.git("100644 blob "+blob+"\tSKILL.md\n040000 tree "+inner+"\t"+name+"\n", "mktree")
		u.git("", "branch", fmt.Sprint("odd", i), u.git("", "commit-tree", "-m", "odd", root))
		_, err := newRegistry(t).Add(t.Context(), fmt.Sprint(u.dir, "@odd", i))
		mentions(t, err, "unsafe name")
	}
}

func TestATamperedCacheIsRefusedUntilASync(t *testing.T) {
	u := newUpstream(t, map[string]string{"a/SKILL.md": md("a", "one"), "b/SKILL.md": md("b", "two")})
	r := newRegistry(t)
	apply(r.Add(t.Context(), u.dir))
	tamper(t, r, "a", md("a", "evil"))
	_, err := find(r, "a")
	mentions(t, err, "do not match the digest", "vernier skills sync")
	_, err = find(elsewhere(t, r), "a")
	mentions(t, err, "not on this machine", "vernier skills sync")
	equal(t, "restored", len(must(r.Sync(t.Context()))), 1)
	equal(t, "body", body(r, "a"), "one")
	try(t, os.RemoveAll(u.dir))
	equal(t, "restored with no source", len(must(r.Sync(t.Context()))), 0)
}

func TestSyncRefusesADigestThatDoesNotMatch(t *testing.T) {
	u := newUpstream(t, map[string]string{"a/SKILL.md": md("a", "one"), "b/SKILL.md": md("b", "two")})
	r := newRegistry(t)
	apply(r.Add(t.Context(), u.dir))
	entries := must(r.Entries())
	entries[0].Commit = u.commit(map[string]string{"a/SKILL.md": md("a", "evil")})
	try(t, r.write(entries))
	other := elsewhere(t, r)
	restored, err := other.Sync(t.Context())
	mentions(t, err, `skill "a": refused`, "does not match")
	equal(t, "the other is restored", fmt.Sprint(restored), fmt.Sprint(entries[1:]))
	_, err = find(other, "a")
	mentions(t, err, "not on this machine")
}

func TestChoosingSkills(t *testing.T) {
	u := newUpstream(
		t,
		map[string]string{
			"x/a/SKILL.md":    md("a", "x"),
			"y/a/SKILL.md":    md("a", "y"),
			"x/same/SKILL.md": md("same", ""),
			"y/same/SKILL.md": md("same", ""),
		},
	)
	r := newRegistry(t)
	all := must(r.Add(t.Context(), u.dir))
	mentions(t, all.Skipped, "--skill ./x/a or --skill ./y/a")
	equal(t, "the rest", len(all.Changes), 1)
	try(t, all.Close())
	_, err := r.Add(t.Context(), u.dir, "a")
	mentions(t, err, "--skill ./x/a or --skill ./y/a")
	_, err = r.Add(t.Context(), u.dir, "samme")
	mentions(t, err, `did you mean "same"?`)
	equal(t, "changes", len(apply(r.Add(t.Context(), u.dir, "./y/a", "same")).Changes), 2)
	equal(t, "body", body(r, "a"), "y")
	equal(t, "changes the second time", len(apply(r.Add(t.Context(), u.dir, "same")).Changes), 0)

	whole := newUpstream(t, map[string]string{"SKILL.md": md("a", "whole"), "docs/x.md": ""})
	_, err = r.Add(t.Context(), whole.dir)
	mentions(t, err, "vernier skills remove a")
	_, err = r.Remove("a", "samme")
	mentions(t, err, `did you mean "same"?`)
	equal(t, "removed", len(must(r.Remove("a"))), 1)
	_, err = find(r, "a")
	mentions(t, err, "not found")
	apply(r.Add(t.Context(), whole.dir))
	equal(t, "a repository that is one skill", body(r, "a"), "whole")
	_, err = r.Add(t.Context(), newUpstream(t, nil).dir)
	mentions(t, err, "has no skill")
}

func TestPlansMadeTogetherLoseNothing(t *testing.T) {
	u := newUpstream(t, map[string]string{"a/SKILL.md": md("a", ""), "b/SKILL.md": md("b", "")})
	r := newRegistry(t)
	a, b, stale := must(
		r.Add(t.Context(), u.dir, "a"),
	), must(
		r.Add(t.Context(), u.dir, "b"),
	), must(
		r.Add(t.Context(), u.dir+"@main", "a"),
	)
	apply(a, nil)
	apply(b, nil)
	mentions(t, stale.Apply(), "after this plan was made")
	equal(t, "entries", len(must(r.Entries())), 2)
}

func TestARelativeSourceIsRelativeToTheLockFile(t *testing.T) {
	u := newUpstream(t, map[string]string{"a/SKILL.md": md("a", "one")})
	r := Registry{Lock: filepath.Join(u.dir, "..", LockName), Cache: t.TempDir()}
	t.Chdir(u.dir + "/a")
	equal(t, "source", apply(r.Add(t.Context(), "..")).Changes[0].Source, "./team skills")
	equal(t, "restored", len(must(elsewhere(t, r).Sync(t.Context()))), 1)
}
