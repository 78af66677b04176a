package loop

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
	"github.com/vernier-loops/vernier/loop/spec"
)

// asksForWorktree reports whether the options ask for what only a worktree gives. A copy too can have a branch.
func (o Options) asksForWorktree() bool { return o.Worktree || o.Base != "" }

// inWorktree reports whether Start makes a worktree. A pool's worker has a tree of its own already.
func (pl *Plan) inWorktree() bool {
	namesBranch := pl.options.Branch != "" || pl.Loop.Branch != nil
	return (pl.options.asksForWorktree() || namesBranch) && pl.repository == nil
}

// checkAskedWorktree checks a worktree that the options ask for. CheckWorkdir checks one that only
// a named branch implies, since a trial, a replay and a pool make that branch in a tree of their own.
func (pl *Plan) checkAskedWorktree() {
	if !pl.options.asksForWorktree() {
		return
	}
	if err := pl.checkWorktree(); err != nil {
		pl.fault(err)
	}
}

// checkWorktree says why the worktree or its branch could not be made, or would lack what the loop reads.
func (pl *Plan) checkWorktree() error {
	if info, err := os.Stat(pl.Workdir); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // The plan has that fault already.
	}
	cause := "--worktree"
	switch o := pl.options; {
	case o.Worktree:
	case o.Branch != "":
		cause = "--branch"
	case o.Base != "":
		cause = "--base"
	default:
		cause = "the loop has `branch`"
	}
	base, dirty, err := worktree.Check(pl.Workdir)
	if err != nil {
		return fmt.Errorf("%s: %w", cause, err)
	}
	if pl.options.Base != "" {
		if base, err = worktree.ResolveBase(pl.Workdir, pl.options.Base); err != nil {
			return fmt.Errorf("--base: %w", err)
		}
	}
	if dirty && pl.options.Base == "" {
		pl.warnf("the worktree starts from HEAD, without the uncommitted changes in %s", pl.Workdir)
	}
	relative := worktree.RelativeRemotes(pl.Workdir)
	for _, name := range slices.Sorted(maps.Keys(relative)) {
		pl.warnf("the remote %s is a relative path, so git cannot reach it from a worktree; "+
			"with `git remote set-url`, give it the address %s", name, relative[name])
	}
	if pl.Loop.Commit != nil {
		if _, err := git.Run(pl.Workdir, nil, "var", "GIT_COMMITTER_IDENT"); err != nil {
			pl.warnf("git does not know who you are, so the run will park at its closing commit; " +
				"set user.name and user.email with `git config`")
		}
	}
	name, err := pl.branchName(cmp.Or(pl.runID, NewRunID(pl.Loop.ID)))
	if err == nil && name != "" {
		if err = worktree.CheckFree(pl.Workdir, name, base); err != nil {
			err = fmt.Errorf("%w\n--branch gives the run another name", err)
		}
	}
	return errors.Join(err, pl.checkCommitted(base))
}

// branchName returns the name that the user chose for the branch, or "". The loop's needs the input.
func (pl *Plan) branchName(runID string) (name string, err error) {
	if name = pl.options.Branch; name != "" {
		if err := worktree.CheckName(name); err != nil {
			return "", fmt.Errorf("--branch: %w", err)
		}
		return name, nil
	}
	if pl.Loop.Branch == nil || pl.Input == nil {
		return "", nil
	}
	input, err := contract.Decode(pl.Input)
	if err != nil {
		return "", err
	}
	if name, err = pl.Loop.Branch.Render(spec.Env{Input: input, RunID: runID}); err != nil {
		return "", err
	}
	name = strings.TrimSpace(name)
	if err := worktree.CheckName(name); err != nil {
		return "", fmt.Errorf("the loop's `branch`: %w", err)
	}
	return name, nil
}

// warnOfUsedBranch warns of the keys of a used loop that only the run's own loop can have.
func (pl *Plan) warnOfUsedBranch(s *Step) {
	if used := s.Spec.Loop; used != nil && (used.Branch != nil || used.Commit != nil) {
		pl.warnf("step %q uses loop %q, whose `branch` and `commit` do nothing there: "+
			"a run has one branch and one closing commit", s.StepID, used.ID)
	}
}

// takeBranch gives a copy or a worker's tree the branch that the user named. A fork has that of its parent.
func (r *Run) takeBranch(meta *journal.Meta) error {
	top := git.Root(meta.Workdir)
	ownRepository := r.trees.private() && r.trees.holds(top) || meta.Repository != nil
	if !meta.Branch.Named || meta.Worktree != nil || meta.Parent != nil || top == "" || !ownRepository {
		return nil
	}
	if err := worktree.SwitchCopy(top, meta.Branch.Name); err != nil {
		return fmt.Errorf("cannot make branch %s: %w", meta.Branch.Name, err)
	}
	return nil
}

// noteBranch records where in git the run begins, once it has its first checkpoint.
func (r *Run) noteBranch(meta *journal.Meta) {
	if meta.Branch.Base != "" {
		return
	}
	head := r.trees.store.Head(meta.Checkpoint)
	meta.Branch.Name = cmp.Or(meta.Branch.Name, strings.TrimPrefix(head.Branch, "refs/heads/"))
	meta.Branch.Base = head.Commit
}
