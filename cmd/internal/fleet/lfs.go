package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
)

// A commit has only a pointer to a file of Git LFS. So the LFS objects that a run adds are kept in the
// part extra, and go wherever its commit goes: to the next worker, into a push and into a pull.

// lfsFolder is where Git LFS keeps its objects, in a .git and in the part extra.
const lfsFolder = "lfs"

// lfsConfig keeps the objects in the tree's own repository, even if the worker's config names a shared folder.
const lfsConfig = "[lfs]\n\tstorage = " + lfsFolder + "\n"

// installLFSHooks gives a new tree that uses Git LFS the hooks that `git clone` would.
// Otherwise Git LFS writes them at the first `git add`, which counts as a change by that step.
func installLFSHooks(ctx context.Context, tree string) {
	call := gitCall{dir: tree}
	if _, err := runGit(ctx, call, "grep", "--cached", "--quiet", "filter=lfs", "--", "*.gitattributes"); err == nil {
		// It fails on a worker without Git LFS, of which the tree's set-up warns.
		_, _ = runGit(ctx, call, "-c", "core.hooksPath="+filepath.Join(tree, ".git", "hooks"), "lfs", "update")
	}
}

// lfsObjects lists the objects in a folder of Git LFS. Each name ends in the object's id.
func lfsObjects(storage string) (objects []file, err error) {
	files, err := list(nil, "objects", filepath.Join(storage, "objects"), everything)
	for _, f := range files {
		if f.mode.IsRegular() && len(path.Base(f.name)) == 2*sha256.Size {
			objects = append(objects, f)
		}
	}
	return objects, err
}

// addLFSObject gives a folder of Git LFS an object, unless it has that.
func addLFSObject(storage string, object file) error {
	to := filepath.Join(storage, object.name)
	if _, err := os.Lstat(to); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return disk.Share(object.path, to)
}

// keepLFSObjects adds to the part extra the objects of the run's trees that its first commit does not have.
func (c *runCopy) keepLFSObjects(ctx context.Context) error {
	if c.request.Repository == nil {
		return nil
	}
	for _, tree := range c.trees() {
		objects, err := lfsObjects(filepath.Join(tree, ".git", lfsFolder))
		if err != nil {
			return err
		}
		for _, object := range objects {
			if c.beganWithLFSObject(ctx, path.Base(object.name)) {
				continue
			}
			if err := addLFSObject(c.path(partExtra, lfsFolder), object); err != nil && !isGone(err) {
				return err
			}
		}
	}
	return nil
}

func (c *runCopy) beganWithLFSObject(ctx context.Context, id string) bool {
	if c.firstLFSObjects == nil {
		c.firstLFSObjects = map[string]bool{}
		// If this fails, more is stored than need be.
		out, _ := runGit(ctx, c.git(), "lfs", "ls-files", "--long", c.request.Repository.Commit)
		for line := range strings.Lines(out) {
			first, _, _ := strings.Cut(line, " ")
			c.firstLFSObjects[first] = true
		}
	}
	return c.firstLFSObjects[id]
}

// giveLFSObjects adds the run's objects to the repository that has the folder dir.
func (c *runCopy) giveLFSObjects(ctx context.Context, dir string) error {
	objects, err := lfsObjects(c.path(partExtra, lfsFolder))
	if err != nil || len(objects) == 0 {
		return err
	}
	_, gitDir := git.Dirs(git.Root(dir))
	configured, _ := runGit(ctx, gitCall{dir: dir}, "config", "lfs.storage") // It fails if that is not set.
	storage := git.Resolve(gitDir, cmp.Or(configured, lfsFolder))
	for _, object := range objects {
		if err := addLFSObject(storage, object); err != nil {
			return err
		}
	}
	return nil
}

// checkLFSObjects refuses an object whose content is not that of its id, which must not get into a user's clone.
func (c *runCopy) checkLFSObjects() error {
	objects, err := lfsObjects(c.path(partExtra, lfsFolder))
	for _, object := range objects {
		content, err := os.Open(object.path)
		if err != nil {
			return err
		}
		sum := sha256.New()
		_, err = io.Copy(sum, content)
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
		if id := path.Base(object.name); hex.EncodeToString(sum.Sum(nil)) != id {
			return fmt.Errorf("the stored run is damaged: the LFS object %s does not match its id", id)
		}
	}
	return err
}

// pushLFSObjects does what the pre-push hook of Git LFS does, in the repository dir that has the run's commit.
func (c *runCopy) pushLFSObjects(ctx context.Context, dir, commit, branch string) error {
	storage, r := c.path(partExtra, lfsFolder), c.request.Repository
	if objects, err := lfsObjects(storage); err != nil || len(objects) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	// Git LFS reads .lfsconfig from HEAD. It gets the one that the run began with, which no step has changed.
	if _, err := runGit(ctx, gitCall{dir: dir}, "update-ref", "--no-deref", "HEAD", r.Commit); err != nil {
		return err
	}
	for key, value := range map[string]string{"lfs.storage": storage, "remote.origin.url": r.URL} {
		if _, err := runGit(ctx, gitCall{dir: dir}, "config", key, value); err != nil {
			return err
		}
	}
	update := fmt.Sprintf("refs/heads/%s %s refs/heads/%[1]s %[3]s\n", branch, commit, r.Commit)
	call := gitCall{dir: dir, stdin: strings.NewReader(update)}
	if _, err := runGit(ctx, call, "lfs", "pre-push", "origin", r.URL); err != nil {
		return outage("its files of Git LFS cannot be sent: %w", err)
	}
	return nil
}
