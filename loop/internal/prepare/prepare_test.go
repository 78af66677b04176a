package prepare

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/treetest"
)

func TestMain(m *testing.M) { treetest.Main(m) }

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s\n%s%v", script, out, err)
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

func TestResolveURL(t *testing.T) {
	for _, c := range [][3]string{
		{"https://example.com/team/app.git", "../lib.git", "https://example.com/team/lib.git"},
		{"https://example.com/team/app/", "../../other/lib", "https://example.com/other/lib"},
		{"git@example.com:app.git", "../lib.git", "git@example.com:lib.git"},
		{"git@example.com:team/app.git", "./../lib.git", "git@example.com:team/lib.git"},
		{"/srv/app", "./lib", "/srv/app/lib"},
	} {
		if got := resolveURL(c[0], c[1]); got != c[2] {
			t.Errorf("%s from %s is %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestFind(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `git init -q; printf '.env*\nnode_modules\n*.local.json\n' >.gitignore
		mkdir -p api config node_modules/a; touch .env .env.example api/.env node_modules/a/.env node_modules/a/i.js
		touch config/a.local.json config/new.json; git add -f .env.example`)
	for globs, want := range map[string]string{
		".env*":                    "{[.env] []}",
		"**/.env":                  "{[.env api/.env] []}",
		"**/.env !api":             "{[.env] []}",
		"config/*.json":            "{[config/a.local.json] [config/new.json]}",
		"node_modules":             "{[node_modules/a/.env node_modules/a/i.js] []}",
		"node_* !*/*/.env":         "{[node_modules/a/i.js] []}",
		"node_modules/*/i.js":      "{[node_modules/a/i.js] []}",
		"{api,missing}/ .git/HEAD": "{[api/.env] []}",
	} {
		if got, err := Find(dir, strings.Fields(globs)); fmt.Sprint(got) != want || err != nil {
			t.Errorf("%s: got %v (%v), want %s", globs, got, err, want)
		}
	}
}

func keepNothing(string) error { return nil }

// Each case copies x, writes through it, and then looks at both trees.
func TestCopySharesNoWritableFile(t *testing.T) {
	for _, c := range []struct{ name, before, after, want string }{
		{"a file", "echo a >from/x; chmod 600 from/x", "echo b >>to/x; cat from/x; find to/x -perm 600", "a to/x"},
		{"a link out of the project", "echo a >out; ln -s ../out from/x", "echo b >>to/x; cat out to/x", "a a b"},
		{"a link to a folder", "mkdir out; echo a >out/f; ln -s ../out from/x", "echo b >to/x/f; cat out/f", "a"},
		{"a link to an ignored file", "echo a >from/y; ln -s y from/x", "echo b >>to/x; cat from/y to/x", "a a b"},
		{
			"an absolute link to a tracked file", `echo a | tee from/y >to/y; ln -s "$PWD/from/y" from/x`,
			"echo b >>to/x; cat from/y to/y", "a a b",
		},
		{"a link to a program", "ln -s /bin/sh from/x", "test -L to/x; to/x -c 'echo ran'", "ran"},
		{"a link to nothing", "ln -s gone from/x", "ls to", ""},
		{"a copy that was edited", "echo a >from/x; touch -t 200001010000 from/x; echo b >to/x", "cat to/x", "b"},
		{"an original that was edited", "echo a >from/x; echo b >to/x; touch -t 200001010000 to/x", "cat to/x", "a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			shell(t, dir, "mkdir from to; "+c.before)
			if err := Copy(t.Context(), dir+"/from", dir+"/to", []string{"x"}, keepNothing); err != nil {
				t.Fatal(err)
			}
			if got := shell(t, dir, c.after); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestCopyRefuses(t *testing.T) {
	for name, before := range map[string]string{
		"to write out of the tree": "mkdir from/d out; touch from/d/x; ln -s ../out to/d",
		"a link to all around it":  "mkdir from/d; ln -s ../.. from/d/x",
	} {
		dir := t.TempDir()
		shell(t, dir, "mkdir from to; "+before)
		if err := Copy(t.Context(), dir+"/from", dir+"/to", []string{"d/x"}, keepNothing); err == nil {
			t.Errorf("it did not refuse %s", name)
		}
	}
}

func TestSubmodules(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	t.Setenv("GIT_CONFIG_PARAMETERS", "'user.name=a' 'user.email=a@example.com'")
	// The user's lib has a commit that is not pushed, and a later one. Only a remote has inner.
	shell(t, dir, `new() { git init -q $1; cd $1; echo $1 >f; }; commit() { git add -A; git commit -qm $1; }
		(new inner; commit one); (new lib; git submodule -q add ../inner; commit one)
		new app; git submodule -q add ../lib; (cd lib; echo mine >f; commit two); commit one
		cd lib; git commit -q --allow-empty -m later`)
	for _, c := range []struct {
		name, before string
		noHistory    bool
		want         string
	}{
		{name: "empty", want: "mine inner two one 0 0"},
		{name: "with-files", before: "echo edited >lib/f; cp ../app/lib/.gitmodules lib; mkdir lib/inner",
			want: "edited inner two one 1 0"},
		{name: "no-history", noHistory: true, want: "mine inner two 0 0"},
	} {
		top := filepath.Join(dir, c.name)
		shell(t, dir, "git clone -q app "+c.name+"; cd "+c.name+"; git remote remove origin; "+c.before)
		checkout := Checkout{Top: top, Nearby: []string{dir + "/app"}, NoHistory: c.noHistory, Run: run}
		if warnings := checkout.Complete(t.Context()); len(warnings) > 0 {
			t.Fatal(warnings)
		}
		got := shell(t, top, `cat lib/f lib/inner/f; git -C lib log --format=%s; git status -s | wc -l
			git submodule status --recursive | grep -v '^ ' | wc -l`)
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
		untouched := UntouchedClone(top + "/lib/.git")
		shell(t, top, "git -C lib commit -q --allow-empty -m step")
		if !untouched || UntouchedClone(top+"/lib/.git") {
			t.Errorf("%s: a commit in the submodule cannot be told", c.name)
		}
	}
}

func run(ctx context.Context, dir string, env []string, argv ...string) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(git.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func TestSubmoduleOfARelativeOrigin(t *testing.T) {
	dir := treetest.Project(t, `git init -q remotes/lib; (cd remotes/lib; echo lib >f; git add f; git commit -qm one)
		git init -q app; cd app; git remote add origin ../remotes/app
		git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm one; rm -r lib`)
	t.Setenv("GIT_ALLOW_PROTOCOL", "file")
	for name, before := range map[string]string{"initialised": "", "not": "git config --remove-section submodule.lib"} {
		top := filepath.Join(dir, "far", "away", name)
		shell(t, dir+"/app", `git submodule -q init; git worktree add -q --detach "`+top+`"; `+before)
		checkout := Checkout{Top: top, Nearby: []string{dir + "/app"}, Run: run}
		if warnings := checkout.Complete(t.Context()); len(warnings) > 0 {
			t.Fatal(name, warnings)
		}
		if got := shell(t, top, "git -C lib fetch -q; cat lib/f"); got != "lib" {
			t.Errorf("%s: its file has %q", name, got)
		}
	}
}

func FuzzSubmodules(f *testing.F) {
	const index = "100644 1a 0\t.gitmodules\x00160000 2b 0\tlib\x00"
	f.Add("submodule.lib.path\nlib\x00submodule.lib.url\n../lib.git\x00", index)
	f.Add("remote.origin.path\nlib\x00remote.origin.url\n../../../../x\x00", index)
	f.Add("submodule.a.b.path\nlib\x00submodule.a.b.url\n./.././x\x00submodule.a.b.update\x00", index)
	f.Fuzz(func(t *testing.T, listed, index string) {
		for _, m := range parseSubmodules(listed, index) {
			if !strings.HasPrefix(m.name, "submodule.") || !strings.Contains(listed, m.name+".path") {
				t.Errorf("%+v is no submodule of .gitmodules", m)
			}
			if !strings.Contains(index, "160000 "+m.commit) || !strings.Contains(index, m.path) {
				t.Errorf("%+v is no submodule of the index", m)
			}
			got, last := resolveURL("/srv/team/app", m.url), m.url[strings.LastIndexByte(m.url, '/')+1:]
			if strings.HasPrefix(got, "./") || strings.HasPrefix(got, "../") || !strings.HasSuffix(got, last) {
				t.Errorf("%q is resolved to %q", m.url, got)
			}
		}
	})
}
