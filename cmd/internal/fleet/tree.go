package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/journal"
)

// checkOut makes a run's first tree: a repository of its own, as `git clone` would leave it,
// that uses the clone's objects.
func checkOut(ctx context.Context, clone, tree string, r *journal.Repository) error {
	if err := initBorrowing(ctx, tree, clone, r.Commit); err != nil {
		return err
	}
	gitDir := filepath.Join(tree, ".git")
	refs, err := packedRefs(ctx, clone, "refs/remotes", "refs/tags")
	if err != nil {
		return err
	}
	if refs != "" {
		if err := os.WriteFile(filepath.Join(gitDir, "packed-refs"), []byte(refs), 0o644); err != nil {
			return err
		}
	}
	config, err := os.ReadFile(filepath.Join(gitDir, "config"))
	if err != nil {
		return err
	}
	config = fmt.Appendf(config, lfsConfig+remoteConfig, configValue(r.URL))
	args := []string{"checkout", "--quiet", "--detach", r.Commit}
	if branch, ok := strings.CutPrefix(r.Ref, "refs/heads/"); ok {
		config = fmt.Appendf(config, branchConfig, configValue(branch), configValue(r.Ref))
		args = []string{"checkout", "--quiet", "-B", branch, r.Commit}
	}
	if err := os.WriteFile(filepath.Join(gitDir, "config"), config, 0o644); err != nil {
		return err
	}
	if _, err := runGit(ctx, gitCall{dir: tree}, args...); err != nil {
		return err
	}
	installLFSHooks(ctx, tree)
	return nil
}

// The sections that `git clone` adds to a repository's config.
const (
	remoteConfig = "[remote \"origin\"]\n\turl = %s\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n"
	branchConfig = "[branch %s]\n\tremote = origin\n\tmerge = %s\n"
)

func configValue(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

// initBorrowing makes an empty repository in dir that reads a clone's objects, among which is the commit.
func initBorrowing(ctx context.Context, dir, clone, commit string) error {
	if err := initRepository(ctx, dir, commit); err != nil {
		return err
	}
	if err := shareObjects(clone, dir); err != nil {
		return err
	}
	shallow, err := os.ReadFile(filepath.Join(clone, ".git", "shallow"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, ".git", "shallow"), shallow, 0o644)
}

// shareObjects lets a tree's repository read the clone's objects.
func shareObjects(clone, tree string) error {
	gitDir := filepath.Join(tree, ".git")
	// The last tells the engine that the repository is vernier's own, so a rollback may move its HEAD.
	for _, dir := range []string{"objects/info", "refs", "vernier"} {
		if err := os.MkdirAll(filepath.Join(gitDir, dir), 0o755); err != nil {
			return err
		}
	}
	return writeAlternates(filepath.Join(gitDir, "objects"), filepath.Join(clone, ".git", "objects"))
}

// writeAlternates has git look in the folder other for what the folder objects lacks.
func writeAlternates(objects, other string) error {
	return os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte(other+"\n"), 0o644)
}

// restoreGit gives a tree that was made from a checkpoint the stored .git:
// the commits, branches, stash and index that the run's steps left.
func (c *runCopy) restoreGit(ctx context.Context, clone string) error {
	if _, err := os.Stat(c.path(partGit, "HEAD")); err != nil {
		return nil //nolint:nilerr // The tree had no repository, or a step has removed it.
	}
	gitDir := filepath.Join(c.tree(), ".git")
	if err := disk.RemoveAll(gitDir); err != nil {
		return err
	}
	if err := os.Rename(c.path(partGit), gitDir); err != nil {
		return err
	}
	if err := shareObjects(clone, c.tree()); err != nil {
		return err
	}
	return c.giveLFSObjects(ctx, c.tree())
}

// repairGit fits a .git from another machine to this one's clone and files.
func (c *runCopy) repairGit(ctx context.Context, clones *clones) error {
	if err := c.dropMissingRefs(ctx, clones); err != nil {
		return err
	}
	// Until the index has the new files' times, git takes them all for changed. This fails for those that are.
	_, _ = runGit(ctx, c.git(), "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
	return nil
}

// dropMissingRefs removes the packed refs whose objects this worker lacks even after
// a fetch. The run's first worker may have seen branches that are gone now.
func (c *runCopy) dropMissingRefs(ctx context.Context, clones *clones) error {
	path := filepath.Join(c.tree(), ".git", "packed-refs")
	refs, err := os.ReadFile(path)
	if err != nil {
		return nil //nolint:nilerr // There are no packed refs.
	}
	kept, whole, err := c.knownRefs(ctx, string(refs))
	if err != nil || whole {
		return err
	}
	if r := c.request.Repository; r != nil {
		if _, err := clones.with(ctx, r.URL, func(dir string) error { return fetchAll(ctx, dir, r.URL) }); err != nil {
			return err
		}
		kept, whole, err = c.knownRefs(ctx, string(refs))
		if err != nil || whole {
			return err
		}
	}
	return os.WriteFile(path, []byte(kept), 0o644)
}

// knownRefs returns packed refs without those whose objects are missing.
func (c *runCopy) knownRefs(ctx context.Context, packed string) (kept string, whole bool, err error) {
	var refs, ids strings.Builder
	for line := range strings.Lines(packed) {
		if id, _, _ := strings.Cut(line, " "); isCommit(id) {
			refs.WriteString(line)
			ids.WriteString(id + "\n")
		}
	}
	// The refs themselves are not read, so the broken ones do no harm.
	call := c.git()
	call.stdin = strings.NewReader(ids.String())
	out, err := runGit(ctx, call, "cat-file", "--batch-check")
	answers := strings.Split(out, "\n")
	var known strings.Builder
	for line := range strings.Lines(refs.String()) {
		if len(answers) > 0 {
			if !strings.HasSuffix(answers[0], " missing") {
				known.WriteString(line)
			}
			answers = answers[1:]
		}
	}
	return known.String(), known.Len() == refs.Len(), err
}

// git is for a call in the tree. If a step has removed its .git, git must not look further up.
func (c *runCopy) git(env ...string) gitCall {
	return gitCall{dir: c.tree(), env: append(env, "GIT_CEILING_DIRECTORIES="+c.dir)}
}
