package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
)

func newPull(s *invocation) *cobra.Command {
	var branch bool
	var into string
	cmd := &cobra.Command{
		Use:   "pull RUN",
		Short: "Copy a run into this project",
		Long: `Copy a run into this project, where vernier's show, diff, logs, verify and ui
treat it as any other. The rules that it remembered join the project's memory.
--branch also adds its work to your repository as vernier/RUN, and touches none
of your files.`,
		Example: `  vernier-fleet pull last && vernier show last
  vernier-fleet pull last --branch
  vernier-fleet pull 3fa9c1 --into ../app`,
		SuggestFor:        []string{"fetch", "get"},
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: s.completeRuns,
		RunE: s.withPool(func(ctx context.Context, pool *fleet.Pool, args []string) error {
			c, err := s.Config()
			if err != nil {
				return err
			}
			if into != "" {
				if into, err = filepath.Abs(into); err != nil {
					return err
				}
			} else if branch {
				into = c.Project.Dir
			}
			r, err := s.find(ctx, pool, args[0])
			if err != nil {
				return err
			}
			pulled, err := pool.Pull(ctx, r, c.Project, into)
			if err != nil {
				return err
			}
			return s.Emit(pulled, func(w io.Writer) { writePulled(w, pulled, into, into == c.Project.Dir) })
		}),
	}
	cmd.Flags().BoolVar(&branch, "branch", false, "add the run's work to the project's repository as a branch")
	cmd.Flags().StringVar(&into, "into", "", "like --branch, for the clone in this `folder`")
	return cmd
}

func writePulled(w io.Writer, p *fleet.Pulled, clone string, isProject bool) {
	id := view.Quote(p.RunID)
	fmt.Fprintf(w, "pulled %s, which is %s and has changed %s\n",
		view.Line(p.RunID), p.Status, view.Count(p.Changed, "file"))
	if p.Remembered > 0 {
		fmt.Fprintf(w, "It added %s to the memory.\n", view.Count(p.Remembered, "rule"))
	}
	if clone != "" && p.Branch == "" {
		fmt.Fprintln(w, "It has no work for a branch.")
	}
	writeGivenUp(w, p.GivenUp, filepath.Dir(p.Journal))
	fmt.Fprintf(w, "\n  vernier show %s\n", id)
	if p.Changed > 0 {
		fmt.Fprintf(w, "  vernier diff %s\n", id)
	}
	switch {
	case p.Branch == "":
	case isProject:
		fmt.Fprintf(w, "  git merge %s\n", view.Quote(p.Branch))
	default:
		fmt.Fprintf(w, "  git -C %s merge %s\n", view.Quote(clone), view.Quote(p.Branch))
	}
}
