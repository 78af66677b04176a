package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	copier "github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/journal"
)

// packFile, in the part extra, holds a run's commit and all that it adds to the repository.
const packFile = "commit.pack"

// checkOut makes a run's first tree: a repository of its own, as `git clone` would leave it, that borrows the clone's objects.
func checkOut(ctx context.Context, clone, tree string, r *journal.Repository) error {
	if _, err := runGit(
		ctx, gitCall{}, "init", "--quiet", "--template=", "--object-format="+objectFormat(r.Commit), tree,
	); err != nil {
		return err
	}
	refs, err := runGit(ctx, gitCall{dir: clone}, "for-each-ref", "--format=%(objectname) %(refname)",
		"refs/remotes", "refs/tags")
	if err != nil {
		return err
	}
	if refs != "" {
		if err := os.WriteFile(filepath.Join(tree, ".git", "packed-refs"), []byte(refs+"\n"), 0o644); err != nil {
			return err
		}
	}
	if err := borrow(clone, tree); err != nil {
		return err
	}
	if shallow, err := os.ReadFile(filepath.Join(clone, ".git", "shallow")); err == nil {
		if err := os.WriteFile(filepath.Join(tree, ".git", "shallow"), shallow, 0o644); err != nil {
			return err
		}
	}
	config := "[remote \"origin\"]\n\turl = " + configValue(r.URL) + "\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n"
	args := []string{"checkout", "--quiet", "--detach", r.Commit}
	if branch, ok := strings.CutPrefix(r.Ref, "refs/heads/"); ok {
		config += "[branch " + configValue(branch) + "]\n\tremote = origin\n\tmerge = " + configValue(r.Ref) + "\n"
		args = []string{"checkout", "--quiet", "-B", branch, r.Commit}
	}
	f, err := os.OpenFile(filepath.Join(tree, ".git", "config"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(config)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	_, err = runGit(ctx, gitCall{dir: tree}, args...)
	return err
}

func configValue(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
}

func borrow(clone, tree string) error {
	info := filepath.Join(tree, ".git", "objects", "info")
	// The last tells the engine that the repository is vernier's own, so a rollback may move its HEAD.
	for _, dir := range []string{info, filepath.Join(tree, ".git", "refs"), filepath.Join(tree, ".git", "vernier")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(info, "alternates"), []byte(filepath.Join(clone, ".git", "objects")+"\n"), 0o644)
}

// takeGit gives a tree that was made from a checkpoint the .git that travelled:
// the commits, branches, stash and index that the run's steps left.
func (p *place) takeGit(clone string) error {
	if _, err := os.Stat(p.path(partGit, "HEAD")); err != nil {
		return nil //nolint:nilerr // The tree had no repository, or a step has removed it.
	}
	own := filepath.Join(p.tree(), ".git")
	if err := errors.Join(removeAll(own), os.Rename(p.path(partGit), own)); err != nil {
		return err
	}
	return borrow(clone, p.tree())
}

// mendGit fits a .git from another machine to this one's clone and files.
func (p *place) mendGit(ctx context.Context, c *clones) error {
	path := filepath.Join(p.tree(), ".git", "packed-refs")
	if refs, err := os.ReadFile(path); err == nil {
		// The first worker may have seen branches that this one has not.
		kept, whole, err := p.knownRefs(ctx, string(refs))
		if r := p.order.Repository; err == nil && !whole && r != nil {
			if _, err := c.with(ctx, r.URL, func(dir string) error { return fetchAll(ctx, dir, r.URL) }); err != nil {
				return err
			}
			kept, whole, err = p.knownRefs(ctx, string(refs))
		}
		if err == nil && !whole {
			err = os.WriteFile(path, []byte(kept), 0o644)
		}
		if err != nil {
			return err
		}
	}
	// Until the index has the new files' times, git takes them all for changed. This fails for those that are.
	_, _ = runGit(ctx, p.git(), "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
	return nil
}

// knownRefs returns packed refs without those whose objects are missing.
func (p *place) knownRefs(ctx context.Context, packed string) (kept string, whole bool, err error) {
	var refs, ids strings.Builder
	for line := range strings.Lines(packed) {
		if id, _, _ := strings.Cut(line, " "); isCommit(id) {
			refs.WriteString(line)
			ids.WriteString(id + "\n")
		}
	}
	// The refs themselves are not read, so the broken ones do no harm.
	call := p.git()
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
func (p *place) git(env ...string) gitCall {
	return gitCall{dir: p.tree(), env: append(env, "GIT_CEILING_DIRECTORIES="+p.dir)}
}

// commit packs the tree as a commit on top of those that the steps made, and
// returns its id. It leaves the tree's own repository as it is.
func (p *place) commit(ctx context.Context, message string) (id string, err error) {
	own, scratch := filepath.Join(p.tree(), ".git"), p.path("commit")
	defer os.RemoveAll(scratch)
	index, objects := filepath.Join(scratch, "index"), filepath.Join(scratch, "objects")
	if err := errors.Join(os.MkdirAll(filepath.Join(objects, "info"), 0o700), os.MkdirAll(p.path(partExtra), 0o700),
		os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte(filepath.Join(own, "objects")+"\n"), 0o600),
		copier.Copy(filepath.Join(own, "index"), index, copier.Options{PreserveTimes: true})); err != nil {
		return "", err
	}
	call := p.git(
		"GIT_INDEX_FILE="+index,
		"GIT_OBJECT_DIRECTORY="+objects,
		"GIT_LITERAL_PATHSPECS=1",
		"GIT_AUTHOR_NAME=vernier",
		"GIT_AUTHOR_EMAIL=vernier@localhost",
		"GIT_COMMITTER_NAME=vernier",
		"GIT_COMMITTER_EMAIL=vernier@localhost",
	)
	do := func(args ...string) (out string) {
		if err == nil {
			out, err = runGit(ctx, call, args...)
		}
		return out
	}
	do("add", "--all")
	if p.order.Setup != "" && err == nil {
		var others string
		if others, err = p.notTheRuns(do("diff-index", "--cached", "--name-only", "-z", "HEAD")); others != "" {
			call.stdin = strings.NewReader(others)
			do("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD")
		}
	}
	tree := do("write-tree")
	id, headTree, _ := strings.Cut(do("rev-parse", "HEAD", "HEAD^{tree}"), "\n")
	if tree != headTree {
		id = do("commit-tree", "--no-gpg-sign", "-p", id, "-m", message, tree)
	}
	base := p.order.Repository.Commit
	if err != nil || id == base {
		return id, err
	}
	pack, err := os.Create(p.path(partExtra, packFile))
	if err != nil {
		return "", err
	}
	call.stdin, call.stdout = strings.NewReader(fmt.Sprintf("%s\n^%s\n", id, base)), pack
	do("pack-objects", "--quiet", "--revs", "--stdout")
	return id, errors.Join(err, pack.Close())
}

// notTheRuns picks, from paths that each end in a NUL, those that no step has changed. They are the setup's doing.
func (p *place) notTheRuns(paths string) (others string, err error) {
	own := map[string]bool{}
	err = journal.Scan(filepath.Join(p.runDir(), journal.FileName), func(r *journal.Record) {
		var changed []string
		if r.Effects != nil {
			changed = r.Effects.Observation.Changed
		} else if r.Merge != nil {
			changed = r.Merge.Changed
		}
		for _, path := range changed {
			own[path] = true
		}
	})
	var picked strings.Builder
	for path := range strings.SplitSeq(paths, "\x00") {
		// A record spells a name that is not UTF-8 in another way.
		if path != "" && !own[path] && utf8.ValidString(path) {
			picked.WriteString(path + "\x00")
		}
	}
	return picked.String(), err
}
