package loop

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	copier "github.com/otiai10/copy"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/treeroot"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
)

// bringTrees gives a run in a copy of its project trees of its own. It only reads those of the original.
// They are copied if they still are as the run left them, and otherwise made from its last checkpoints.
func (r *Run) bringTrees(m *move) error {
	old, workdir := m.from.Trees, r.state.Workdir
	ownTree := disk.Within(workdir, old)
	if err := r.placeTrees(&m.to, ownTree); err != nil {
		return err
	}
	trees := r.newTrees(m.to, workdir)
	last, err := trees.store.Manifest(r.state.Checkpoint())
	if err != nil {
		return err
	}
	top, current := strings.TrimSuffix(filepath.Clean(workdir), "/"+string(last.Prefix)), r.originalIsNoFurther(m)
	if branches := runfolder.Root(old).Run(r.ID()).Trees(); current && exists(branches) {
		if err := copyTree(branches, m.path(branches)); err != nil {
			return err
		}
	}
	if !ownTree {
		return nil
	}
	m.newTree = true
	if current && exists(top) {
		return copyTree(top, m.path(top))
	}
	r.warnf("its tree in %s has gone on without this copy of the project, "+
		"or is gone; a new one is made from the run's last checkpoint", top)
	source := r.state.Meta.Source
	if w := r.state.Meta.Worktree; w != nil {
		source = w.Repository
	}
	from, err := workspace.Open(trees.store, m.path(source), workspace.Options{})
	if err != nil {
		return err
	}
	if _, err := from.Materialize(r.state.Checkpoint(), m.path(top)); err != nil || r.state.Meta.Worktree == nil {
		return err
	}
	// The repository has the worktree's HEAD and index, and is linked to it next.
	return disk.RemoveAll(filepath.Join(m.path(top), ".git"))
}

// originalIsNoFurther reports whether the original of a copied run is gone, or has the same records.
func (r *Run) originalIsNoFurther(m *move) bool {
	theirs, err := os.ReadFile(treeroot.HomeOf(m.from.Trees).Run(r.ID()).Journal())
	ours, oursErr := os.ReadFile(runfolder.Folder(r.dir).Journal())
	return errors.Is(err, os.ErrNotExist) || cmp.Or(err, oursErr) == nil && bytes.Equal(theirs, ours)
}

// copyTree replaces what an earlier try may have left.
func copyTree(from, to string) error {
	if err := disk.RemoveAll(to); err != nil {
		return err
	}
	onlyFiles := func(info os.FileInfo, _, _ string) (bool, error) { return info.Mode()&os.ModeSocket != 0, nil }
	if err := copier.Copy(from, to, copier.Options{PreserveTimes: true, Skip: onlyFiles}); err != nil {
		return fmt.Errorf("cannot copy the run's tree: %w", err)
	}
	return nil
}
