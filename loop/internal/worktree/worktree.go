// Package worktree makes, commits and removes the git worktree of a run.
// It is the only package that writes to the user's repository.
package worktree

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/treeroot"
)

// Worktree is a git worktree at Path, on a new Branch from the commit Base of the tree at Repository.
type Worktree struct{ Repository, Path, Branch, Base string }

// Check says why no worktree can be made for a workdir. Otherwise it returns the workdir's HEAD,
// and whether it has uncommitted changes, which the worktree would lack.
func Check(workdir string) (head string, dirty bool, err error) {
	var wg sync.WaitGroup
	var baseErr error
	wg.Go(func() { _, head, baseErr = worktreeBase(workdir) })
	status, err := git.Run(workdir, nil, "status", "--porcelain")
	wg.Wait()
	return head, status != "", cmp.Or(baseErr, err)
}

// RelativeRemotes returns the remotes whose address is a relative path, each with the absolute one.
// Git reads such a path from the top of the tree in which it runs, so a worktree cannot reach them.
func RelativeRemotes(workdir string) map[string]string {
	top, remotes := git.Root(disk.RealPath(workdir)), map[string]string{}
	out, _ := git.Run(top, nil, "config", "-z", "--get-regexp", `^remote\..*\.url$`) // It fails if there are none.
	for _, setting := range git.Lines(out) {
		key, url, _ := strings.Cut(setting, "\n")
		if git.AbsoluteURL(top, url) == url {
			continue
		}
		name := strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url")
		// This gives the address as any `insteadOf` has rewritten it.
		url, _ = git.Run(top, nil, "remote", "get-url", "--", name)
		if absolute := git.AbsoluteURL(top, url); absolute != url {
			remotes[name] = absolute
		}
	}
	return remotes
}

func worktreeBase(workdir string) (top, commit string, err error) {
	top = git.Root(disk.RealPath(workdir))
	if top == "" {
		return "", "", fmt.Errorf("a worktree needs a git repository, and %s is not in one; "+
			"run `git init` and commit first", workdir)
	}
	if commit, err = git.Run(top, nil, "rev-parse", "-q", "--verify", "HEAD^{commit}"); err == nil {
		return top, commit, nil
	}
	if _, err := git.Run(top, nil, "rev-parse", "--git-dir"); err != nil {
		return "", "", err
	}
	return "", "", fmt.Errorf("a worktree starts from a commit, and the repository %s has none yet; "+
		"commit first", top)
}

// Plan describes a worktree of a workdir's HEAD, and returns the workdir's counterpart in it. It makes nothing.
func Plan(workdir, path, branch string) (w Worktree, newWorkdir string, err error) {
	w.Branch = branch
	if w.Path, err = filepath.Abs(path); err != nil {
		return Worktree{}, "", err
	}
	if w.Repository, w.Base, err = worktreeBase(workdir); err != nil {
		return Worktree{}, "", err
	}
	return w, filepath.Join(w.Path, strings.TrimPrefix(disk.RealPath(workdir), w.Repository)), nil
}

// Add makes the branch and checks it out. After a failure or a kill, Remove clears what there is of both.
func (w Worktree) Add() error {
	lock, unlock := w.lock()
	defer unlock()
	where := []string{"-b", w.Branch, w.Path, w.Base}
	if w.Named() {
		if err := w.claimBranch(); err != nil {
			return err
		}
		where = []string{w.Path, w.Branch}
	}
	// Set-up fetches LFS files, after the lock is let go.
	args := slices.Concat(git.WithoutLFS, git.WithReflog, []string{"worktree", "add", "--quiet"}, where)
	_, err := git.RunHolding(lock, w.Repository, args...)
	return err
}

// lock keeps runs from changing the list of worktrees at once: git fails on reading one that is half made.
// Locking the git folder itself leaves no file in it. Where that cannot be done, git is tried all the same.
func (w Worktree) lock() (held *os.File, unlock func()) {
	_, common := git.Dirs(w.Repository)
	f, err := os.Open(common)
	if err != nil {
		return nil, func() {}
	}
	_ = disk.Retry(func() error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX) })
	return f, func() {
		// Closing is not enough while a program that git started has the file too.
		_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
		f.Close()
	}
}

func (w Worktree) ref() string { return "refs/heads/" + w.Branch }

// gitDirs returns the worktree's own git folder and the repository's. It fails if the worktree has lost
// its link to those, as git would then act on a repository above it, or on the one that it was copied from.
func (w Worktree) gitDirs() (own, common string, err error) {
	var files git.Files
	own, common = files.Dirs(w.Path)
	linked := own != common && leadsTo(&files, own, w.Path)
	if files.Err == nil && !linked {
		return "", "", fmt.Errorf("%s is no longer a worktree of %s", w.Path, w.Repository)
	}
	return own, common, files.Err
}

// leadsTo reports whether a worktree's git folder names path as its working tree.
func leadsTo(files *git.Files, own, path string) bool {
	return disk.RealPath(workingTreeOf(files, own)) == disk.RealPath(path)
}

