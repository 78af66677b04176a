package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

type forkOptions struct {
	loop.Fork
	bindings cli.BindingFlags
	budget   cli.BudgetFlag
	pinned   bool
}

func newFork(app *cli.App) *cobra.Command {
	var o forkOptions
	cmd := &cobra.Command{
		Use:   "fork RUN --at STEP",
		Short: "Start a new run from a step of an earlier one",
		Long: `Start a new run in a fresh copy of the tree as it was before a step.

Earlier results are reused, and cost nothing. From that step on, today's loop
and skills apply, with the flags of the earlier run unless you give others.
Your own tree is not touched.`,
		Example: `  vernier fork last --at review --skill review=security
  vernier fork last --at 'repair[2]/implement' --executor implement=codex
  vernier fork last --at implement --setup 'npm ci'`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteRuns),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), app, args[0]) },
	}
	cmd.Flags().StringVar(&o.At, "at", "", "the id or address of the first `step` to run again")
	cmd.Flags().StringVar(&o.Setup, "setup", "",
		"a shell `command` that prepares the copy's ignored files, such as dependencies")
	cmd.Flags().BoolVar(&o.pinned, "pinned", false, "use the loop and the skills that the run pinned, not today's")
	cmd.Flags().BoolVar(&o.NoPark, "no-park", false,
		"stop the run where it would wait for a person or be interrupted, as CI needs")
	o.bindings.Add(cmd)
	o.budget.Add(cmd)
	cli.CompleteFlag(cmd, "at", app.CompleteSteps)
	return cmd
}

func (o *forkOptions) run(ctx context.Context, app *cli.App, ref string) error {
	var bindingErr, budgetErr, atErr error
	o.Bindings, o.NoSkills, bindingErr = o.bindings.Bindings()
	o.Budget, budgetErr = o.budget.Budget()
	if o.At == "" {
		atErr = fmt.Errorf("say where to fork with --at STEP; `vernier show %s` lists the run's steps", view.Quote(ref))
	}
	if err := errors.Join(atErr, bindingErr, budgetErr); err != nil {
		return err
	}
	c, err := app.Config()
	if err != nil {
		return err
	}
	if !o.pinned {
		o.Load = c.Loop
	}
	run, err := c.Project.Fork(ctx, ref, o.Fork)
	if err != nil {
		return err
	}
	var meta *journal.Meta
	var reusedChanges bool
	err = app.Drive(ctx, run, loop.Drive{OnRecord: func(r journal.Record) {
		if r.Meta != nil {
			meta = r.Meta
		}
		reusedChanges = reusedChanges || r.Reused && r.Effects != nil && len(r.Effects.Observation.Changed) > 0
	}})
	if meta != nil && !app.JSON {
		writeForkPlace(app.Out, app.Color(), meta, reusedChanges)
	}
	return err
}

func writeForkPlace(w io.Writer, color bool, meta *journal.Meta, reusedChanges bool) {
	fmt.Fprintf(w, "\nIt forked from %s at %s. Its tree is %s\n",
		view.Line(meta.Parent.RunID), view.Line(meta.Parent.Address), view.Line(meta.Workdir))
	what := "take its changes"
	if reusedChanges {
		what += ", with those of the reused steps"
	}
	fmt.Fprintln(w, "To take its work, at the top of your own tree:")
	for _, line := range [][2]string{
		{
			"vernier diff " + view.Quote(meta.Parent.RunID) + " | git apply -R",
			"only if your tree has the parent's changes",
		},
		{"vernier diff " + view.Quote(meta.RunID) + " | git apply", what},
	} {
		fmt.Fprintln(w, view.Cyan.Paint(color, "  "+line[0])+view.Dim.Paint(color, "  # "+line[1]))
	}
}
