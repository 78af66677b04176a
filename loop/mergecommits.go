package loop

import (
	"errors"
	"path/filepath"

	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// bundleOf names the file, in the run's folder, that has the commits which a branch made in its own tree.
func bundleOf(branch string) string {
	return filepath.Join("commits", address.Address(branch).FileName()+".bundle")
}

// movesHead reports whether the commits of branches go on the workdir's HEAD. In the user's own tree they do not.
func (d *driver) movesHead() bool { return d.trees.private() || d.state.Meta.Repository != nil }

// repositoryOf returns the top of a tree, or "" if that has no repository of its own.
func (d *driver) repositoryOf(ref state.Tree) (string, error) {
	tree, err := d.trees.open(ref)
	if err != nil {
		return "", err
	}
	top, err := tree.Top()
	var files git.Files
	if err != nil || !files.IsTop(top) {
		return "", errors.Join(err, files.Err)
	}
	return top, nil
}

// bundleCommits stores the commits that a branch's tree has gained since a checkpoint, and returns the file or "".
func (d *driver) bundleCommits(ref state.Tree, since string) (string, error) {
	top, err := d.repositoryOf(ref)
	if top == "" {
		return "", err
	}
	bundle := bundleOf(ref.Address)
	written, err := worktree.Bundle(top, d.trees.store.Head(since).Commit, filepath.Join(d.dir, bundle))
	if !written {
		return "", err
	}
	return bundle, nil
}

// openBlock takes the checkpoint that the trees of a block's branches are made from. Those borrow
// the workdir's commits, so the workdir first gets any that a branch around the block has made.
func (d *driver) openBlock(ref state.Tree) (checkpoint string, err error) {
	if checkpoint, err = d.trees.before(ref); err != nil || ref.Address == "" || !d.movesHead() {
		return checkpoint, err
	}
	bundle, err := d.bundleCommits(ref, d.state.Checkpoint())
	if bundle == "" {
		return checkpoint, err
	}
	top, err := d.repositoryOf(state.Tree{})
	if top != "" {
		_, err = worktree.Unbundle(top, filepath.Join(d.dir, bundle))
	}
	return checkpoint, err
}

// carryOf returns how to put a branch's commits on the tree around it, or nil if none are to go there.
func (d *driver) carryOf(w *state.Work, m *journal.Merge) (*worktree.Carry, error) {
	b := w.Branch
	if b.Commits == "" || !d.movesHead() {
		return nil, nil
	}
	top, err := d.repositoryOf(w.Tree)
	if top == "" {
		return nil, err
	}
	store := d.trees.store
	carry := &worktree.Carry{Top: top, Base: store.Head(b.Base).Commit, Found: store.Head(m.Before).Commit}
	carry.Tip, err = worktree.Unbundle(top, filepath.Join(d.dir, b.Commits))
	// A fork's repository can lack what the commits build on. Their files are merged all the same.
	if git.Declined(err) {
		return nil, nil
	}
	return carry, err
}
