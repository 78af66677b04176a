package history

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/treeroot"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/checkpoint"
	"github.com/vernier-loops/vernier/loop/internal/lastcopy"
	"github.com/vernier-loops/vernier/loop/internal/workspace"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// reasonToKeep says why a run cannot be deleted whatever it holds, or returns "".
// It takes no lock, which a full disk might refuse: a finished run cannot be driven again.
func (e *entry) reasonToKeep(folder runfolder.Folder) string {
	switch {
	case e.problem != "":
		return "its state is unknown: " + e.problem
	case e.legacy:
		return "it is a run of the Node.js vernier, which this one only reads"
	case e.recorded == journal.Running:
		return "it was pulled before it had finished; pull it again once it has"
	case e.status == journal.Running:
		return "it is running"
	case !e.status.Finished():
		return fmt.Sprintf("it is unfinished (%s); `vernier cancel %s` ends it", e.status, e.id)
	}
	if pid, held := journal.Holder(string(folder)); held {
		return fmt.Sprintf("it is held by process %d", pid)
	}
	return ""
}

// holdings is what a finished run's journal says about the places where the run may hold work.
type holdings struct {
	folder runfolder.Folder
	meta   journal.Meta
	// trees holds the run's private copies, and setups are the checkpoints around each set-up of its own tree.
	trees  runfolder.Folder
	setups []checkpoint.Span
	// patches are those of branches that were not merged, and changed are the paths that steps changed.
	patches, changed []string
	pauses           lastcopy.Pauses
	bundles          bundles
}

func holdingsOf(folder runfolder.Folder) (*holdings, error) {
	h := &holdings{folder: folder}
	err := journal.Scan(folder.Journal(), func(r *journal.Record) {
		if r.SetupEnded != nil && r.SetupEnded.After != "" && r.Address == "" {
			h.setups = append(h.setups, checkpoint.Span{From: r.SetupEnded.Before, To: r.SetupEnded.After})
		}
		h.bundles.add(r)
		if r.Reused {
			return
		}
		h.pauses.Add(r)
		switch {
		case r.Meta != nil:
			h.meta = *r.Meta
		case r.Resumed != nil && r.Resumed.Location != nil:
			h.meta.Workdir, h.meta.Worktree = cmp.Or(r.Resumed.Workdir, h.meta.Workdir), r.Resumed.Worktree
			h.meta.Location = *r.Resumed.Location
		case r.Effects != nil:
			h.changed = append(h.changed, r.Effects.Observation.Changed...)
		case r.Merge != nil && r.Merge.Saved != "":
			h.patches = append(h.patches, folder.Path(r.Merge.Saved))
		}
	})
	if err != nil {
		return nil, err
	}
	// In a copy of the project, the recorded paths lead to the original's trees.
	place := treeroot.Place{Home: h.meta.Location.Home, Trees: h.meta.Location.Trees}
	trees, _, err := place.Of(folder)
	h.trees = trees.Run(folder.ID())
	if was := h.meta.Worktree; was != nil && err == nil {
		var w worktree.Worktree
		w, err = worktree.Worktree(*was).Follow(folder, place)
		h.meta.Workdir, h.meta.Worktree = w.Path+strings.TrimPrefix(h.meta.Workdir, was.Path), (*journal.Worktree)(&w)
	}
	return h, err
}

// usersWorkdir is the folder in the user's own tree that the run's workdir is, or was made from.
func (h *holdings) usersWorkdir() string {
	if w := h.meta.Worktree; w != nil {
		return w.Repository + strings.TrimPrefix(h.meta.Workdir, w.Path)
	}
	return cmp.Or(h.meta.Source, h.meta.Workdir)
}

// lastCopies says what would be lost with the run, or returns "".
func (h *holdings) lastCopies() string {
	if h.meta.Trial != nil {
		return ""
	}
	var reasons []string
	for _, look := range []func() (string, error){h.onBranch, h.inWorktree, h.inFolder, h.inCommits} {
		reason, err := look()
		if err != nil {
			reason = "it may hold the only copy of some work: " + err.Error()
		}
		if reason != "" {
			reasons = append(reasons, reason)
		}
	}
	return strings.Join(reasons, "; ")
}

