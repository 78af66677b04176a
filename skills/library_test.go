package skills

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestDiscovery(t *testing.T) {
	a := md("a", "")
	for _, c := range []struct {
		name          string
		files         map[string]string
		want, warning string
	}{
		{"a category", map[string]string{"s/cat/a/SKILL.md": a}, "a[config]", ""},
		{"four deep", map[string]string{"s/1/2/3/a/SKILL.md": a, "s/1/2/3/4/b/SKILL.md": md("b", "")}, "a[config]", ""},
		{"sorted", map[string]string{"s/c/SKILL.md": md("c", ""), "s/b/z/SKILL.md": md("z", ""), "s/a.md": a}, "a[config] z[config] c[config]", ""},
		{"skipped folders", map[string]string{"s/.git/a/SKILL.md": a, "s/node_modules/a/SKILL.md": a}, "", ""},
		{"not inside a skill", map[string]string{"s/a/SKILL.md": a, "s/a/b/SKILL.md": md("b", "")}, "a[config]", ""},
		{"git-ignored", map[string]string{".git/HEAD": "", ".gitignore": "s/\n", "s/.gitignore": "*\n", "s/a/SKILL.md": a}, "a[config]", ""},
		{"a linked skill", map[string]string{"v2/SKILL.md": a, "s/a": "-> ../v2"}, "a[config]", ""},
		{"the link's name counts", map[string]string{"a/SKILL.md": a, "s/b": "-> ../a"}, "b[config]!", ""},
		{"an alias hides nothing", map[string]string{"s/b/SKILL.md": md("b", ""), "s/a": "-> b"}, "a[config]! b[config]", ""},
		{"two paths", map[string]string{"s/x/a/SKILL.md": a, "s/y": "-> x", "s/a": "-> x/a"}, "a[config]", ""},
		{"a dangling link", map[string]string{"s/a/SKILL.md": a, "s/gone": "-> nowhere"}, "a[config]", "s/gone is a dangling link"},
		{"a link to itself", map[string]string{"s/a/SKILL.md": a, "s/me": "-> me"}, "a[config]", "s/me is a link cycle"},
		{"a link upwards", map[string]string{"s/a/SKILL.md": a, "b/SKILL.md": md("b", ""), "s/x/up": "-> ../.."}, "a[config]", "s/x/up is a link cycle"},
		{"a cycle of two", map[string]string{"s/x/to-y": "-> ../y", "s/y/to-x": "-> ../x"}, "", "is a link cycle"},
		{"one file", map[string]string{"s/a.md": a, "s/README.md": md("readme", ""), "s/notes.md": "# Notes", "s/cat/b.md": md("b", "")}, "a[config]", ""},
		{"one linked file", map[string]string{"a.md": a, "s/a.md": "-> ../a.md"}, "a[config]!", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			all, warnings := listed(t, configured(filepath.Join(tree(t, c.files), "s")))
			equal(t, "skills", summary(all), c.want)
			mentions(t, "warnings", warnings, c.warning)
		})
	}
}

func TestOnlyFilesAndFoldersInside(t *testing.T) {
	link := func(target string) func(string) error {
		return func(path string) error { return os.Symlink(target, path) }
	}
	fifo := func(path string) error { return syscall.Mkfifo(path, 0o644) }
	socket := func(path string) error {
		// A temporary folder's path may be too long for a socket.
		t.Chdir(filepath.Dir(path))
		l, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Base(path)})
		if err == nil {
			l.SetUnlinkOnClose(false)
			l.Close()
		}
		return err
	}
	for _, c := range []struct {
		path, kind string
		make       func(string) error
	}{
		{"SKILL.md", "symlink", link("sub/real.md")}, {"SKILL.md", "symlink", link("gone")},
		{"sub/file", "symlink", link("real.md")}, {"folder", "symlink", link("sub")}, {"sub/x", "symlink", link("gone")},
		{"SKILL.md", "FIFO", fifo}, {"sub/pipe", "FIFO", fifo}, {"SKILL.md", "socket", socket}, {"sub/s", "socket", socket},
	} {
		root := tree(t,
			map[string]string{"a/SKILL.md": md("a", ""), "a/sub/real.md": md("a", ""), "b/SKILL.md": md("b", "")})
		before := must(configured(root).Find("a"))
		path := filepath.Join(root, "a", c.path)
		os.Remove(path)
		try(t, c.make(path))
		want := "contains a " + c.kind + ": " + path
		l := Open(Sources{Config: []string{root}, Lenient: true})
		all, _ := listed(t, l)
		equal(t, "skills", summary(all), "a[config]! b[config]")
		mentions(t, "reason", all[0].Reason, want)
		_, err := l.Find("a")
		fails(t, err, want)
		_, err = before.Copy(filepath.Join(root, "copy"))
		fails(t, err, want)
	}
}

