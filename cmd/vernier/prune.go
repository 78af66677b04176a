package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/loop/history"
)

func newPrune(app *cli.App) *cobra.Command {
	var o history.PruneOptions
	var age string
	cmd := &cobra.Command{
		Use:   "prune [RUN]...",
		Short: "Delete old runs",
		Long: `Delete finished runs by name, by age or by count, with their worktrees and branches. With
both --older-than and --keep, a run must meet both. Unfinished runs are spared. So is a run
that holds the last copy of some work, unless you pass --discard. Evals and searches go with
--trials, or by their ids.`,
		Example: `  vernier prune --older-than 30d --dry-run
  vernier prune --keep 100
  vernier prune last --discard`,
		ValidArgsFunction: app.CompleteRuns,
		RunE: func(cmd *cobra.Command, runs []string) (err error) {
			byAge, byCount := cmd.Flags().Changed("older-than"), cmd.Flags().Changed("keep")
			byLimit, byName := byAge || byCount, len(runs) > 0
			if o.All && byLimit || byName == (o.All || byLimit) {
				return errors.New("say which runs to prune: --older-than 30d, --keep 100 or both, " +
					"or else --all or their ids")
			}
			if byAge {
				if o.OlderThan, err = cli.ParseAge(age); err != nil {
					return err
				}
			}
			c, err := app.Config()
			if err != nil {
				return err
			}
			// A limit of zero, once asked for, chooses every run.
			o.All, o.Runs, o.Warn = true, runs, historyWarnings(app)
			pruned, failure := eval.Prune(c.Project, o)
			if pruned == nil {
				return failure
			}
			return errors.Join(app.Emit(pruned, func(w io.Writer) { writePruned(w, pruned) }), cli.Failure(failure))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&age, "older-than", "", "the runs last active longer ago than this `age`, such as 12h, 30d or 2w")
	flags.IntVar(&o.Keep, "keep", 0, "all but the newest `N` runs")
	flags.BoolVar(&o.All, "all", false, "every finished run")
	flags.StringVar(&o.Loop, "loop", "", "only the runs of this loop `id`")
	flags.BoolVar(&o.Trials, "trials", false, "include finished evals and searches, and their trials")
	flags.BoolVar(&o.Discard, "discard", false, "also delete work that exists nowhere else")
	flags.BoolVar(&o.DryRun, "dry-run", false, "say what would go and what takes the space, and delete nothing")
	cli.CompleteFlag(cmd, "loop", app.CompleteLoops)
	return cmd
}

func writePruned(w io.Writer, p *eval.Pruned) {
	verb := "removed"
	if p.DryRun {
		verb = "would remove"
	}
	for _, id := range slices.Concat(p.Removed, p.Evals, p.Searches) {
		fmt.Fprintln(w, verb, view.Line(id))
	}
	for _, branch := range p.KeptBranches {
		fmt.Fprintf(w, "branch %s stays: you named it, and it is in use or has work of its own\n", view.Line(branch))
	}
	for _, spared := range p.Spared {
		fmt.Fprintf(w, "spared %s: %s\n", view.Line(spared.RunID), view.Line(spared.Reason))
		if spared.LastCopy {
			fmt.Fprintf(w, "  vernier prune %s --discard  # delete that work for good\n", view.Line(spared.RunID))
		}
	}
	counts := view.Count(len(p.Removed), "run")
	if n := len(p.Evals); n > 0 {
		counts += ", " + view.Count(n, "eval")
	}
	if n := len(p.Searches); n > 0 {
		counts += ", " + view.Count(n, "search report")
	}
	fmt.Fprintf(w, "%s %s, %s\n", verb, counts, view.Bytes(p.Bytes))
	if p.DryRun {
		writeSpace(w, p.Space)
	}
	writeShared(w, p.Space)
}
