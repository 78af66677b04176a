package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/loop"
)

// AddDetachFlag gives --detach to a command that drives a run. The command must have its RunE.
func (a *App) AddDetachFlag(cmd *cobra.Command) {
	a.AddDetachFlagAfter(cmd, func([]string) ([]string, error) { return nil, nil })
}

// AddDetachFlagAfter is AddDetachFlag for a command with a first part that needs the terminal.
// The process that starts the detached one calls that, and passes on the flags that it returns.
func (a *App) AddDetachFlagAfter(cmd *cobra.Command, first func(args []string) (flags []string, err error)) {
	detach := cmd.Flags().Bool("detach", false, "check everything, print the run's id, and go on with no terminal")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !*detach {
			return run(cmd, args)
		}
		if a.starter = app.FindStarter(); a.starter != nil {
			return run(cmd, args)
		}
		flags, err := first(args)
		if err != nil {
			return err
		}
		return runDetached(cmd.Context(), slices.Concat(os.Args[1:], flags))
	}
}

// runDetached has a detached process do what this one was asked to. That process prints all there is to say.
func runDetached(ctx context.Context, args []string) error {
	_, err := app.Detach(ctx, app.Command{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case failed && exit.Exited():
		return Exit{exit.ExitCode()}
	case failed:
		return Failure(fmt.Errorf("the detached process ended before it held the run: %w", err))
	case err == nil && ctx.Err() != nil:
		return Exit{exitFailure}
	}
	return Failure(err)
}

// leaveTerminal prints the run's id and lets the starter end, if this is a detached process with work to do.
func (a *App) leaveTerminal(ctx context.Context, run *loop.Run) error {
	if a.starter == nil || ctx.Err() != nil {
		return nil //nolint:nilerr // The driver reports the interruption.
	}
	now, err := a.config.Project.Inspect(run.ID())
	if err != nil || now.Status.Finished() {
		return err
	}
	document := struct {
		RunID string `json:"runId"`
	}{run.ID()}
	err = a.starter.Leave(run, func() error {
		return a.Emit(document, func(w io.Writer) { report.Detached(w, a.Color(), run.ID()) })
	})
	// The journal has the progress, so the log gets only warnings and errors.
	a.Quiet = true
	return err
}
