package workspace

import (
	"io"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/git"
)

const gitState = `git rev-parse HEAD; git symbolic-ref -q HEAD || :; git status --porcelain; git for-each-ref; git stash list; cat .git/config; ls .git/hooks`

func TestCopyIsResetByDifference(t *testing.T) {
	t.Parallel()
	s := newSite(t, committed+large+`git tag v1; echo 1 >a; git add a; echo 2 >a; rm b; ln -s a l; chmod 700 d/c; mkdir empty; : >.git/hooks/h
		mkdir venv; echo '*' >venv/.gitignore`)
	id := s.checkpoint()
	s.sh("rm -r old.log venv; mkdir ../outside; : >../outside/kept")
	c := s.copy(id, "copy")
	inode := c.sh("ls -i large")
	for _, mess := range []string{
		`:`,
		`echo x >a; : >x.log; mkdir -p ro/ro; chmod 500 ro d; git add -A; git commit -qm x; git checkout -qb other; git config a.b c; rm .git/hooks/h; echo y >a; git stash -q`,
		`rm -rf .git d; ln -s ../outside d; ln -s ../outside .git`,
		`rm a; ln ../outside/kept a; git init -q empty`,
	} {
		c.sh(mess)
		c = s.reopen().copy(id, "copy")
		equal(t, c.contents(), s.contents())
		equal(t, c.sh("git diff-files --name-only; ls; "+gitState), s.sh("git diff-files --name-only; ls; "+gitState))
		equal(t, c.checkpoint(), s.checkpoint())
	}
	equal(t, c.sh("ls -i large"), inode)
	s.sh("rm -rf ../copy; ln -s outside ../copy")
	equal(t, s.copy(id, "copy").contents(), s.contents())
	equal(t, s.sh("ls ../outside; cat ../outside/kept"), "kept")
	_, err := s.tree.Materialize(id, s.dir+"/..")
	fails(t, err, "holds the workdir")
}

func TestCopyOfEachKindOfTree(t *testing.T) {
	for _, c := range []struct{ name, setup, workdir, probe, want string }{
		{"outside git", files, "", "ls -A", ".gitignore\na\nb\nd"},
		{"no commits", files + initRepo + "git add a", "", "git status -suno", "A  a"},
		{"subfolder", committed, "d", "git rev-parse --show-prefix; cat c ../a", "d/\nc\na"},
		{"detached", committed + "git checkout -q --detach", "", "git status -sb", "## HEAD (no branch)"},
		{"packed refs", committed + "git pack-refs --all", "", "git log --format=%s", "first"},
		{"shallow", committed + large + `git clone -q --depth 1 "file://$PWD" ../s`, "../s", "git log --format=%s", "large"},
		{"worktree of a bare repository", committed + "git clone -q --bare . ../b; git -C ../b worktree add -q ../wt", "../wt", "echo x >a; git commit -qam x; git status -sb", "## wt"},
		{"core.worktree", committed + `git config core.worktree "$PWD"`, "", `basename "$(git rev-parse --show-toplevel)"`, "copy"},
		{"split index", committed + `git config core.splitIndex true; git update-index --split-index`, "", "git status -sb", "## main"},
		{"SHA-256", files + "git init -qb main --object-format=sha256; git add -A; " + large, "", "git status -sb", "## main"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			top := newSite(t, c.setup)
			s := top.at(c.workdir).reopen()
			id := s.checkpoint()
			for range 2 {
				private := top.at(must(s.tree.Materialize(id, top.dir+"/../copy")).Dir()).reopen()
				_, changes, _ := private.observe(id)
				equal(t, changes, "")
				equal(t, private.sh(c.probe), c.want)
			}
		})
	}
}

func TestStoreServesAnotherClone(t *testing.T) {
	t.Parallel()
	s := newSite(t, committed+large+"git clone -q --no-local . ../clone; rm old.log")
	before := s.checkpoint()
	s.sh("echo x >>large; seq 2 90000 >new; git add -A; git commit -qm step; echo staged >a; git add a")
	after, _, spans := s.reopen().observe(before)
	patch, contents := s.patch(spans), s.contents()
	s.sh(`cp -R ../run ../moved; rm -rf ../run "$PWD"`)

	other := s.at("../clone")
	other.store = git.Resolve(other.dir, "../moved/checkpoints")
	equal(t, other.reopen().patch(spans), patch)
	c := other.copy(after, "copy")
	equal(t, c.contents(), contents)
	equal(t, strings.Join(strings.Fields(c.sh("git log -1 --format=%s; git status -s")), " "), "large M a M large ?? new")
	c.write("b", "x")
	_, changes, _ := c.reopen().observe(after)
	equal(t, changes, "modified b")

	other.sh("rm -rf .git; git init -q")
	fails(t, other.reopen().tree.Patch(io.Discard, spans), "needs the commit")
}
