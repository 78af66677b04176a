package lastcopy

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestOffBranch(t *testing.T) {
	const (
		project = `git config --global protocol.file.allow always
			mkdir lib app; cd lib; ` + firstCommit + `; cd ../app; echo '*.log' >.gitignore; ` + firstCommit + `
			git submodule -q add ../lib lib; git commit -qm lib; git worktree add -q ../tree; cd ../tree; `
		checkOut = `git submodule -q update --init; `
		commit   = checkOut + `echo work >>lib/a; git -C lib commit -qam work; `
		commits  = `[lib (commits that only this inner repository has)]`
	)
	for name, c := range map[string]struct{ then, want string }{
		"nothing":                  {`echo built >out.log`, `[]`},
		"a clean submodule":        {checkOut, `[]`},
		"files":                    {`echo work >>a; mkdir new; echo work >new/c`, `[a (not committed) new/c (not committed)]`},
		"a hidden edit":            {`git update-index --skip-worktree a b; echo work >>a`, `[a (not committed)]`},
		"an empty submodule's":     {`echo work >lib/c`, `[lib (` + innerFiles + `)]`},
		"a submodule's file":       {checkOut + `echo work >lib/c`, `[lib/c (not committed)]`},
		"a submodule's commit":     {commit + `git commit -qam lib`, commits},
		"a submodule's stash":      {checkOut + `echo work >>lib/a; git -C lib stash -q`, commits},
		"a removed submodule's":    {commit + `git rm -qf lib; git commit -qm gone`, commits},
		"a commit that was pushed": {commit + `git -C lib push -q origin HEAD:refs/heads/work`, `[]`},
		"a commit that was taken":  {commit + `git -C ../app/lib fetch -q "$PWD/lib" HEAD:refs/heads/work`, `[]`},
		"a clean clone":            {`git clone -q ../lib new`, `[]`},
		"a repository's file":      {`git init -q new; echo work >new/c`, `[new/c (not committed)]`},
		"a repository's commit": {
			`git init -q new; git -C new commit -q --allow-empty -m work; git add new 2>/dev/null; git commit -qm new`,
			`[new (` + innerCommits + `)]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, _ := filepath.EvalSymlinks(t.TempDir())
			shell(t, dir, project+c.then)
			loose, err := OffBranch(filepath.Join(dir, "tree"), filepath.Join(dir, "app"))
			if err != nil || fmt.Sprint(loose) != c.want {
				t.Errorf("got %v, %v", loose, err)
			}
		})
	}
}
