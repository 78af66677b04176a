package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
)

func newCancel(s *invocation) *cobra.Command {
	var wait bool
	var batch batchFlag
	cmd := &cobra.Command{
		Use:   "cancel {RUN... | --batch NAME}",
		Short: "Stop runs for good",
		Long: `Stop runs for good, whether they are queued, live or parked. A worker ends a
run's processes, and runs its "finally" steps.`,
		Example: `  vernier-fleet cancel last
  vernier-fleet cancel --batch logger
  vernier-fleet cancel $(vernier-fleet status --status queued --json | jq -r '.[].runId')`,
		SuggestFor:        []string{"stop", "kill", "abort"},
		Args:              batch.or(cobra.MinimumNArgs(1)),
		ValidArgsFunction: s.completeRuns,
		RunE: s.withPool(func(ctx context.Context, pool *fleet.Pool, args []string) error {
			if batch.given() {
				return s.cancelBatch(ctx, pool, batch.name, wait)
			}
			var runs []*fleet.Run
			for _, ref := range args {
				r, err := s.find(ctx, pool, ref)
				if err != nil {
					return err
				}
				runs = append(runs, r)
			}
			for _, r := range runs {
				// Among many, one may well have ended meanwhile.
				if len(runs) > 1 && r.Status.Finished() {
					continue
				}
				if err := pool.Cancel(ctx, r); err != nil {
					return err
				}
			}
			if len(runs) > 1 && !wait {
				return s.list(runs)
			}
			for _, r := range runs {
				tookEffect, err := s.await(ctx, pool, r, func(r *fleet.Run) bool { return r.Status.Finished() }, wait)
				if err != nil || !tookEffect {
					return err
				}
			}
			if len(runs) > 1 {
				return s.list(runs)
			}
			return s.describe(ctx, pool, runs[0])
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until the runs have stopped, however long that takes")
	batch.add(s, cmd, "stop every unfinished run of the batch with this `name`")
	return cmd
}

func (s *invocation) cancelBatch(ctx context.Context, pool *fleet.Pool, name string, wait bool) error {
	b, runs, err := findBatch(ctx, pool, name)
	if err != nil {
		return err
	}
	runs = slices.DeleteFunc(runs, func(r *fleet.Run) bool { return r.Status.Finished() || r.Status == fleet.Missing })
	errs := fleet.Each(ctx, runs, func(_ int, r *fleet.Run) error { return pool.Cancel(ctx, r) })
	sent, failure := splitFailures(runs, errs)
	s.say("Cancelled %s.", view.Count(len(sent), "run"))
	if err := s.awaitAll(ctx, pool, sent, func(r *fleet.Run) bool { return r.Status.Finished() }, wait); err != nil {
		return err
	}
	return cmp.Or(failure, s.showBatch(ctx, pool, b, false, nil))
}
