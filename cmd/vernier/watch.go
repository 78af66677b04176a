package main

import (
	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/journal"
)

func newWatch(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "watch RUN",
		Short: "Follow a run that another process drives",
		Long: `Show a run as it goes, whichever process drives it. It ends when the run parks,
ends or is interrupted, with the run's result and exit code.

It changes nothing, and Ctrl-C leaves the run running.`,
		Example: `  vernier watch last
  vernier watch last --quiet --json`,
		SuggestFor:        []string{"follow", "wait", "tail"},
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteRunsIn(journal.Running)),
		RunE:              func(cmd *cobra.Command, args []string) error { return app.Watch(cmd.Context(), args[0]) },
	}
}
