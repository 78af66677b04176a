package history

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/lastcopy"
)

// bundles finds, in a run's records, the bundles of commits that no merge has put on a HEAD.
type bundles struct {
	kept []bundle
	// seen are the checkpoints that steps and merges have left, in order.
	seen []seenTree
}

type seenTree struct{ address, checkpoint string }

type bundle struct {
	// file is relative to the run's folder.
	file, branch string
	// delivered are checkpoints whose files the tree around the branch has had.
	delivered []string
}

func (b *bundles) add(r *journal.Record) {
	ofBranch := func(k bundle) bool { return k.branch == r.Address }
	switch {
	case r.Effects != nil:
		b.seen = append(b.seen, seenTree{r.Address, r.Effects.After})
	case r.Ended != nil && r.Ended.Checkpoint+r.Ended.Commits != "":
		b.seen = append(b.seen, seenTree{r.Address + "/", r.Ended.Checkpoint})
		// A run that is stopped may never come to the merge.
		if r.Ended.Commits != "" {
			b.kept = append(slices.DeleteFunc(b.kept, ofBranch), bundle{file: r.Ended.Commits, branch: r.Address})
		}
	case r.Merge != nil:
		b.kept = slices.DeleteFunc(b.kept, ofBranch)
		if r.Merge.SavedCommits != "" {
			delivered := []string{r.Merge.Before}
			if r.Merge.Merged {
				delivered = append(delivered, b.lastTreeOf(r.Address))
			}
			b.kept = append(b.kept, bundle{r.Merge.SavedCommits, r.Address, delivered})
		}
		b.seen = append(b.seen, seenTree{r.Address, r.Merge.After})
	}
}

func (b *bundles) lastTreeOf(branch string) string {
	for _, tree := range slices.Backward(b.seen) {
		if tree.checkpoint != "" && (tree.address == branch || strings.HasPrefix(tree.address, branch+"/")) {
			return tree.checkpoint
		}
	}
	return ""
}

// inCommits looks at the repositories of the run's private copies, and at the bundles of its branches.
func (h *holdings) inCommits() (string, error) {
	usersTop := cmp.Or(git.Root(h.usersWorkdir()), h.usersWorkdir())
	copies, err := h.copies()
	if err != nil {
		return "", err
	}
	var reasons []string
	for _, top := range copies {
		names, err := lastcopy.InCopy(top, usersTop)
		if err != nil {
			return "", err
		}
		if len(names) > 0 {
			reasons = append(reasons, fmt.Sprintf("only its copy %s has %s", top, firstOf(names)))
		}
	}
	store := checkpoint.Open(h.folder.Checkpoints())
	var files []lastcopy.Bundle
	// A branch inside another ends first, and builds on that one's commits.
	for _, b := range slices.Backward(h.bundles.kept) {
		path := h.folder.Path(b.file)
		if _, err := os.Lstat(path); absent(err) {
			continue
		}
		files = append(files, lastcopy.Bundle{Path: path, Delivered: func(v lastcopy.Version) bool {
			return slices.ContainsFunc(b.delivered, func(id string) bool { return hasVersion(store, id, v) })
		}})
	}
	last, err := lastcopy.AmongBundles(usersTop, git.Root(h.meta.Workdir), files)
	if len(last) > 0 {
		slices.Sort(last)
		reasons = append(reasons, "it has the only copy of the commits in "+firstOf(last))
	}
	return strings.Join(reasons, "; "), err
}

// hasVersion reports whether a checkpoint has a version of a file. One that cannot be read has none.
func hasVersion(store *checkpoint.Store, id string, v lastcopy.Version) bool {
	m, err := store.Manifest(id)
	if err != nil {
		return false
	}
	found, err := store.FindPath(m.Listing(), v.Path)
	return err == nil && found.ID == checkpoint.ParseSum(v.Blob)
}
