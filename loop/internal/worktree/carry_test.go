package worktree

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/git"
)

func TestCarry(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	// Each case begins with f, whose lines are 1 to 5. ours is on HEAD, and theirs is the branch's.
	for name, c := range map[string]struct{ ours, theirs, look, want string }{
		"commits that follow on HEAD keep their ids": {
			theirs: "put g x; save A", look: "git rev-list --count HEAD...side", want: "0",
		},
		"lines merge, and a file's last line end stays as it is": {
			ours: "put f 0 2 3 4 5; save O", theirs: "printf '1\\n2\\n3\\n4\\n6' >f; save A",
			look: "git show HEAD:f; echo end", want: "0 2 3 4 6end",
		},
		"a part that conflicts by itself goes with the next commit": {
			ours: "put f 0 2 3 4 5; save O", theirs: "put f x 2 3 4 6; put g x; save A; put f 1 2 3 4 6; save B",
			look: "git log -2 --format=%s --name-only; git show HEAD:f", want: "B f A g 0 2 3 4 6",
		},
		"a mode, a deletion, and a folder in a file's place": {
			ours: "put f 0 2 3 4 5; save O", theirs: "chmod +x f; put g x; save A; rm g; mkdir g; put g/h x; save B",
			look: "git ls-tree -r HEAD | cut -c 1-6,53-; git show HEAD:f", want: "100755 f 100644 g/h 0 2 3 4 5",
		},
		"a change that HEAD has already leaves its commit": {
			ours: "put g x; save O", theirs: "put g x; save A", look: "git log --format=%s", want: "A O Base",
		},
		"a merge keeps its other parent": {
			ours: "put o x; save O", theirs: "git checkout -qb up; put u x; save U; git checkout -q side; git merge -q --no-ff -m M up",
			look: "git log -1 --format=%s HEAD^1; git log -1 --format=%s HEAD^2; git ls-files", want: "O U f o u",
		},
		"a signed commit is signed again": {
			ours: "put o x; save O", theirs: "git commit -qS --allow-empty -m A",
			look: "git cat-file commit HEAD | grep -c ^gpgsig", want: "1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			sh := func(text string) string {
				const tools = `put() { f=$1; shift; printf '%s\n' "$@" >$f; }; save() { git add -A; git commit -qm $1; }; `
				cmd := exec.Command("sh", "-ec", tools+text)
				cmd.Dir, cmd.Env = dir, git.Environ()
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", text, err, out)
				}
				return strings.Join(strings.Fields(string(out)), " ")
			}
			base := sh(`git init -q -b main; git config user.name T; git config user.email t@example.com
				put .git/sign '#!/bin/sh' 'cat >/dev/null; printf "\n[GNUPG:] SIG_CREATED \n" >&2; echo signed'
				chmod +x .git/sign; git config gpg.program "$PWD/.git/sign"
				put f 1 2 3 4 5; save Base; git rev-parse HEAD`)
			tip := sh("git checkout -qb side; " + c.theirs + "; git rev-parse HEAD")
			carry := Carry{Top: dir, Tip: tip, Base: base, Found: sh("git checkout -q main\n" + c.ours + "\ngit rev-parse HEAD")}
			if early, err := carry.Finished(); early != nil || err != nil {
				t.Fatalf("before Do, Finished gave %v, %v", early, err)
			}
			ids, err := carry.Do()
			if err != nil {
				t.Fatal(err)
			}
			if got := sh("git diff --cached --name-only; " + c.look); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if again, err := carry.Finished(); !slices.Equal(again, ids) || err != nil {
				t.Errorf("Do gave %v, and Finished %v, %v", ids, again, err)
			}
		})
	}
}