// workingTreeOf returns the folder that a worktree's git folder names, or "".
func workingTreeOf(files *git.Files, own string) string {
	link := files.Read(filepath.Join(own, "gitdir"))
	if link == "" {
		return ""
	}
	return filepath.Dir(git.Resolve(own, link))
}

// registration returns the folder in which the repository keeps this worktree's HEAD and index, or "".
func (w Worktree) registration() (string, error) {
	var files git.Files
	_, common := files.Dirs(w.Repository)
	entries, err := os.ReadDir(filepath.Join(common, "worktrees"))
	if disk.MachineFault(err) {
		return "", err
	}
	for _, entry := range entries {
		own := filepath.Join(common, "worktrees", entry.Name())
		if leadsTo(&files, own, w.Path) {
			return own, files.Err
		}
		if entry.Name() != filepath.Base(w.Path) {
			continue
		}
		// It names another folder if it is half made, or if the project was moved or copied.
		// It is that folder's only if the folder names it in turn.
		if theirs, _ := files.Dirs(workingTreeOf(&files, own)); disk.RealPath(theirs) != disk.RealPath(own) {
			return own, files.Err
		}
	}
	return "", files.Err
}

// Follow returns the worktree as it is for the run in a folder, which was last driven in a place.
// That differs from w if the project was moved or copied since.
func (w Worktree) Follow(run runfolder.Folder, was treeroot.Place) (Worktree, error) {
	trees, _, err := was.Of(run)
	if err != nil {
		return w, err
	}
	home, oldHome := string(run.Root()), was.Home
	if was.Trees == "" {
		oldHome = filepath.Dir(filepath.Dir(w.Path))
	}
	if oldHome != home && disk.Within(oldHome, w.Repository) {
		w.Repository = cmp.Or(git.Root(home), home)
	}
	w.Path = filepath.Join(trees.Worktrees(), filepath.Base(w.Path))
	return w, nil
}

// Relink makes a worktree that was moved or copied with its repository belong to that one again.
// Unlike `git worktree repair`, it writes nothing to the original.
func (w Worktree) Relink() error {
	if _, err := os.Lstat(w.Path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	own, err := w.registration()
	if err != nil {
		return err
	}
	if own == "" {
		return fmt.Errorf("%s is no worktree of %s", w.Path, w.Repository)
	}
	if linked, _, err := w.gitDirs(); err == nil && disk.RealPath(linked) == disk.RealPath(own) {
		return nil
	}
	link := filepath.Join(w.Path, ".git")
	if err := disk.WriteFile(filepath.Join(own, "gitdir"), []byte(link+"\n"), 0o666); err != nil {
		return err
	}
	return disk.WriteFile(link, []byte("gitdir: "+own+"\n"), 0o666)
}

// Remove deletes the worktree, its branch and its kept commits, merged or not. Each may be gone already, or half made.
// A branch that is not the run's own stays.
func (w Worktree) Remove() error { return w.remove(true) }

// RemoveTree is Remove, but leaves the branch.
func (w Worktree) RemoveTree() error { return w.remove(false) }

func (w Worktree) remove(withBranch bool) error {
	lock, unlock := w.lock()
	defer unlock()
	own, err := w.registration()
	if err != nil {
		return err
	}
	// `git worktree remove` refuses one whose making was cut short, and a read-only folder defeats it.
	if err := disk.RemoveAll(w.Path); err != nil {
		return err
	}
	if own != "" {
		if err := disk.RemoveAll(own); err != nil {
			return err
		}
		_ = os.Remove(filepath.Dir(own)) // Like git, leave no empty list.
	}
	var files git.Files
	if !files.IsTop(w.Repository) {
		return files.Err
	}
	if err := w.dropKept(); err != nil || !withBranch {
		return err
	}
	if owns, err := w.OwnsBranch(); !owns {
		return err
	}
	_, common := files.Dirs(w.Repository)
	if err := removeStaleLocks(filepath.Join(common, w.ref())); err != nil {
		return err
	}
	found, err := git.Run(w.Repository, nil, "for-each-ref", w.ref())
	if found != "" {
		_, err = git.RunHolding(lock, w.Repository, "branch", "--quiet", "-D", w.Branch)
	}
	return err
}

// Untouched reports whether the branch is missing, or still where it began.
func (w Worktree) Untouched() (bool, error) {
	tip, err := git.Run(w.Repository, nil, "for-each-ref", "--format=%(objectname)", w.ref())
	if git.Declined(err) || errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return tip == "" || tip == w.Base, err
}

// lockPatience is how long a git command at work is expected to hold a lock.
const lockPatience = 2 * time.Second

// removeStaleLocks removes the locks that a killed git has left on files that are a run's alone.
func removeStaleLocks(files ...string) error {
	for _, file := range files {
		lock, waited := file+".lock", time.Now()
		for {
			info, err := os.Lstat(lock)
			if err != nil {
				break
			}
			if time.Since(info.ModTime()) > lockPatience || time.Since(waited) > lockPatience {
				if err := os.Remove(lock); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
				break
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
}
