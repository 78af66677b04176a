package loop

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
)

// lockFolder keeps the runs of other projects, whose lock files are elsewhere, out of the run's tree.
// It locks a folder that is there already, and so writes nothing.
func (r *Run) lockFolder() error {
	tree, err := r.trees.open(state.Tree{})
	if errors.Is(err, os.ErrNotExist) {
		return nil // The run can only be cancelled.
	}
	if err != nil {
		return err
	}
	top, err := tree.Top()
	if err != nil {
		return err
	}
	// In a repository, `flock .` is left to the user's scripts, and .git itself stands for the list of worktrees.
	var files git.Files
	folder := top
	if own, common := files.Dirs(top); own != common {
		folder = own
	} else if files.IsTop(top) {
		folder = filepath.Join(own, "refs")
	}
	f, err := os.Open(folder)
	err = cmp.Or(files.Err, err)
	if err != nil {
		return ignoreMissing(err)
	}
	r.folderLock = f
	how := syscall.LOCK_SH
	if writes(r.loop) {
		how = syscall.LOCK_EX
	}
	// A run that has just ended lets go of its locks one after another.
	for range 25 {
		// Where folders cannot be locked, only the runs of one project are kept apart.
		if !errors.Is(syscall.Flock(int(f.Fd()), how|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
			return r.supervisor.Hold(f)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return fmt.Errorf("%w: a run of another project works in %s", &journal.HeldError{}, top)
}
