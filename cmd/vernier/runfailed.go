package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/loop"
)

// runArgs takes one loop, or none with --failed, which also decides the input and the tree.
func runArgs(cmd *cobra.Command, args []string) error {
	if !cmd.Flags().Changed("failed") {
		return cobra.ExactArgs(1)(cmd, args)
	}
	const hint = "--failed goes on with the loop, the input and the tree of the run that it names"
	if len(args) > 0 {
		return fmt.Errorf("%s, so leave out %q", hint, args[0])
	}
	var refused error
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(ownTreeAndInput, f.Name) {
			refused = fmt.Errorf("%s, so leave out --%s", hint, f.Name)
		}
	})
	return refused
}

var ownTreeAndInput = []string{"input", "input-file", "input-field", "workdir", "worktree", "branch", "base", "setup"}

func (o *runOptions) runFailed(ctx context.Context, a *cli.App) error {
	c, err := a.Config()
	if err != nil {
		return err
	}
	plan, err := app.PlanFailed(c, o.failed, loop.Redo{
		Bindings: o.Bindings, NoSkills: o.NoSkills, Budget: o.Budget, Sandbox: o.Sandbox, NoPark: o.NoPark,
	})
	if plan == nil {
		return err
	}
	if err == nil && !a.Quiet {
		lead := []string{"It ", "Then "}
		for i, line := range view.Redo(plan.Redo) {
			fmt.Fprintln(a.Err, lead[i]+strings.TrimPrefix(line, "then "))
		}
	}
	return o.start(ctx, a, c, plan, cli.PlanError(plan, err))
}
