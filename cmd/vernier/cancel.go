package main

import (
	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/journal"
)

func newCancel(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "cancel RUN",
		Short: "Stop a run for good",
		Long: `Stop a run for good, whether it is live, parked or interrupted. It returns, with
exit code 0, when the run's processes are gone and its "finally" steps have run.
What the run has changed stays as it is.`,
		Example:    "  vernier cancel last",
		SuggestFor: []string{"stop", "kill", "abort"},
		Args:       cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(
			app.CompleteRunsIn(journal.Running, journal.Interrupted, journal.NeedsHuman),
		),
		RunE: func(cmd *cobra.Command, args []string) error { return app.Cancel(cmd.Context(), args[0]) },
	}
}
