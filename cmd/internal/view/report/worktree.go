package report

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/loop"
)

// writeOffBranch names the work that the run's branch lacks.
func writeOffBranch(w io.Writer, r *loop.Result) {
	const shown = 10
	for _, off := range r.OffBranch[:min(len(r.OffBranch), shown)] {
		name := off.Name
		if off.Kind == stored.OffCommit || off.Kind == stored.OffStash {
			name = fmt.Sprintf("%s %.12s", off.Kind, name)
		}
		fmt.Fprintf(w, "  %s (%s)\n", view.Line(name), view.Line(off.Why))
	}
	if len(r.OffBranch) > shown {
		fmt.Fprintln(w, "  and more")
	}
	fmt.Fprintf(w, "Its worktree is kept, in %s\n", view.Line(r.Worktree.Path))
}

func writeWorktree(w io.Writer, color bool, r *loop.Result) {
	tree := r.Worktree
	if tree == nil {
		return
	}
	if _, err := os.Stat(tree.Path); err != nil {
		return
	}
	if !r.Status.Finished() {
		fmt.Fprintf(w, "\nIt works on branch %s, in %s\n", view.Line(tree.Branch), view.Line(tree.Path))
		return
	}
	gitThere := gitIn(tree.Repository)
	var c commands
	var wg sync.WaitGroup
	var refused bool
	wg.Go(func() { refused = len(r.OffBranch) == 0 && gitRefusesToRemove(tree.Path) })
	// The branch also has what a person did there while the run was parked.
	tip, _ := git.Output(context.Background(), tree.Repository, "rev-parse", "--verify", "refs/heads/"+tree.Branch)
	wg.Wait()
	switch {
	case len(r.OffBranch) > 0:
		fmt.Fprintf(w, "\nBranch %s lacks this work:\n", view.Line(tree.Branch))
		writeOffBranch(w, r)
		if tip != tree.Base {
			c.add("take the rest", slices.Concat(gitThere, []string{"merge", tree.Branch})...)
		}
	case tip == tree.Base:
		fmt.Fprintf(w, "\nIt changed no file on branch %s\n", view.Line(tree.Branch))
	default:
		fmt.Fprintf(w, "\nIts work is on branch %s\n", view.Line(tree.Branch))
		c.add("take it", slices.Concat(gitThere, []string{"merge", tree.Branch})...)
	}
	switch {
	case len(r.OffBranch) > 0:
	case refused && len(r.Artifacts) > 0:
		c.add("then remove the run and its worktree; --discard lets its artifacts go", "vernier", "prune", r.RunID)
	case refused:
		c.add("then remove the run and its worktree", "vernier", "prune", r.RunID)
	default:
		c.add("remove the worktree", slices.Concat(gitThere, []string{"worktree", "remove", tree.Path})...)
	}
	c.write(w, color)
}

// gitIn returns the words that run git in a repository, from here.
func gitIn(repository string) []string {
	if here, _ := os.Getwd(); here == repository {
		return []string{"git"}
	}
	return []string{"git", "-C", repository}
}

// gitRefusesToRemove reports whether a worktree has submodules, or files that set-up made and git does not ignore.
func gitRefusesToRemove(top string) bool {
	own, _ := git.Dirs(top)
	for _, path := range []string{filepath.Join(own, "modules"), filepath.Join(top, ".gitmodules")} {
		if _, err := os.Stat(path); err == nil {
			return true
		}
	}
	status, err := git.Output(context.Background(), top, "status", "--porcelain")
	return status != "" || err != nil
}
