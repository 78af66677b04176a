package report

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
)

// writeSaved says where a run has put what it undid or did not merge.
func writeSaved(w io.Writer, runDir string) {
	folder := runfolder.Folder(runDir).Saved()
	entries, _ := os.ReadDir(folder)
	if len(entries) == 1 {
		folder = filepath.Join(folder, entries[0].Name())
	}
	if len(entries) > 0 {
		fmt.Fprintf(w, "\nWhat was undone or not merged is saved in %s\n", view.Line(folder))
	}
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
	gitThere := []string{"git", "-C", tree.Repository}
	if here, _ := os.Getwd(); here == tree.Repository {
		gitThere = gitThere[:1]
	}
	var c commands
	// The branch also has what a person did there while the run was parked.
	tip, _ := git.Output(context.Background(), tree.Repository, "rev-parse", "--verify", "refs/heads/"+tree.Branch)
	if tip == tree.Base {
		fmt.Fprintf(w, "\nIt changed no file on branch %s\n", view.Line(tree.Branch))
	} else {
		fmt.Fprintf(w, "\nIts work is on branch %s\n", view.Line(tree.Branch))
		c.add("take it", slices.Concat(gitThere, []string{"merge", tree.Branch})...)
	}
	c.add("remove the worktree", slices.Concat(gitThere, []string{"worktree", "remove", tree.Path})...)
	c.write(w, color)
}
