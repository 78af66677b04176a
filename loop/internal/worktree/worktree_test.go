package worktree

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/vernier-loops/vernier/loop/internal/treetest"
)

func TestMain(m *testing.M) { treetest.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func words(t *testing.T, dir, script string) string {
	t.Helper()
	return strings.Join(strings.Fields(treetest.Sh(t, dir, script)), " ")
}

func prints(t *testing.T, dir, script, want string) {
	t.Helper()
	if got := words(t, dir, script); got != want {
		t.Errorf("%s\ngot  %s\nwant %s", script, got, want)
	}
}

func added(t *testing.T, setup string) Worktree {
	dir := treetest.Project(t, treetest.Committed+setup)
	w, _, err := Plan(dir, dir+"/.vernier/worktrees/one", "vernier/one")
	check(t, err)
	check(t, w.Add())
	return w
}

func TestCheck(t *testing.T) {
	dir := treetest.Project(t, "")
	for _, c := range [][2]string{
		{treetest.Files, "needs a git repository"},
		{treetest.Init, "has none yet"},
		{"git add a; git commit -qm x", "true <nil>"},
		{"git add -A; git commit -qm x", "false <nil>"},
	} {
		treetest.Sh(t, dir, c[0])
		if got := fmt.Sprint(Check(dir)); !strings.Contains(got, c[1]) {
			t.Errorf("after %s: %s", c[0], got)
		}
	}
}

func TestCommit(t *testing.T) {
	const (
		conflict = `git checkout -qb side; echo 1 >a; git commit -qam side; git checkout -q -; echo 2 >a; git commit -qam own; `
		stale    = `for f in index HEAD refs/heads/vernier/one; do touch -t 202001010000 "$(git rev-parse --git-path $f).lock"; done; `
		users    = "git status -sbuno; git rev-parse main; git rev-parse -q --verify mine || :"
	)
	// want is the files that differ from the base, and the number of commits.
	for _, c := range []struct{ name, setup, step, want, conflicts, refusal string }{
		{name: "nothing", step: ":", want: "0"},
		{name: "on the user's branch", setup: "git branch mine; git config commit.gpgSign true", step: "git checkout -q mine; : >new", want: "new 1"},
		{name: "behind its own branch", step: ": >x; git add x; git commit -qm x; git checkout -q HEAD^; : >y", want: "y 2"},
		{name: "stale locks", step: stale + ": >new", want: "new 1"},
		{name: "nested repositories", step: "git init -q 'n*'; : >'n*/f'; git init -q m; git -C m commit -qm x --allow-empty; : >new", want: "new 1"},
		{name: "outside a sparse checkout", setup: "git sparse-checkout set none", step: "mkdir docs; : >docs/new", want: "docs/new 1"},
		{name: "resolved, not staged", step: conflict + "git merge side || echo 3 >a", want: "a 3", conflicts: "a"},
		{name: "markers that a step committed", step: conflict + "git merge side || git commit -qam oops", want: "a 3", conflicts: "a"},
		{name: "markers", step: conflict + "git merge side || :", refusal: "conflict markers in a"},
		{name: "a rebase", step: conflict + "git rebase side || :", refusal: "a rebase was begun"},
		{name: "a lost link", setup: "echo x >a", step: "rm .git", refusal: "no longer a worktree"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := added(t, c.setup)
			before := words(t, w.Repository, users)
			treetest.Sh(t, w.Path, c.step)
			conflicts, err := w.Commit("the work")
			prints(t, w.Repository, users, before)
			if c.refusal != "" {
				if !strings.Contains(fmt.Sprint(err), c.refusal) {
					t.Errorf("got %v", err)
				}
				return
			}
			check(t, err)
			if strings.Join(conflicts, " ") != c.conflicts {
				t.Errorf("conflicts in %v", conflicts)
			}
			_, err = w.Commit("again")
			check(t, err)
			prints(t, w.Path, "git diff --name-only main vernier/one; git rev-list --count main..vernier/one", c.want)
			prints(t, w.Path, "git status -sbuno; git rev-parse -q --verify MERGE_HEAD || :", "## vernier/one")
		})
	}
}

func TestElsewhere(t *testing.T) {
	const commit, back = "echo 1 >>a; git commit -qam x; ", "git checkout -q vernier/one; "
	// What is wanted is the branches, and the numbers of detached commits and of stashes.
	for name, c := range map[string][2]string{
		"amended and reset":          {commit + "git commit -q --amend -m y; " + commit + "git reset -q --hard HEAD^", "[] 0 0"},
		"ended on another branch":    {"git checkout -qb side; " + commit, "[] 0 0"},
		"left another branch":        {"git checkout -qb side; " + commit + back, "[side] 0 0"},
		"merged another branch":      {"git checkout -qb side; " + commit + back + "git merge -q side", "[] 0 0"},
		"looked at the user's":       {"git checkout -q mine; " + back + "git checkout -q --detach mine; " + back, "[] 0 0"},
		"left a detached HEAD":       {"git checkout -q --detach; " + commit + commit + back, "[] 1 0"},
		"stashed":                    {"echo 1 >a; git stash -q; git checkout -qb side; : >n; git stash -qu", "[] 0 2"},
		"stashed, and took it back":  {"echo 1 >a; git stash -q; git stash pop -q", "[] 0 0"},
		"the user stashed meanwhile": {"cd ../../..; echo 2 >b; git stash -q", "[] 0 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := added(t, "git checkout -qb mine; echo m >b; git commit -qam mine; git checkout -q main; echo s >b; git stash -q")
			treetest.Sh(t, w.Path, c[0])
			_, err := w.Commit("the work")
			check(t, err)
			found, err := w.Elsewhere()
			if got := fmt.Sprint(found.Branches, len(found.Detached), len(found.Stashes)); err != nil || got != c[1] {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
}

func TestRemoveClearsWhateverIsLeft(t *testing.T) {
	const own = ".git/worktrees/one"
	for _, damage := range []string{
		"mkdir -p .vernier/worktrees/one/cache/x; chmod 555 .vernier/worktrees/one/cache",
		"rm -r .vernier/worktrees/one",
		"rm .vernier/worktrees/one/.git; echo initializing >" + own + "/locked",
		"rm " + own + "/gitdir; : >" + own + "/commondir; touch -t 202001010000 .git/refs/heads/vernier/one.lock",
	} {
		w := added(t, "")
		treetest.Sh(t, w.Repository, damage)
		for range 2 {
			check(t, w.Remove())
		}
		prints(t, w.Repository, "git branch; find .git .vernier -name 'one*'", "* main")
	}
}

func TestWorktreesAtOnce(t *testing.T) {
	t.Parallel()
	dir := treetest.Project(t, treetest.Committed)
	var wg sync.WaitGroup
	for n := range 8 {
		wg.Go(func() {
			w, _, err := Plan(dir, fmt.Sprint(dir, n), fmt.Sprint("vernier/", n))
			if err == nil {
				err = w.Add()
			}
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
