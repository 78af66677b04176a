package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/vernier-loops/vernier/journal"
)

// fetchTimeout ends a fetch that hangs, so that it is tried again.
const fetchTimeout = 30 * time.Minute

const (
	cloneLockSuffix = ".lock"
	// borrowsFile, in a run's copy, names the clone whose objects its tree borrows.
	borrowsFile = "borrows"
)

// clones are a worker's copies of repositories. They have no files checked out: trees borrow their objects.
type clones struct {
	dir string
	// locks maps each clone's folder to a channel that holds its one token.
	locks sync.Map
}

// with calls use while no other run changes the clone of a URL.
func (c *clones) with(ctx context.Context, url string, use func(dir string) error) (string, error) {
	dir := filepath.Join(c.dir, cloneName(url))
	entry, _ := c.locks.LoadOrStore(dir, make(chan struct{}, 1))
	lock := entry.(chan struct{})
	select {
	case lock <- struct{}{}:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	defer func() { <-lock }()
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return "", err
	}
	// This keeps a prune out, and its time says when the clone was last used.
	file := flock.New(dir + cloneLockSuffix)
	if _, err := file.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", err
	}
	defer file.Close()
	if err := os.Chtimes(file.Path(), time.Time{}, time.Now()); err != nil {
		return "", err
	}
	return dir, use(dir)
}

func cloneName(url string) string {
	sum := sha256.Sum256([]byte(url))
	return fmt.Sprintf("%x", sum[:12])
}

// withCommit returns a clone that has the repository's commit. It fetches only if it must.
// No prune takes the clone while the folder copyDir lasts.
func (c *clones) withCommit(ctx context.Context, r *journal.Repository, copyDir string) (string, error) {
	if r == nil || !isCommit(r.Commit) {
		return "", errors.New("the stored run is damaged: it names no commit")
	}
	if err := os.WriteFile(filepath.Join(copyDir, borrowsFile), []byte(cloneName(r.URL)), 0o600); err != nil {
		return "", err
	}
	// The ref says that all the commit's objects are there, and keeps them.
	ref := "refs/vernier/" + r.Commit
	return c.with(ctx, r.URL, func(dir string) error {
		if _, err := os.Stat(filepath.Join(dir, ".git", ref)); err == nil {
			return nil
		}
		if err := initRepository(ctx, dir, r.Commit); err != nil {
			return err
		}
		if err := fetchAll(ctx, dir, r.URL); err != nil {
			return err
		}
		call := gitCall{dir: dir}
		if _, err := runGit(ctx, call, "rev-list", "--quiet", "--objects", r.Commit, "--not", "--all"); err != nil {
			// No branch or tag has the commit.
			if err := fetch(ctx, dir, r.URL, r.Commit); err != nil {
				return fmt.Errorf("cannot get commit %s: %w", r.Commit, err)
			}
		}
		_, err := runGit(ctx, call, "update-ref", ref, r.Commit)
		return err
	})
}

func fetchAll(ctx context.Context, dir, url string) error {
	return fetch(ctx, dir, url, "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
}

func fetch(ctx context.Context, dir, url string, refs ...string) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	// No object may go, as a tree may be borrowing it.
	args := []string{
		"fetch", "--quiet", "--prune", "--update-shallow", "--no-auto-gc", "--no-recurse-submodules", "--", url,
	}
	if _, err := runGit(ctx, gitCall{dir: dir}, append(args, refs...)...); err != nil {
		return outage("cannot fetch the repository %s: %w", url, err)
	}
	return nil
}
