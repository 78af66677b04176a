package fleet

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	copier "github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// packFile, in the part extra, holds a run's commit and all that it adds to the repository.
const packFile = "commit.pack"

// author is a person as git knows them.
type author struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// authorIn returns who git takes for the author of a commit in dir, or nil.
func authorIn(ctx context.Context, dir string) *author {
	ident, err := git.Output(ctx, dir, "-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT")
	if err != nil {
		return nil
	}
	name, rest, _ := strings.Cut(ident, " <")
	email, _, _ := strings.Cut(rest, ">")
	return &author{name, email}
}

// commit packs the tree as a commit on top of those that the steps made, and returns its id.
// It notes in the result what that commit cannot hold. It leaves the tree's own repository as it is.
func (c *runCopy) commit(ctx context.Context, result *loop.Result) (string, error) {
	scratch := c.path("commit")
	defer os.RemoveAll(scratch)
	call, err := c.scratchGit(scratch)
	if err != nil {
		return "", err
	}
	if _, err := runGit(ctx, call, "add", "--all"); err != nil {
		return "", err
	}
	if c.request.Setup != "" {
		if err := c.unstageSetup(ctx, call); err != nil {
			return "", err
		}
	}
	if result.OffBranch, err = c.inSubmodules(ctx, call); err != nil {
		return "", err
	}
	tree, err := runGit(ctx, call, "write-tree")
	if err != nil {
		return "", err
	}
	head, err := runGit(ctx, call, "rev-parse", "HEAD", "HEAD^{tree}")
	if err != nil {
		return "", err
	}
	id, headTree, _ := strings.Cut(head, "\n")
	if tree != headTree {
		closing := call
		message := cmp.Or(result.CommitMessage, "Run loop "+result.LoopID+"\n\nvernier run "+result.RunID)
		closing.stdin = strings.NewReader(message + "\n")
		if by := c.request.Author; by != nil && result.CommitMessage != "" {
			closing.env = append(slices.Clip(call.env), "GIT_AUTHOR_NAME="+by.Name, "GIT_AUTHOR_EMAIL="+by.Email)
		}
		id, err = runGit(ctx, closing, "commit-tree", "--no-gpg-sign", "-p", id, tree)
	}
	base := c.request.Repository.Commit
	if err != nil || id == base {
		return id, err
	}
	if err := os.MkdirAll(c.path(partExtra), 0o700); err != nil {
		return "", err
	}
	return id, writePack(ctx, call, c.path(partExtra, packFile), []string{id, "^" + base})
}

// inSubmodules lists the submodules and nested repositories in which steps have changed files.
func (c *runCopy) inSubmodules(ctx context.Context, call gitCall) (off []journal.OffBranch, err error) {
	staged, err := runGit(ctx, call, "ls-files", "--stage", "-z")
	if err != nil {
		return nil, err
	}
	var changed []string
	for entry := range strings.SplitSeq(staged, "\x00") {
		about, folder, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(about, gitlinkMode) {
			continue
		}
		if changed == nil {
			bySteps, err := c.changedBySteps()
			if err != nil {
				return nil, err
			}
			changed = slices.AppendSeq([]string{}, maps.Keys(bySteps))
		}
		if slices.ContainsFunc(changed, func(path string) bool { return within(path, folder) }) &&
			!isPublished(ctx, filepath.Join(c.tree(), folder)) {
			why := "it is a repository of its own, and its changes are in no commit of its remote"
			off = append(off, journal.OffBranch{Kind: stored.OffPath, Name: folder, Why: why})
		}
	}
	return off, nil
}

// gitlinkMode begins the line of a submodule in git's index.
const gitlinkMode = "160000 "

// isPublished reports whether a repository's files are those of a commit that one of its remotes has.
func isPublished(ctx context.Context, dir string) bool {
	call := gitCall{dir: dir}
	uncommitted, err := runGit(ctx, call, "--no-optional-locks", "status", "--porcelain")
	if err != nil || uncommitted != "" {
		return false
	}
	unpushed, err := runGit(ctx, call, "rev-list", "-1", "HEAD", "--not", "--remotes", "--tags")
	return err == nil && unpushed == ""
}

// scratchGit is for calls in the tree that write their index and their objects to the folder scratch.
func (c *runCopy) scratchGit(scratch string) (gitCall, error) {
	gitDir := filepath.Join(c.tree(), ".git")
	index, objects := filepath.Join(scratch, "index"), filepath.Join(scratch, "objects")
	if err := os.MkdirAll(filepath.Join(objects, "info"), 0o700); err != nil {
		return gitCall{}, err
	}
	if err := writeAlternates(objects, filepath.Join(gitDir, "objects")); err != nil {
		return gitCall{}, err
	}
	if err := copier.Copy(filepath.Join(gitDir, "index"), index, copier.Options{PreserveTimes: true}); err != nil {
		return gitCall{}, err
	}
	return c.git(
		"GIT_INDEX_FILE="+index, "GIT_OBJECT_DIRECTORY="+objects, "GIT_LITERAL_PATHSPECS=1",
		"GIT_AUTHOR_NAME=vernier", "GIT_AUTHOR_EMAIL=vernier@localhost",
		"GIT_COMMITTER_NAME=vernier", "GIT_COMMITTER_EMAIL=vernier@localhost",
	), nil
}

// unstageSetup takes out of the index the changes that no step made. The setup command made those.
func (c *runCopy) unstageSetup(ctx context.Context, call gitCall) error {
	staged, err := runGit(ctx, call, "diff-index", "--cached", "--name-only", "-z", "HEAD")
	if err != nil {
		return err
	}
	bySteps, err := c.changedBySteps()
	if err != nil {
		return err
	}
	var bySetup strings.Builder
	for path := range strings.SplitSeq(staged, "\x00") {
		// A record spells a name that is not UTF-8 in another way, so such a file is always kept.
		if path != "" && !bySteps[path] && utf8.ValidString(path) {
			bySetup.WriteString(path + "\x00")
		}
	}
	if bySetup.Len() == 0 {
		return nil
	}
	call.stdin = strings.NewReader(bySetup.String())
	_, err = runGit(ctx, call, "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD")
	return err
}

func (c *runCopy) changedBySteps() (map[string]bool, error) {
	paths := map[string]bool{}
	err := journal.Scan(c.folder().Journal(), func(r *journal.Record) {
		var changed []string
		if r.Effects != nil {
			changed = r.Effects.Observation.Changed
		} else if r.Merge != nil {
			changed = r.Merge.Changed
		}
		for _, path := range changed {
			paths[path] = true
		}
	})
	return paths, err
}
