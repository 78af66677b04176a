package main

import (
	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

func newReject(app *cli.App) *cobra.Command {
	o := loop.Resume{Answer: &journal.Answer{Verdict: journal.Reject}}
	cmd := &cobra.Command{
		Use:   "reject RUN",
		Short: "Say no to what a run waits for",
		Long: `Answer an "ask" step or an escalation with no. That stops the run, unless the
"ask" step has allowFailure: then the run goes on, and a repeat can send the
work back with the note.

If the run's other branches are still running, their process takes the answer.
A run that is stopped so lets its running attempts finish.`,
		Example:           `  vernier reject last --note "Keep the old flag working"`,
		SuggestFor:        []string{"deny", "decline"},
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteRunsIn(journal.NeedsHuman, journal.Running)),
		RunE: func(cmd *cobra.Command, args []string) error {
			return app.Resume(cmd.Context(), args[0], o, loop.Drive{})
		},
	}
	cmd.Flags().StringVar(&o.Answer.Note, "note", "", "`text` that says why; it is the text of an ask step")
	cmd.Flags().BoolVar(&o.Rollback, "rollback", false, "first undo, and save, what the escalated attempt changed")
	app.AddGateFlags(cmd, &o)
	app.AddDetachFlag(cmd)
	return cmd
}
