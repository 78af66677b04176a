package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
)

func newPrune(s *invocation) *cobra.Command {
	var o fleet.PruneOptions
	var age string
	var all bool
	cmd := &cobra.Command{
		Use:   "prune [RUN]...",
		Short: "Delete old runs from the store, and old clones from this machine",
		Long: `Delete finished runs from the store, by name or by age. By age, also delete the
clones that this machine's workers have not used since. Unfinished runs are
spared. So is work that was neither pulled nor pushed, unless you pass --discard.`,
		Example: `  vernier-fleet prune --older-than 30d --dry-run
  vernier-fleet prune --all
  vernier-fleet prune last --discard`,
		SuggestFor:        []string{"clean", "gc", "delete"},
		ValidArgsFunction: s.completeRuns,
	}
	cmd.Args = func(_ *cobra.Command, runs []string) (err error) {
		byAge := cmd.Flags().Changed("older-than")
		if all && byAge || (len(runs) > 0) == (all || byAge) {
			return errors.New("say which runs to prune: --older-than 30d, --all or their ids")
		}
		if byAge {
			o.OlderThan, err = cli.ParseAge(age)
		}
		return err
	}
	cmd.RunE = s.withPool(func(ctx context.Context, pool *fleet.Pool, refs []string) (err error) {
		for _, ref := range refs {
			r, err := s.find(ctx, pool, ref)
			if err != nil {
				return err
			}
			o.Runs = append(o.Runs, r)
		}
		if o.Dir, err = workersDir(o.Dir); err != nil {
			return err
		}
		pruned, failure := pool.Prune(ctx, o)
		if pruned == nil {
			return failure
		}
		return errors.Join(s.Emit(pruned, func(w io.Writer) { s.writePruned(w, pruned) }), cli.Failure(failure))
	})
	flags := cmd.Flags()
	flags.StringVar(&age, "older-than", "", "the runs that ended longer ago than this `age`, such as 12h, 30d or 2w")
	flags.BoolVar(&all, "all", false, "every finished run, and every clone that no run needs")
	flags.BoolVar(&o.Discard, "discard", false, "also delete work that was neither pulled nor pushed")
	flags.BoolVar(&o.DryRun, "dry-run", false, "say what would go, and delete nothing")
	flags.StringVar(&o.Dir, "dir", "", "the `folder` that this machine's workers were given")
	return cmd
}

func (s *invocation) writePruned(w io.Writer, p *fleet.Pruned) {
	verb := "removed"
	if p.DryRun {
		verb = "would remove"
	}
	for _, id := range p.Removed {
		fmt.Fprintln(w, verb, view.Line(id))
	}
	for _, spared := range p.Spared {
		fmt.Fprintf(w, "spared %s: %s\n", view.Line(spared.RunID), view.Line(spared.Reason))
		if spared.LastCopy {
			hints := fmt.Sprintf("  vernier-fleet pull %s  # keep that work here\n"+
				"  vernier-fleet prune %[1]s --discard  # delete it for good\n", view.Quote(spared.RunID))
			fmt.Fprint(w, s.withPoolFlags(hints, spared.RunID))
		}
	}
	runs, clones := view.Count(len(p.Removed), "run"), view.Count(len(p.Clones), "clone")
	fmt.Fprintf(w, "%s %s and %s, %s\n", verb, runs, clones, view.Bytes(p.Bytes))
}
