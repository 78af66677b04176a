package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/loop"
)

// batchFlag is --batch, where that names a batch in place of a RUN.
type batchFlag struct {
	name string
	cmd  *cobra.Command
}

func (f *batchFlag) add(s *invocation, cmd *cobra.Command, usage string) {
	f.cmd = cmd
	cmd.Flags().StringVar(&f.name, "batch", "", usage)
	cli.CompleteFlag(cmd, "batch", s.completeBatches)
}

// given is true for an empty name too, so that an unset variable in a script does not mean every run.
func (f *batchFlag) given() bool { return f.cmd.Flags().Changed("batch") }

// or returns a check of the arguments that takes --batch in their place.
func (f *batchFlag) or(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if !f.given() {
			return check(cmd, args)
		}
		if len(args) > 0 {
			return errors.New("give a RUN or --batch, and not both")
		}
		return nil
	}
}

// completeBatches offers the pool's batches, if it answers at once.
func (s *invocation) completeBatches(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	var names []string
	if pool, err := s.dial(ctx, false); err == nil {
		defer pool.Close()
		names, _ = pool.Batches(ctx)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// batchBudgetFlag is --batch-budget.
type batchBudgetFlag struct {
	given  []string
	limits fleet.Limits
}

func (f *batchBudgetFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.given, "batch-budget", nil,
		"set the `limits` of all the batch's runs together, as usd=50,tokens=9000000; 0 lifts one")
	cli.CompleteFlag(cmd, "batch-budget", cobra.FixedCompletions([]string{"usd=", "tokens="},
		cobra.ShellCompDirectiveNoFileComp|cobra.ShellCompDirectiveNoSpace))
}

// read fills in the limits.
func (f *batchBudgetFlag) read() error {
	var b loop.Budget
	for _, limits := range f.given {
		if err := b.Set(limits); err != nil {
			return fmt.Errorf("--batch-budget: %w", err)
		}
	}
	if b.Time != nil {
		return errors.New("--batch-budget takes usd and tokens, and no time, as a batch's runs overlap; " +
			"--budget time=... limits each of them")
	}
	f.limits = fleet.Limits{USD: b.USD, Tokens: b.Tokens}
	return nil
}

func findBatch(ctx context.Context, pool *fleet.Pool, name string) (*fleet.Batch, []*fleet.Run, error) {
	b, err := pool.FindBatch(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	runs, err := b.Runs(ctx)
	return b, runs, err
}

// say tells on stderr what a command has done, unless --quiet is given.
func (s *invocation) say(format string, args ...any) {
	if !s.Quiet {
		fmt.Fprintln(s.Err, view.Line(fmt.Sprintf(format, args...)))
	}
}

// maxFailuresShown is how many runs the error of a command on a batch names.
const maxFailuresShown = 20

// splitFailures returns the runs that have no error, and one error for all the others.
func splitFailures(runs []*fleet.Run, errs []error) (good []*fleet.Run, failure error) {
	var lines []string
	for i, r := range runs {
		switch {
		case errs[i] == nil:
			good = append(good, r)
		case len(lines) == maxFailuresShown:
		case strings.Contains(errs[i].Error(), r.RunID):
			lines = append(lines, errs[i].Error())
		default:
			lines = append(lines, r.RunID+": "+errs[i].Error())
		}
	}
	failed := len(runs) - len(good)
	if failed == 0 {
		return good, nil
	} else if failed > len(lines) {
		lines = append(lines, fmt.Sprintf("and %d more", failed-len(lines)))
	}
	return good, cli.Failure(
		fmt.Errorf("it failed for %d of %s\n%s", failed, view.Count(len(runs), "run"), strings.Join(lines, "\n")))
}

// awaitAll is await for the runs of a batch.
func (s *invocation) awaitAll(
	ctx context.Context, pool *fleet.Pool, runs []*fleet.Run, done func(*fleet.Run) bool, noTimeout bool,
) error {
	timedOut, err := s.waitForRequests(ctx, pool, runs, done, noTimeout)
	if timedOut {
		s.say("The server has the requests, and keeps each until a worker has carried it out.")
	}
	return err
}
