package fleet

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	copier "github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/internal/git"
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

// commit packs the tree as a commit on top of those that the steps made, and
// returns its id. It leaves the tree's own repository as it is.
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