func (h *holdings) onBranch() (string, error) {
	w := h.meta.Worktree
	if w == nil {
		return "", nil
	}
	if owns, err := worktree.Worktree(*w).OwnsBranch(); !owns {
		return "", err
	}
	if merged, err := branchMerged(w, w.Base); merged || err != nil {
		return "", err
	}
	return "it has unmerged work on branch " + w.Branch, nil
}

// branchMerged reports whether the user has all that a run's branch has gained since base.
func branchMerged(w *journal.Worktree, base string) (bool, error) {
	tip, err := branchTip(w)
	if err != nil || tip == "" {
		return err == nil, err
	}
	return lastcopy.Merged(w.Repository, base, tip)
}

// branchTip returns "" if the branch is gone.
func branchTip(w *journal.Worktree) (string, error) {
	ref := "refs/heads/" + w.Branch
	return git.Output(context.Background(), w.Repository, "rev-list", "--ignore-missing", "-1", ref, "--")
}

// keepsBranch reports whether a run's branch outlives it. One that the user named goes only if all of it is
// elsewhere, its base included, whatever they have ordered for the run.
func keepsBranch(w *journal.Worktree) bool {
	if w == nil || !worktree.Worktree(*w).Named() {
		return false
	}
	if tip, err := branchTip(w); tip == "" && err == nil {
		return false
	}
	// Where git cannot tell, the branch stays.
	owns, _ := worktree.Worktree(*w).OwnsBranch()
	merged, _ := branchMerged(w, "")
	return !owns || !merged
}