func TestLimitsOfOneSkill(t *testing.T) {
	root := tree(t, map[string]string{"a/SKILL.md": md("a", ""), "a/data": ""})
	data, room := filepath.Join(root, "a/data"), int64(MaxBytes-len(md("a", "")))
	try(t, os.Truncate(data, room))
	must(configured(root).Find("a"))
	try(t, os.Truncate(data, room+1))
	_, err := configured(root).Find("a")
	fails(t, err, "134217729 bytes with data, over the limit of 128 MiB")

	try(t, os.Truncate(data, 0))
	for i := range MaxFiles - 2 {
		try(t, os.Link(data, fmt.Sprint(data, i)))
	}
	must(configured(root).Find("a"))
	try(t, os.Link(data, data+"x"))
	_, err = configured(root).Find("a")
	fails(t, err, "10001 files, over the limit of 10000")
}

func TestTheEarlierTierWins(t *testing.T) {
	places := []string{
		"config",
		"p/.agents/skills",
		"p/.claude/skills",
		"h/.agents/skills",
		"h/.claude/skills",
		"cache",
	}
	origins := []string{"config", "project", "project", "user", "user", "registry"}
	files := map[string]string{}
	for _, place := range places {
		files[place+"/debug/SKILL.md"] = md("debug", place)
	}
	root := tree(t, files)
	cached := filepath.Join(root, "cache/debug")
	sources := Sources{
		Config:   []string{root + "/config"},
		Project:  root + "/p",
		Home:     root + "/h",
		Registry: []Locked{{cached, must(Digest(cached))}},
	}
	all, _ := listed(t, Open(sources))
	equal(t, "all", summary(all),
		"debug[config] debug[project]~ debug[project]~ debug[user]~ debug[user]~ debug[registry]~")
	equal(t, "global", must(must(Open(sources).Find("global:debug")).Body()), "h/.agents/skills")
	for i, place := range places {
		s := must(Open(sources).Find("debug"))
		equal(t, "winner", s.Origin+" "+must(s.Body()), origins[i]+" "+place)
		try(t, os.RemoveAll(filepath.Join(root, place, "debug")))
	}
	_, err := Open(sources).Find("debug")
	fails(t, err, "not on this machine; run `vernier skills sync`")
	sources.Registry = nil
	equal(t, "last", must(Open(sources).Find("debug")).Origin, "builtin")
}

func TestAnInvalidSkillDoesNotFallThrough(t *testing.T) {
	_, err := configured(tree(t, map[string]string{"debug/SKILL.md": "oops"})).Find("debug")
	if invalid, ok := errors.AsType[*InvalidError](err); !ok || invalid.Skill.Origin != "config" {
		t.Fatalf("got %v", err)
	}
}

func TestOneFolderByTwoPathsIsOneSkill(t *testing.T) {
	root := tree(t,
		map[string]string{".agents/skills/a/SKILL.md": md("a", ""), ".claude/skills": "-> ../.agents/skills"})
	all, warnings := listed(t, Open(Sources{Project: root, Home: root}))
	equal(t, "project", summary(all)+warnings, "a[project]")
	all, _ = listed(
		t,
		Open(
			Sources{
				Project: root,
				Config: []string{
					root + "/.claude/skills",
					root + "/.agents/skills/a",
					root + "/.claude/skills/a/SKILL.md",
				},
			},
		),
	)
	equal(t, "config", summary(all), "a[config]")
	equal(t, "dir", all[0].Dir, root+"/.agents/skills/a")
}

func TestFaultsInTheConfigTier(t *testing.T) {
	root := tree(t,
		map[string]string{"x/a/SKILL.md": md("a", ""), "y/a.md": md("a", ""), "y/b.md": md("b", ""), "notes.txt": ""})
	l := configured(root+"/x", root+"/y")
	want := fmt.Sprintf(`two skills named "a": %s/x/a and %s/y/a.md`, root, root)
	all, _, err := l.All()
	fails(t, err, want)
	equal(t, "still listed", summary(all[:3]), "a[config] a[config]~ b[config]")
	_, err = l.Find("a")
	fails(t, err, want)
	must(l.Find("b"))
	_, err = configured(root + "/gone").Find("debug")
	fails(t, err, "/gone does not exist")
	_, _, err = configured(root + "/notes.txt").All()
	fails(t, err, "notes.txt is not a skill")
}

