package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/doctor"
	"github.com/vernier-loops/vernier/loop"
)

type runOptions struct {
	loop.Options
	input    cli.InputFlags
	bindings cli.BindingFlags
	budget   cli.BudgetFlag
	dryRun   bool
	// failed is the run whose failures are to be redone.
	failed string
}

func newRun(app *cli.App) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run LOOP",
		Short: "Run a loop",
		Long: `Run a loop, given by its id or its file's path.

All that can be known is checked before anything starts. The loop, its bindings
and its skills are then pinned, so later edits change only later runs.

With --failed RUN in place of LOOP, the new run goes on from a finished one, in
its tree and on its branch. It reuses what passed, and runs again what failed
and the steps after that.`,
		Example: `  vernier run fix -i task="Reject empty names"
  vernier run fix --input-file task.json --worktree --budget usd=5
  vernier run fix -i task=... --executor review=codex --skill review=security,perf
  vernier run fix -i task=... --branch fix/empty-names --base origin/main
  vernier run --failed last
  vernier run ./draft.loop.yaml --dry-run`,
		SuggestFor:        []string{"start", "exec"},
		Args:              runArgs,
		ValidArgsFunction: cli.CompleteArgs(app.CompleteLoops),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), app, args) },
	}
	o.input.Add(cmd)
	o.bindings.Add(cmd)
	o.budget.Add(cmd)
	addWorkdirFlags(cmd, &o.Options)
	cmd.Flags().StringVar(&o.Branch, "branch", "", "work in a worktree, on a new branch of this `name`")
	cmd.Flags().StringVar(&o.Base, "base", "", "work in a worktree that starts from this `ref` (default: HEAD)")
	cmd.Flags().BoolVar(&o.NoPark, "no-park", false,
		"stop the run where it would wait for a person or be interrupted, as CI needs")
	cmd.Flags().StringVar(&o.failed, "failed", "", "go on from this finished `RUN`, and run again only what failed")
	cli.CompleteFlag(cmd, "failed", app.CompleteRuns)
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "print the resolved plan and its prompts, and start nothing")
	app.AddDetachFlag(cmd)
	return cmd
}

// addWorkdirFlags adds the flags that say where and how confined a loop runs.
func addWorkdirFlags(cmd *cobra.Command, o *loop.Options) {
	cmd.Flags().StringVar(&o.Workdir, "workdir", "", "the `folder` that the steps work in (default: the project)")
	cmd.Flags().BoolVar(&o.Worktree, "worktree", false, "work in a git worktree on a new branch")
	cmd.Flags().StringVar(&o.Setup, "setup", "",
		"a shell `command` that sets up each tree that the run makes, in place of the config's")
	cmd.Flags().BoolVar(&o.Sandbox, "sandbox", false, "have the kernel confine each step's writes (Linux)")
	_ = cmd.MarkFlagDirname("workdir") // It fails only for a flag that does not exist.
}

func (o *runOptions) run(ctx context.Context, app *cli.App, args []string) error {
	var bindingErr, budgetErr error
	o.Bindings, o.NoSkills, bindingErr = o.bindings.Bindings()
	o.Budget, budgetErr = o.budget.Budget()
	if err := errors.Join(bindingErr, budgetErr); err != nil {
		return err
	}
	if len(args) == 0 {
		return o.runFailed(ctx, app)
	}
	c, l, err := app.Loop(args[0])
	if err != nil {
		return err
	}
	if o.Input, err = o.input.Input(app, l); err != nil {
		return errors.Join(err, c.Project.Examine(l, o.Options).Err())
	}
	plan, err := c.Project.Plan(l, o.Options)
	return o.start(ctx, app, c, plan, cli.PlanError(plan, errors.Join(err, plan.CheckWorkdir())))
}

// start runs a plan, or shows it under --dry-run. err has its faults.
func (o *runOptions) start(ctx context.Context, app *cli.App, c *config.Config, plan *loop.Plan, err error) error {
	if makesTrees(plan, o.Options) {
		plan.Warnings = append(plan.Warnings, doctor.TreeAdvice(c, o.Options)...)
	} else if o.Setup != "" {
		err = errors.Join(err, errors.New("--setup is for the trees that vernier makes, and this run would work "+
			"in your own; add --worktree, or run the command yourself"))
	}
	for _, warning := range plan.Warnings {
		app.Warn("%s", warning)
	}
	if o.dryRun {
		return dryRun(app, plan, o.Options, c.Project.Trees, err)
	}
	if err != nil {
		return err
	}
	return app.Start(ctx, plan)
}

// makesTrees reports whether a run has a worktree, or branches with trees of their own.
func makesTrees(plan *loop.Plan, o loop.Options) bool {
	return o.Worktree || o.Branch != "" || o.Base != "" || plan.Loop.Branch != nil ||
		slices.ContainsFunc(plan.Steps, func(s *loop.Step) bool { return s.Spec.Worktree })
}