func (h *holdings) inWorktree() (string, error) {
	w := h.meta.Worktree
	if w == nil {
		return "", nil
	}
	if _, err := os.Lstat(w.Path); absent(err) {
		return keptCommits(w)
	}
	if err := worktree.Worktree(*w).Relink(); err != nil {
		return "", err
	}
	if git.Root(w.Path) != w.Path {
		return "", fmt.Errorf("%s is no longer a worktree; `git worktree repair` there may mend it", w.Path)
	}
	loose, err := lastcopy.OffBranch(w.Path, w.Repository)
	if err != nil {
		return "", err
	}
	bySetup, err := h.madeBySetup()
	if err != nil {
		return "", err
	}
	var names []string
	for _, l := range lastcopy.Without(loose, bySetup) {
		names = append(names, l.String())
	}
	elsewhere, err := worktree.Worktree(*w).Elsewhere()
	if err != nil {
		return "", err
	}
	for _, commit := range elsewhere.Detached {
		names = append(names, fmt.Sprintf("commit %.12s (on no branch)", commit))
	}
	head, err := git.Output(context.Background(), w.Path, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
	if err != nil {
		return "", err
	}
	if commit, ref, _ := strings.Cut(head, "\n"); ref == "HEAD" {
		merged, err := lastcopy.Merged(w.Repository, w.Base, commit)
		if err != nil {
			return "", err
		}
		if !merged {
			names = append(names, "commits on no branch")
		}
	}
	ignored, err := lastcopy.Ignored(w.Path, w.Repository)
	if err != nil {
		return "", err
	}
	written, err := lastcopy.Among(w.Repository, h.pauses.Touched(ignored))
	if err != nil || len(names)+len(written) == 0 {
		return "", err
	}
	for _, path := range written {
		names = append(names, strings.TrimPrefix(path, w.Path+"/")+" (ignored, and made by no step)")
	}
	return fmt.Sprintf("only its worktree %s has %s", w.Path, firstOf(names)), nil
}

// keptCommits names what steps left on a detached HEAD, in a worktree that is gone.
func keptCommits(w *journal.Worktree) (string, error) {
	commits, err := worktree.Worktree(*w).Kept()
	if err != nil || len(commits) == 0 {
		return "", err
	}
	for i, commit := range commits {
		commits[i] = fmt.Sprintf("commit %.12s (on no branch)", commit)
	}
	return "it has the only copy of " + firstOf(commits), nil
}

// madeBySetup returns the files of the worktree that are as set-up left them, by their paths from its top.
func (h *holdings) madeBySetup() ([]string, error) {
	if len(h.setups) == 0 {
		return nil, nil
	}
	tree, err := workspace.Open(checkpoint.Open(h.folder.Checkpoints()), h.meta.Workdir, workspace.Options{})
	if err != nil {
		return nil, err
	}
	return tree.MadeBy(h.setups)
}

// inFolder looks at artifacts, what rollbacks saved, the patches that did not merge, and the run's private copies.
func (h *holdings) inFolder() (string, error) {
	workdir := h.usersWorkdir()
	files, err := h.inCopies()
	if err != nil {
		return "", err
	}
	saved, err := os.ReadDir(h.folder.Saved())
	if err != nil && !absent(err) {
		return "", err
	}
	for _, entry := range saved {
		path := filepath.Join(h.folder.Saved(), entry.Name())
		if slices.Contains(h.patches, path) || path == h.folder.HalfDone() {
			continue
		}
		undone, err := lastcopy.Under(path, workdir)
		if err != nil {
			return "", err
		}
		files = append(files, undone...)
	}
	artifacts, err := lastcopy.Under(h.folder.Artifacts(), workdir)
	if err != nil {
		return "", err
	}
	last, err := lastcopy.Among(workdir, append(files, artifacts...))
	if err != nil {
		return "", err
	}
	for _, patch := range h.patches {
		if _, err := os.Lstat(patch); !absent(err) && !lastcopy.Applied(workdir, patch) {
			last = append(last, patch)
		}
	}
	if len(last) == 0 {
		return "", nil
	}
	return "it has the only copy of " + firstOf(last), nil
}

// copies returns the tops of the run's private copies. The last is that of a fork, and may not exist.
func (h *holdings) copies() ([]string, error) {
	branches, err := os.ReadDir(h.trees.Trees())
	if err != nil && !absent(err) {
		return nil, err
	}
	var tops []string
	for _, branch := range branches {
		top := filepath.Join(h.trees.Trees(), branch.Name())
		if _, err := os.Lstat(filepath.Join(top, ".git")); !absent(err) {
			tops = append(tops, top)
		}
	}
	return append(tops, h.trees.ForkTree()), nil
}

// inCopies lists what a fork's steps changed in its private copy, and what a person changed in any of the run's.
func (h *holdings) inCopies() ([]lastcopy.File, error) {
	workdir := h.usersWorkdir()
	copies, err := h.copies()
	if err != nil {
		return nil, err
	}
	var files []lastcopy.File
	for _, dir := range copies {
		all, err := lastcopy.Under(dir, cmp.Or(git.Root(workdir), workdir))
		if err != nil {
			return nil, err
		}
		// Looking at a repository rewrites its index. Its commits are for inCommits to judge.
		all = slices.DeleteFunc(all, func(f lastcopy.File) bool {
			// In a submodule, a commit shows in its refs. Its objects get a new time whenever they are cloned.
			inSubmodule := strings.HasSuffix(f.Path, "/.git/index") || strings.Contains(f.Path, "/.git/objects/")
			return strings.HasPrefix(f.Path, dir+"/.git/") || inSubmodule
		})
		files = append(files, h.pauses.Touched(all)...)
	}
	_, inTree, isFork := strings.Cut(h.meta.Workdir, runfolder.Folder(h.meta.RunID).ForkTree())
	if h.meta.Source == "" || !isFork {
		return files, nil
	}
	for _, name := range h.changed {
		path := filepath.Join(h.trees.ForkTree(), inTree, name)
		files = append(files, lastcopy.File{Path: path, Twin: filepath.Join(workdir, name)})
	}
	return files, nil
}

func firstOf(names []string) string { return amount.Some(slices.Compact(names), 3) }
