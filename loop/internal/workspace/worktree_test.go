package workspace

import (
	"fmt"
	"sync"
	"testing"

	"github.com/vernier-loops/vernier/internal/git"
)

func addWorktree(s *site, name string) (Worktree, *site) {
	w, dir, err := AddWorktree(s.dir, git.Resolve(s.dir, ".vernier/"+name), "vernier/"+name)
	check(s.t, err)
	return w, s.at(dir).reopen()
}

func TestCheckWorktree(t *testing.T) {
	s := newSite(t, files)
	_, err := CheckWorktree(s.dir)
	fails(t, err, "needs a git repository")
	s.sh(initRepo)
	_, err = CheckWorktree(s.dir)
	fails(t, err, "has none yet")
	s.sh("git add a; git commit -qm x")
	equal(t, must(CheckWorktree(s.dir)), true)
	s.sh("git add -A; git commit -qm x")
	equal(t, must(CheckWorktree(s.dir)), false)
}

func TestWorktreeLife(t *testing.T) {
	t.Parallel()
	s := newSite(t, committed+"git config commit.gpgSign true; git branch mine")
	w, run := addWorktree(s.at("d"), "one")
	equal(t, run.dir, w.Path+"/d")
	equal(t, must(w.Unmerged()), false)
	equal(t, must(w.Commit("nothing")), false)
	run.sh("git checkout -q mine; echo new >new")
	equal(t, must(w.Unmerged()), true)
	equal(t, must(w.Commit("the work")), true)
	equal(t, s.sh("git rev-parse mine; git log -1 --format='%an: %s' vernier/one"), w.Base+"\nvernier: the work")
	equal(t, run.sh("git status -sb"), "## vernier/one")
	s.sh("git branch vernier/two vernier/one")
	equal(t, must(w.Unmerged()), true)
	s.sh("git merge -q vernier/one; git branch -qD vernier/two")
	equal(t, must(w.Unmerged()), false)
	for range 2 {
		check(t, w.Remove())
	}
	equal(t, must(w.Unmerged()), false)
	equal(t, s.sh("git branch --format='%(refname:short)'; git worktree list | sed 1d; ls d/.vernier"), "main\nmine")
}

func TestWorktreeThatLostItsLinkLeavesTheUserAlone(t *testing.T) {
	s := newSite(t, committed+"echo x >a")
	w, run := addWorktree(s, "one")
	run.sh("rm .git")
	_, err := w.Commit("x")
	fails(t, err, "no longer a worktree")
	equal(t, s.sh("git status -suno"), "M a")
	equal(t, s.sh("git diff --cached"), "")
	check(t, w.Remove())
}

func TestRollbackInAWorktree(t *testing.T) {
	t.Parallel()
	const state = "git rev-parse HEAD; git status -sb; git ls-files -s; git rev-parse -q --verify MERGE_HEAD || :"
	for _, step := range []string{
		"echo x >b; git commit -qam x",
		"git rm -qrf d; git checkout -q --detach; git commit -qm x",
		`git commit -qam x; git checkout -qb side HEAD^; echo y >a; git commit -qam y; git merge - || :; : >"$(git rev-parse --git-dir)/index.lock"`,
	} {
		_, run := addWorktree(newSite(t, committed), "one")
		run.sh("echo staged >a; git add a; echo more >>a")
		original, id := run.sh(state), run.checkpoint()
		run.sh(step)
		_, _, spans := run.reopen().observe(id)
		check(t, run.tree.Restore(spans, t.TempDir()))
		check(t, run.tree.RestoreHead(id))
		equal(t, run.sh(state), original)
		equal(t, run.checkpoint(), id)
	}
}

func TestWorktreesAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, committed)
	var wg sync.WaitGroup
	for n := range 8 {
		wg.Go(func() {
			w, _, err := AddWorktree(s.dir, fmt.Sprint(s.dir, n), fmt.Sprint("vernier/", n))
			if err == nil {
				err = w.Remove()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}
