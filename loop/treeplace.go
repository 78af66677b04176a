package loop

import (
	"fmt"
	"os"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/treeroot"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Trees says where the trees go that vernier makes, and how they get what git ignores.
// Those are worktrees, the trees of branches, and the copies of forks, trials and replays.
type Trees struct {
	// Dir holds a folder for each project's trees. By default they lie in the project's
	// Home or $VERNIER_HOME if one is set, and else under $XDG_STATE_HOME/vernier.
	Dir string
	// Copy holds globs of ignored files, from the project's folder, that each tree gets a copy of.
	Copy []string
	// Setup is shell text that runs in each tree, with the user's own in $VERNIER_SOURCE.
	Setup string
	// Timeout limits the set-up of one tree. The default is 30 minutes.
	Timeout time.Duration
}

// treesRoot returns the folder for the trees of new runs, or "" if they lie with the runs.
func (p *Project) treesRoot() string {
	dir := p.Trees.Dir
	if dir == "" && p.Home == "" && os.Getenv("VERNIER_HOME") == "" {
		dir = treeroot.DefaultDir()
	}
	if dir == "" {
		return ""
	}
	return treeroot.In(dir, runfolder.Root(p.Root()))
}

// MakeTreesRoot creates the folder for the trees of new runs, and returns it. A Copy's Dir belongs there.
// If the default place cannot be written, as in a container with a read-only home, that is Root.
func (p *Project) MakeTreesRoot() (string, error) {
	if err := p.MakeRoot(); err != nil {
		return "", err
	}
	root := p.treesRoot()
	if root == "" {
		return p.Root(), nil
	}
	err := treeroot.Claim(root, runfolder.Root(p.Root()))
	switch {
	case err == nil:
		return root, nil
	case p.Trees.Dir == "" && !disk.MachineFault(err):
		return p.Root(), nil
	}
	return "", fmt.Errorf("cannot make the folder for trees: %w\n`worktree.dir` in the config names another", err)
}

// placeTrees decides where a run's trees are from now on. It makes that folder only for a run that needs one.
func (r *Run) placeTrees(at *journal.Location, needed bool) error {
	at.Trees = r.project.treesRoot()
	walkLoop(r.loop, func(_ string, _ int, step *spec.Step) { needed = needed || step.Worktree })
	if at.Trees == "" || !needed {
		return nil
	}
	root, err := r.project.MakeTreesRoot()
	if root == at.Home {
		r.warnf("%s cannot be made, so the run's trees lie inside the project; "+
			"`worktree.dir` in the config names another place", at.Trees)
		at.Trees = ""
	}
	return err
}

func placeOf(l journal.Location) treeroot.Place { return treeroot.Place{Home: l.Home, Trees: l.Trees} }
