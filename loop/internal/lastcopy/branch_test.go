package lastcopy

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// shell runs a script in dir, with a git that reads no config of this machine's.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "HOME=" + dir, "EMAIL=tester@example.com",
		"GIT_AUTHOR_NAME=Tester", "GIT_COMMITTER_NAME=Tester",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

const firstCommit = `git init -q -b main; seq 20 >a; echo b >b; git add .; git commit -qm first; git tag base`

func TestMerged(t *testing.T) {
	const (
		work = `git checkout -qb vernier/run; echo step >>a; printf '\0one' >c; git add .; git commit -qm one
			git rm -q b; git commit -qm two; git checkout -q main`
		squash   = `git merge -q --squash vernier/run; git commit -qm squashed; `
		editTop  = `{ echo top; cat a; } >new; mv new a; git commit -qam top; `
		onBranch = `git checkout -q vernier/run; `
	)
	for name, c := range map[string]struct {
		then string
		want bool
	}{
		"left alone":                     {`:`, false},
		"merged":                         {`git merge -q vernier/run`, true},
		"squashed":                       {squash, true},
		"squashed onto other edits":      {editTop + squash, true},
		"squashed, and then rewritten":   {squash + `echo all new >a; git commit -qam later`, true},
		"picked one by one":              {editTop + `git cherry-pick base..vernier/run`, true},
		"picked in part":                 {`git cherry-pick vernier/run~`, false},
		"squashed, and then added to":    {squash + onBranch + `echo more >>a; git commit -qam more`, false},
		"squashed with another binary":   {`git merge -q --squash vernier/run; printf '\0two' >c; git commit -qam x`, false},
		"only pushed":                    {`git update-ref refs/remotes/origin/vernier/run vernier/run`, false},
		"merged into another run's":      {`git branch vernier/other vernier/run`, false},
		"squashed on the remote":         {squash + `git update-ref refs/remotes/origin/main main; git reset -q --hard base`, true},
		"brought up to date, squashed":   {editTop + onBranch + `git merge -q --no-edit main; git checkout -q main; ` + squash, true},
		"brought up to date, left alone": {editTop + onBranch + `git merge -q --no-edit main`, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			shell(t, dir, strings.Join([]string{firstCommit, work, c.then}, "\n"))
			if got, err := Merged(dir, "base", "vernier/run"); err != nil || got != c.want {
				t.Errorf("got %v, %v", got, err)
			}
		})
	}
}

func TestAmong(t *testing.T) {
	tree, saved := t.TempDir(), t.TempDir()
	shell(t, tree, firstCommit+`
		echo stashed >b; git stash -q
		git checkout -qb vernier/run; echo on a run >b; git commit -qam run; git checkout -q main
		echo dangling | git hash-object -w --stdin
		echo untracked >twin; echo other >differs`)
	shell(t, saved, `echo b >committed; echo stashed >stashed; echo untracked >twin; : >empty; mkfifo pipe
		echo on a run >run; echo dangling >dangling; echo mine >differs; ln -s nowhere link`)
	files, err := Under(saved, tree)
	if err != nil {
		t.Fatal(err)
	}
	last, err := Among(tree, files)
	for i := range last {
		last[i] = filepath.Base(last[i])
	}
	if err != nil || !slices.Equal(last, []string{"dangling", "differs", "link", "run"}) {
		t.Errorf("the last copies are %v, %v", last, err)
	}
}