func TestReferences(t *testing.T) {
	root := tree(t, map[string]string{
		"p/docs/style/SKILL.md": md("style",
			""),
		"p/one.md":                        md("one", ""),
		"p/.agents/skills/local/SKILL.md": md("local", ""),
		"p/.agents/skills/notes.md":       "no frontmatter",
		"far/SKILL.md":                    md("far", ""),
		"h/.claude/skills/mine/SKILL.md":  md("mine", ""),
	})
	l := Open(Sources{Project: root + "/p", Home: root + "/h"})
	for ref, want := range map[string]string{
		"./docs/style": "style[project]", "./docs/style/": "style[project]", "./docs/style/SKILL.md": "style[project]", "./one.md": "one[project]",
		"../far": "far[path]", root + "/far": "far[path]", "global:mine": "mine[user]",
	} {
		equal(t, ref, summary([]*Skill{must(l.Find(ref))}), want)
	}
	for ref, want := range map[string]string{
		"locla": `did you mean "local"?`, "global:mien": `did you mean "global:mine"?`, "global:local": "not found", "global:debug": "not found",
		"./nope": "/p/nope does not exist", "docs/style": "starts with ./", "notes": "not found", "": "not found", "global:x:y": "no Claude Code plugin",
	} {
		_, err := l.Find(ref)
		fails(t, err, want)
		if _, ok := errors.AsType[*NotFoundError](err); !ok {
			t.Errorf("%q gave a %T", ref, err)
		}
	}
	_, err := l.Find("./docs")
	fails(t, err, "has no SKILL.md")
	names := l.Names()
	equal(t, "names", slices.IsSorted(names) && slices.Contains(names, "mine") && !slices.Contains(names, "notes"),
		true)
}

func TestMatch(t *testing.T) {
	root := tree(t, map[string]string{
		"c/go-b/SKILL.md": md("go-b", ""), "c/go-bad/SKILL.md": "", ".agents/skills/go-a.md": md("go-a", ""),
		".agents/skills/go-b.md": md("go-b", ""), ".agents/skills/go-bad.md": md("go-bad", ""),
	})
	l := Open(Sources{Config: []string{root + "/c"}, Home: root})
	for pattern, want := range map[string]string{
		"go-*": "go-a[user] go-b[config]", "global:go-?": "go-a[user] go-b[user]", "{test,go-a}": "go-a[user] test[builtin]", "go-b": "go-b[config]", "zz*": "",
	} {
		equal(t, pattern, summary(must(l.Match(pattern))), want)
	}
	for pattern, want := range map[string]string{"go-[": "not a valid glob", "go-bad": "is invalid", "nothing": "not found"} {
		_, err := l.Match(pattern)
		fails(t, err, want)
	}
}

func TestPluginSkills(t *testing.T) {
	const cache = ".claude/plugins/cache/"
	home := tree(t, map[string]string{
		cache + "m/kit/1/skills/a/SKILL.md": md("a", "one"),
		cache + "m/kit/2/skills/a/SKILL.md": md("a", "two"),
		cache + "m/kit/3/skills/a/SKILL.md": md("a",
			"not installed"),
		cache + "m/kit/2/extra/b/SKILL.md": md("b", "elsewhere"),
		cache + "m/solo/9/SKILL.md":        md("solo", "whole"),
	})
	put(
		t,
		home,
		map[string]string{".claude/plugins/installed_plugins.json": strings.ReplaceAll(`{"version": 2, "plugins": {
		"kit@m": [{"scope": "project", "projectPath": "/old", "installPath": "@/m/kit/1"}, {"scope": "user", "installPath": "@/m/kit/2"}],
		"solo@m": {"installPath": "@/m/solo/9"},
		"twin@m": [{"installPath": "@/m/kit/1"}], "twin@n": [{"installPath": "@/m/kit/2"}]}}`, `"@/`, `"`+home+"/"+cache)},
	)
	for _, c := range []struct{ project, ref, plugin, body string }{
		{"/new", "global:kit:a", "kit", "two"}, {"/old", "global:kit:a", "kit", "one"}, {"/new", "global:kit:b", "kit", "elsewhere"},
		{"/new", "global:solo:solo", "solo", "whole"}, {"/new", "global:twin@n:a", "twin@n", "two"},
	} {
		s := must(Open(Sources{Project: c.project, Home: home}).Find(c.ref))
		equal(t, c.ref, s.Origin+" "+s.Plugin()+" "+must(s.Body()), "plugin "+c.plugin+" "+c.body)
	}
	l := Open(Sources{Home: home})
	equal(t, "glob", summary(must(l.Match("global:kit:*"))), "a[plugin] b[plugin]")
	for ref, want := range map[string]string{"global:kti:a": `did you mean "kit"?`, "global:kit:zzz": "not found", "global:twin:a": "twin@m, twin@n", "a": "not found"} {
		_, err := l.Find(ref)
		fails(t, err, want)
	}
}
