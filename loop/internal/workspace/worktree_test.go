package workspace

import (
	"testing"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

func addWorktree(s *site, name string) *site {
	w, dir, err := worktree.Plan(s.dir, git.Resolve(s.dir, ".vernier/"+name), "vernier/"+name)
	check(s.t, err)
	check(s.t, w.Add())
	return s.at(dir).reopen()
}

func TestRollbackInAWorktree(t *testing.T) {
	t.Parallel()
	const state = "git rev-parse HEAD; git status -sb; git ls-files -s; git rev-parse -q --verify MERGE_HEAD || :"
	for _, step := range []string{
		"echo x >b; git commit -qam x",
		"git rm -qrf d; git checkout -q --detach; git commit -qm x",
		`git commit -qam x; git checkout -qb side HEAD^; echo y >a; git commit -qam y; git merge - || :; : >"$(git rev-parse --git-dir)/index.lock"`,
	} {
		run := addWorktree(newSite(t, committed), "one")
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
