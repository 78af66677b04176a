package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/eval"
)

func newCases(app *cli.App) *cobra.Command {
	var o eval.CasesOptions
	var executors []string
	cmd := &cobra.Command{
		Use:   "cases --test COMMAND -o FILE",
		Short: "Make a suite of cases from the repository's history",
		Long: `Make a suite for "eval" and "improve" from the commits that change source and tests.

A commit gives a case if its tests fail on its parent and pass on the commit, twice
each. The task is the commit's message, or what the role "author" makes of it. The
tests run in copies of the tree. After an interruption, the same command goes on.`,
		Example: `  vernier cases --test 'go test ./...' --limit 60 -o history.eval.yaml
  vernier cases --test 'pytest $VERNIER_TESTS' --since v2.0 -o history.eval.yaml
  vernier cases --test 'npm test' --setup 'npm ci' --executor author=claude -o history.eval.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("limit") && o.Limit < 1 {
				return errors.New("--limit must be at least 1")
			}
			for _, pair := range executors {
				id, ok := strings.CutPrefix(pair, "author=")
				if !ok || id == "" {
					return fmt.Errorf("--executor %s: the only role here is the author; write author=ID", pair)
				}
				o.Author = id
			}
			return makeCases(cmd.Context(), app, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Test, "test", "",
		"the shell `command` that runs the tests; $VERNIER_TESTS lists those that the commit changes")
	flags.StringVarP(&o.File, "output", "o", "", "the suite's `file`")
	flags.StringVar(&o.Since, "since", "", "try only the commits after this `REF`")
	flags.IntVar(&o.Limit, "limit", 0, "stop at this many cases")
	flags.StringVar(&o.Setup, "setup", "", "a shell `command` that prepares each copy, such as its dependencies")
	flags.StringArrayVar(&o.TestFiles, "test-files", nil,
		"a `glob` of the files that are tests, once for each (default: the usual names)")
	flags.DurationVar(&o.Timeout, "timeout", 0, "count a run of the tests as failed after this `time` (default 10m)")
	flags.StringArrayVar(&executors, "executor", nil, "have an executor write the tasks, as `author=ID`")
	flags.BoolVar(&o.Again, "again", false, "forget what earlier calls found, and run all tests again")
	return cmd
}

func makeCases(ctx context.Context, app *cli.App, o eval.CasesOptions) error {
	c, err := app.Config()
	if err != nil {
		return err
	}
	log := app.Err
	if app.Quiet {
		log = io.Discard
	}
	o.OnCommit = func(c eval.CasesCommit, number, of int) {
		fmt.Fprintf(log, "[%d/%d] %.12s %s\n", number, of, c.Commit, view.Shorten(view.Line(c.Subject), 80))
	}
	kept := 0
	o.OnEnd = func(c eval.CasesCommit) {
		if c.Reason != "" {
			fmt.Fprintf(log, "  dropped: %s\n", c.Why)
			return
		}
		kept++
		fmt.Fprintf(log, "  kept as case %d\n", kept)
	}
	plan, err := eval.PlanCases(c.Project, o)
	if err != nil {
		return err
	}
	if author := plan.Author(); author != "" {
		fmt.Fprintf(log, "%s writes the tasks: one agent call for each case, or two with a retry\n", view.Line(author))
	}
	result, err := plan.Run(ctx)
	if err != nil {
		return cli.Failure(fmt.Errorf("%w\nthe same command goes on from there", err))
	}
	if err := app.Emit(result, func(w io.Writer) { writeCases(w, result) }); err != nil {
		return err
	}
	if len(result.Cases) == 0 {
		return cli.Exit{Code: 1}
	}
	return nil
}

func writeCases(w io.Writer, r *eval.CasesResult) {
	commits := view.Count(len(r.Cases)+len(r.Rejected), "commit")
	if len(r.Cases) == 0 {
		fmt.Fprintf(w, "No case from %s, so no suite was written.\n", commits)
	} else {
		fmt.Fprintf(w, "Wrote %s: %s from %s.\n", view.Line(r.File), view.Count(len(r.Cases), "case"), commits)
	}
	var reasons []string
	counts := map[string]int{}
	for _, c := range r.Rejected {
		if counts[c.Why] == 0 {
			reasons = append(reasons, c.Why)
		}
		counts[c.Why]++
	}
	slices.SortStableFunc(reasons, func(a, b string) int { return counts[b] - counts[a] })
	for _, why := range reasons {
		fmt.Fprintf(w, "%5d dropped: %s\n", counts[why], why)
	}
	if r.Reused > 0 && len(r.Cases) > 0 {
		fmt.Fprintf(w, "An earlier call tested %s; --again repeats that.\n", view.Count(r.Reused, "commit"))
	}
	if i := slices.IndexFunc(r.Rejected, func(c eval.CasesCommit) bool { return c.Output != "" }); i >= 0 {
		c := r.Rejected[i]
		fmt.Fprintf(w, "\nOf %.12s, %s:\n%s", c.Commit, c.Why, view.Indent("  ", c.Output))
	}
	if len(r.Cases) > 0 {
		fmt.Fprintln(w, "\nRead the tasks, and then:")
		fmt.Fprintf(w, "  vernier eval %s --variant none= --variant new=SKILL --trials 1\n", view.Quote(r.File))
		fmt.Fprintf(w, "  vernier improve SKILL --suite %s\n", view.Quote(r.File))
	}
}
