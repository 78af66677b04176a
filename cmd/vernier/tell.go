package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	runs "github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/journal"
)

// maxNoteInput bounds what is read from stdin. The run has a lower limit of its own.
const maxNoteInput = 1 << 20

func newTell(app *cli.App) *cobra.Command {
	var note journal.Note
	cmd := &cobra.Command{
		Use:   "tell RUN TEXT",
		Short: "Give a note to a run's agent",
		Long: `Give a note to the agent of a run that is live, parked or interrupted. It goes
into the running turn where the agent can take one, and otherwise into the prompt
of the next agent attempt. It does not resume the run, and answers no question.

TEXT is plain text, and never a template. With -, it is read from stdin.`,
		Example: `  vernier tell last "Leave the lock file alone"
  vernier tell last --step review "Look hardest at the migration"
  go test ./... 2>&1 | vernier tell last -`,
		SuggestFor: []string{"steer", "note", "say", "send"},
		Args:       cobra.ExactArgs(2),
		ValidArgsFunction: cli.CompleteArgs(
			app.CompleteRunsIn(journal.Running, journal.Interrupted, journal.NeedsHuman),
		),
		RunE: func(cmd *cobra.Command, args []string) error {
			note.Text = args[1]
			return tell(cmd.Context(), app, args[0], note)
		},
	}
	cmd.Flags().StringVar(&note.Step, "step", "", "only for the agents of this step or block, by `id` or address")
	cli.CompleteFlag(cmd, "step", app.CompleteSteps)
	return cmd
}

func tell(ctx context.Context, app *cli.App, ref string, note journal.Note) error {
	c, err := app.Config()
	if err != nil {
		return err
	}
	if note.Text == "-" {
		if _, note.Text, err = app.ReadText("-", maxNoteInput); err != nil {
			return err
		}
	}
	told, err := runs.Tell(ctx, c.Project, ref, note)
	if err != nil {
		return err
	}
	now, err := c.Project.Inspect(told.RunID)
	if err != nil {
		return cli.Failure(fmt.Errorf("the note is recorded, but the run cannot be read: %w", err))
	}
	document := struct {
		runs.Told
		Status journal.Status `json:"status"`
	}{told, now.Status}
	return app.Emit(document, func(w io.Writer) { report.Told(w, app.Color(), told.Receipt, note.Step, now) })
}
