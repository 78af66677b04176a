package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

func newPull(s *invocation) *cobra.Command {
	var branch bool
	var into string
	var batch batchFlag
	cmd := &cobra.Command{
		Use:   "pull {RUN | --batch NAME}",
		Short: "Copy a run into this project",
		Long: `Copy a run into this project, where vernier's show, diff, logs, verify and ui
treat it as any other. The rules that it remembered join the project's memory.
--branch also adds its work to your repository as vernier/RUN, and touches none
of your files. With --batch, --into may name a folder that has a clone of each
repository, under that repository's name.`,
		Example: `  vernier-fleet pull last && vernier show last
  vernier-fleet pull last --branch
  vernier-fleet pull 3fa9c1 --into ../app
  vernier-fleet pull --batch logger --into ~/src`,
		SuggestFor:        []string{"fetch", "get"},
		Args:              batch.or(cobra.ExactArgs(1)),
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
			if batch.given() {
				return s.pullBatch(ctx, pool, batch.name, c.Project, into)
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
	batch.add(s, cmd, "pull every run that has begun of the batch with this `name`")
	return cmd
}

func (s *invocation) pullBatch(
	ctx context.Context, pool *fleet.Pool, name string, project *loop.Project, into string,
) error {
	_, all, err := findBatch(ctx, pool, name)
	if err != nil {
		return err
	}
	runs := slices.DeleteFunc(slices.Clone(all), func(r *fleet.Run) bool { return r.Result == nil || r.Pruned })
	if left := len(all) - len(runs); left > 0 {
		s.say("Left out %s with nothing to pull.", view.Count(left, "run"))
	}
	// One at a time, as they share the project's memory and may share a clone.
	pulled, errs := []*fleet.Pulled{}, make([]error, len(runs))
	table := view.Table{Header: []string{"RUN", "STATUS", "CHANGED", "BRANCH", "IN"}, Right: []int{2}}
	if into == "" {
		table.Header = table.Header[:3]
	}
	for i, r := range runs {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		clone := ""
		// A run that is still at work has no branch yet.
		if r.Result.Status.Finished() || r.Status == journal.NeedsHuman {
			clone = cloneOf(r.Repository.URL, into)
		}
		var p *fleet.Pulled
		p, errs[i] = pool.Pull(ctx, r, project, clone)
		if p == nil {
			continue
		}
		pulled = append(pulled, p)
		if p.Branch == "" {
			clone = ""
		}
		row := []view.Cell{{Text: r.RunID}, statusCell(r.Status)}
		row = append(row, view.Cells(strconv.Itoa(p.Changed), p.Branch, clone)...)
		table.Add(row[:len(table.Header)]...)
	}
	err = s.Emit(pulled, func(w io.Writer) {
		if len(pulled) > 0 {
			table.Write(w, s.Color())
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "Pulled %s.\n", view.Count(len(pulled), "run"))
	})
	_, failure := splitFailures(runs, errs)
	return cmp.Or(err, failure)
}

// cloneOf returns the clone in a folder that has a repository's name, or else the folder itself.
func cloneOf(url, folder string) string {
	name := strings.TrimSuffix(strings.TrimRight(url, "/"), ".git")
	clone := filepath.Join(folder, name[strings.LastIndexAny(name, "/:")+1:])
	if _, err := os.Stat(filepath.Join(clone, ".git")); folder != "" && err == nil {
		return clone
	}
	return folder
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
	for _, off := range p.OffBranch {
		if clone != "" {
			fmt.Fprintf(w, "No branch has its work in %s: %s.\n", view.Line(off.Name), view.Line(off.Why))
		}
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
