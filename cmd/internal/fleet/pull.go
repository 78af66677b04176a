package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Pulled says what a pull has brought.
type Pulled struct {
	*loop.Result
	// Status is the pool's, which a copy of an unfinished run cannot tell.
	Status journal.Status `json:"status"`
	// Remembered counts the rules that were new to the project's memory.
	Remembered int `json:"remembered"`
	// GivenUp is the work that the run went on without.
	GivenUp []GivenUp `json:"givenUp,omitempty"`
	// Branch, if one was asked for and the run has changed something, is at Commit.
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
}

// pulledMark says that a finished run has been pulled, with how many pieces of work that was given up.
type pulledMark struct {
	GivenUp int `json:"givenUp"`
}

func pulledKey(runID string) string { return "pulled/" + runID }

// Pull makes a run one of the project's, in place of an earlier copy. With
// clone, a folder in a git repository, it also gives that the run's work as a branch.
func (p *Pool) Pull(ctx context.Context, r *Run, project *loop.Project, clone string) (*Pulled, error) {
	return p.pull(ctx, r, project, clone, nil)
}

// pull is Pull. With origin, the run is a trial that began there, and comes to share its checkpoints.
func (p *Pool) pull(
	ctx context.Context, r *Run, project *loop.Project, clone string, origin *loop.Origin,
) (*Pulled, error) {
	if err := project.MakeRoot(); err != nil {
		return nil, err
	}
	scratch, err := disk.NewScratch(project.Root(), "pull-")
	if err != nil {
		return nil, err
	}
	defer scratch.Close() //nolint:errcheck // It holds nothing that is needed.
	here := &runCopy{store: p.store, dir: scratch.Dir}
	if err := here.load(ctx, r.Digest, func(name string) bool { return !within(name, partGit) }); err != nil {
		return nil, p.store.whyUnreadable(ctx, r, err)
	}
	switch {
	case here.request.RunID != r.RunID:
		return nil, fmt.Errorf("the stored run is damaged: %s is of run %s", r.Digest, here.request.RunID)
	case !here.begun():
		return nil, fmt.Errorf("run %s is %s and no worker has begun it, so there is nothing to pull",
			r.RunID, r.Status)
	}
	if err := here.project(project).Unpack(r.RunID, here.path(partPlan)); err != nil {
		return nil, err
	}
	givenUp, err := p.store.givenUp(ctx, r.RunID, r.Digest)
	if err != nil {
		return nil, err
	}
	for i := range givenUp {
		if err := givenUp[i].save(ctx, here, project); err != nil {
			return nil, fmt.Errorf("the work that worker %s gave up: %w", givenUp[i].Worker, err)
		}
	}
	if origin != nil {
		if err := origin.Adopt(here.folder().Path()); err != nil {
			return nil, err
		}
	}
	if err := replace(runfolder.Root(project.Root()).Run(r.RunID), here.folder(), here.path("earlier")); err != nil {
		return nil, err
	}
	pulled := &Pulled{Status: r.Status, GivenUp: givenUp}
	if pulled.Result, err = project.Inspect(r.RunID); err != nil {
		return nil, err
	}
	pulled.OffBranch = here.last.Result.OffBranch
	if pulled.Remembered, err = importMemory(project, here.path(partExtra, memoryFile)); err != nil {
		return pulled, err
	}
	if clone != "" {
		if err := here.branch(ctx, clone, pulled); err != nil {
			return pulled, fmt.Errorf("run %s is here, but has no branch: %w", r.RunID, err)
		}
	}
	if r.Status.Finished() {
		// Without the mark, a prune spares the run. So a store that can only be read still serves a pull.
		_ = p.store.writeJSON(ctx, pulledKey(r.RunID), pulledMark{GivenUp: len(givenUp)})
	}
	return pulled, nil
}

// replace moves a run's folder to where an earlier copy of it may be.
func replace(to, from runfolder.Folder, aside string) error {
	earlier, err := os.ReadFile(to.Journal())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	now, err := os.ReadFile(from.Journal())
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(now, earlier) {
		return fmt.Errorf("%s is not an earlier copy of the pool's run; move it away, and pull again", to)
	}
	if err := refuseEditedCopy(to); err != nil {
		return err
	}
	if err := os.Rename(to.Path(), aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(from.Path(), to.Path())
}

// branch adds the run's commit to a clone. It touches neither HEAD, the index nor a file.
func (c *runCopy) branch(ctx context.Context, clone string, pulled *Pulled) error {
	r, commit := c.request.Repository, c.last.Commit
	switch {
	case r == nil:
		return errors.New("it is a trial of an eval; `vernier diff` gives its patch")
	case !pulled.Status.Finished() && pulled.Status != journal.NeedsHuman && !c.last.Result.Status.Finished():
		return fmt.Errorf("it is %s; `vernier diff` gives its patch so far", pulled.Status)
	case !isCommit(commit) || !isCommit(r.Commit):
		return errors.New("its worker could not commit its tree; `vernier diff` gives its patch")
	case commit == r.Commit:
		return nil
	case git.Root(clone) == "":
		return fmt.Errorf("%s is in no git repository; name a clone of %s with --into", clone, r.URL)
	}
	if _, err := runGit(ctx, gitCall{dir: clone}, "cat-file", "-e", r.Commit); err != nil {
		return fmt.Errorf("%s lacks the commit %.12s of %s, which the run began from; "+
			"`git fetch` there, or name a clone with --into", git.Root(clone), r.Commit, r.URL)
	}
	if err := c.checkLFSObjects(); err != nil {
		return err
	}
	if err := c.giveLFSObjects(ctx, clone); err != nil {
		return err
	}
	name, mover := c.branchName(), "vernier-fleet pull"
	if pulled.Result.Branch.Named {
		// Another run may have the same name for its branch.
		mover += " " + c.request.RunID
	}
	if err := moveBranch(ctx, clone, name, mover, commit, c.path(partExtra, packFile)); err != nil {
		return err
	}
	pulled.Branch, pulled.Commit = name, commit
	return nil
}

// moveBranch sets a branch to a commit of a pack. A branch from an earlier pull moves only if nobody has touched it.
func moveBranch(ctx context.Context, clone, name, reflogMessage, commit, packPath string) error {
	call, ref := gitCall{dir: clone}, "refs/heads/"+name
	found, err := runGit(ctx, call, "for-each-ref", "--format=%(objectname) %(worktreepath)", ref)
	if err != nil {
		return err
	}
	at, checkedOut, _ := strings.Cut(found, " ")
	if at == commit {
		return nil
	}
	lastMove, _ := runGit(ctx, call, "reflog", "show", "-1", "--format=%gs", ref)
	if at != "" && (lastMove != reflogMessage || checkedOut != "") {
		return fmt.Errorf("branch %s is checked out, or has been changed, or is not this run's; "+
			"rename or delete it, and pull again", name)
	}
	if err := addPack(ctx, clone, packPath); err != nil {
		return err
	}
	_, err = runGit(ctx, call, "update-ref", "--create-reflog", "-m", reflogMessage, ref, commit, at)
	return err
}
