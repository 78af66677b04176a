// Package worktree makes, commits and removes the git worktree of a run.
// It is the only package that writes to the user's repository.
package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

// Worktree is a git worktree at Path, on a new Branch from the commit Base of the tree at Repository.
type Worktree struct{ Repository, Path, Branch, Base string }

// Check says why no worktree can be made for a workdir, or whether it
// has uncommitted changes, which the worktree would lack.
func Check(workdir string) (dirty bool, err error) {
	top, _, err := worktreeBase(workdir)
	if err != nil {
		return false, err
	}
	status, err := git.Run(top, nil, "status", "--porcelain")
	return status != "", err
}

func worktreeBase(workdir string) (top, commit string, err error) {
	top = git.Root(disk.RealPath(workdir))
	if top == "" {
		return "", "", fmt.Errorf("a worktree needs a git repository, and %s is not in one; "+
			"run `git init` and commit, or run without --worktree", workdir)
	}
	if commit, err = git.Run(top, nil, "rev-parse", "-q", "--verify", "HEAD^{commit}"); err == nil {
		return top, commit, nil
	}
	if _, err := git.Run(top, nil, "rev-parse", "--git-dir"); err != nil {
		return "", "", err
	}
	return "", "", fmt.Errorf("a worktree starts from a commit, and the repository %s has none yet; "+
		"commit first, or run without --worktree", top)
}

// Add checks HEAD out at path on a new branch, and returns the workdir's counterpart in it.
func Add(workdir, path, branch string) (w Worktree, newWorkdir string, err error) {
	if w.Path, err = filepath.Abs(path); err != nil {
		return Worktree{}, "", err
	}
	if w.Repository, w.Base, err = worktreeBase(workdir); err != nil {
		return Worktree{}, "", err
	}
	w.Branch = branch
	defer w.lock()()
	if _, err := git.Run(w.Repository, nil, "worktree", "add", "--quiet", "-b", branch, w.Path, w.Base); err != nil {
		return Worktree{}, "", err
	}
	newWorkdir = filepath.Join(w.Path, strings.TrimPrefix(disk.RealPath(workdir), w.Repository))
	return w, newWorkdir, os.MkdirAll(newWorkdir, 0o777)
}

// lock keeps runs from changing the list of worktrees at once: git fails on
// reading one that is half made. Locking the folder itself leaves no file in it.
func (w Worktree) lock() (unlock func()) {
	_, common := git.Dirs(w.Repository)
	l := flock.New(common, flock.SetFlag(os.O_RDONLY))
	_ = l.Lock() // where folders cannot be locked, git is tried all the same
	return func() { _ = l.Close() }
}

// check fails if the worktree has lost its link to git, which would then act on a repository above it.
func (w Worktree) check() error {
	if own, common := git.Dirs(w.Path); own == common {
		return fmt.Errorf("%s is no longer a worktree of %s; `git worktree repair` there may mend it",
			w.Path, w.Repository)
	}
	return nil
}

func (w Worktree) ref() string { return "refs/heads/" + w.Branch }

// Commit records all that the worktree holds on its branch. If a step has
// switched to another branch, that one does not move.
func (w Worktree) Commit(message string) (committed bool, err error) {
	if err := w.check(); err != nil {
		return false, err
	}
	do := func(args ...string) (out string) {
		if err == nil {
			out, err = git.Run(w.Path, strings.NewReader(strings.TrimSpace(message)+"\n"), args...)
		}
		return out
	}
	do("add", "--all")
	tree := do("write-tree")
	head, headTree, _ := strings.Cut(do("rev-parse", "HEAD", "HEAD^{tree}"), "\n")
	parents := []string{"-p", head}
	if ahead := do("rev-list", "--ignore-missing", "-1", w.ref(), "^"+head); ahead != "" {
		parents = append(parents, "-p", ahead)
	}
	committed = tree != headTree || len(parents) > 2
	if committed {
		args := append([]string{"commit-tree", "--no-gpg-sign", tree}, parents...)
		_, unknown := git.Run(w.Path, nil, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT")
		if unknown != nil {
			args = append([]string{"-c", "user.name=vernier", "-c", "user.email=vernier@localhost"}, args...)
		}
		head = do(args...)
	}
	do("update-ref", "-m", "vernier: commit", w.ref(), head)
	do("symbolic-ref", "HEAD", w.ref())
	return committed && err == nil, err
}

// Unmerged reports whether removing the worktree would lose work.
func (w Worktree) Unmerged() (bool, error) {
	args := []string{"rev-list", "--ignore-missing", "-1", w.ref()}
	if _, err := os.Lstat(w.Path); !errors.Is(err, fs.ErrNotExist) {
		if err := w.check(); err != nil {
			return true, err
		}
		status, err := git.Run(w.Path, nil, "status", "--porcelain", "--untracked-files=normal")
		if err != nil || status != "" {
			return true, err
		}
		head, err := git.Run(w.Path, nil, "rev-parse", "HEAD")
		if err != nil {
			return true, err
		}
		args = append(args, head)
	}
	// The branches of other runs, which share this one's folder, may be pruned too.
	runs := w.Branch
	if folder := path.Dir(w.Branch); folder != "." {
		runs = folder + "/*"
	}
	out, err := git.Run(w.Repository, nil, append(args, "--not", w.Base, "--exclude="+runs, "--branches")...)
	return err != nil || out != "", err
}

// Remove deletes the worktree and its branch, merged or not. Either may be gone already.
func (w Worktree) Remove() error {
	defer w.lock()()
	list, err := git.Run(w.Repository, nil, "worktree", "list", "--porcelain")
	if err != nil {
		return err
	}
	if dir := disk.RealPath(w.Path); strings.Contains(list, "\nworktree "+dir+"\n") {
		if err := disk.RemoveAll(dir); err != nil {
			return err
		}
		if _, err := git.Run(w.Repository, nil, "worktree", "remove", "--force", dir); err != nil {
			return err
		}
	}
	found, err := git.Run(w.Repository, nil, "for-each-ref", w.ref())
	if found != "" {
		_, err = git.Run(w.Repository, nil, "branch", "--quiet", "-D", w.Branch)
	}
	return err
}
