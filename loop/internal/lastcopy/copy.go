package lastcopy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/loop/internal/prepare"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// LeftBehind returns the folders of a branch's copy whose .git has work that no merge carries. In the copy's own, at
// ".", that is a stash or a commit that HEAD does not lead to. In a submodule's it is a stash or any new commit.
func LeftBehind(top, usersTop string) (folders []string, err error) {
	s := survey{top: top, usersTop: usersTop}
	if err := s.submodules("."); err != nil {
		return nil, err
	}
	if err := s.modules(); err != nil {
		return nil, err
	}
	for _, gitDir := range s.withWork {
		// The repository of a submodule can lie inside the .git of the one around it.
		inTop := strings.TrimPrefix(gitDir, disk.RealPath(top))
		folder, _, _ := strings.Cut(inTop+"/", "/.git/")
		folders = append(folders, filepath.Join(".", folder))
	}
	_, beside, err := commitsOfCopy(top)
	if len(beside) > 0 || hasStash(filepath.Join(top, ".git")) {
		folders = append(folders, ".")
	}
	return folders, err
}

// submodules looks at the commits of those that are checked out below folder, and at no file.
func (s *survey) submodules(folder string) error {
	if git.ReadFile(filepath.Join(s.top, folder, ".gitmodules")) == "" {
		return nil
	}
	names, _, err := s.index(folder)
	if err != nil {
		return err
	}
	for _, name := range names {
		dir := filepath.Join(s.top, name)
		if git.Root(dir) != dir {
			continue
		}
		if gitDir, _ := git.Dirs(dir); !prepare.UntouchedClone(gitDir) {
			if err := s.commits(name, disk.RealPath(gitDir)); err != nil {
				return err
			}
		}
		if err := s.submodules(name); err != nil {
			return err
		}
	}
	return nil
}

// commitsOfCopy returns the commits that were made in a private copy, and that are neither pushed nor on a ref of
// the repository that it was made from. They are those that HEAD leads to, and the others, each newest first.
func commitsOfCopy(top string) (onHead, beside []string, err error) {
	gitDir := filepath.Join(top, ".git")
	made, left, err := worktree.CommitsMade(top, gitDir)
	if err != nil {
		return nil, nil, err
	}
	list := func(args ...string) ([]string, error) {
		args = append(args, "--remotes", "--alternate-refs", "--")
		out, err := output(top, append([]string{"rev-list", "--ignore-missing"}, args...)...)
		if err != nil {
			return nil, err
		}
		return withoutBorrowed(gitDir, strings.Fields(out), made)
	}
	if onHead, err = list("HEAD", "--not"); err != nil {
		return nil, nil, err
	}
	beside, err = list(append(left, "--branches", "--tags", "--not", "HEAD")...)
	return onHead, beside, err
}

// withoutBorrowed takes out the commits that a copy began with, on branches that the user has since rebased or deleted.
func withoutBorrowed(gitDir string, commits, made []string) ([]string, error) {
	objects := strings.TrimSpace(git.ReadFile(filepath.Join(gitDir, "objects", "info", "alternates")))
	if len(commits) == 0 || objects == "" {
		return commits, nil
	}
	source := objectFolder{top: filepath.Dir(gitDir), path: objects}
	found, err := source.git(strings.Join(commits, "\n")+"\n", "cat-file", "--batch-check=%(objectname)")
	borrowed := map[string]bool{}
	for line := range strings.SplitSeq(found, "\n") {
		borrowed[line] = !slices.Contains(made, line)
	}
	return slices.DeleteFunc(commits, func(commit string) bool { return borrowed[commit] }), err
}

// InCopy names the commits and stashes that only the private copy at top has, those of its inner repositories
// included. A commit that HEAD leads to counts only if the user lacks a version of a file in it.
func InCopy(top, usersTop string) (names []string, err error) {
	if git.Root(top) != top {
		return nil, nil
	}
	loose, err := OffBranch(top, usersTop)
	if err != nil {
		return nil, err
	}
	for _, l := range loose {
		if l.What == innerCommits {
			names = append(names, l.String())
		}
	}
	if hasStash(filepath.Join(top, ".git")) {
		names = append(names, "a stash")
	}
	onHead, beside, err := commitsOfCopy(top)
	if err != nil {
		return nil, err
	}
	if len(beside) > 0 {
		names = append(names, "commit "+beside[0][:12]+" (not on its HEAD)")
	}
	versions, err := objectFolder{top: top, path: filepath.Join(top, ".git", "objects")}.versions(onHead)
	if err != nil {
		return nil, err
	}
	lacking, err := lacks(usersTop, versions)
	if lacking {
		names = append(names, "commits on its HEAD")
	}
	return names, err
}
