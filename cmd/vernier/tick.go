package main

import (
	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

func newTick(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "tick RUN",
		Short: "Take a run one attempt further",
		Long: `Make the next attempt of a run, check it, and pause. It exits with 0 if the run
is done or can go on; with --json, "paused" tells which.`,
		Example:           "  vernier tick last",
		SuggestFor:        []string{"step", "next"},
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteRunsIn(journal.Interrupted)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return app.Resume(cmd.Context(), args[0], loop.Resume{}, loop.Drive{Attempts: 1})
		},
	}
}
