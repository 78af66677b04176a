package runcmd

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	runs "github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/journal"
)

// maxNoteInput bounds what is read from stdin. The run has a lower limit of its own.
const maxNoteInput = 1 << 20

// NewTell returns the command `tell`.
func NewTell(app *cli.App, source Source) *cobra.Command {
	var note journal.Note
	cmd := &cobra.Command{
		Use:   "tell RUN TEXT",
		Short: "Give a note to a run's agent",
		Long: `Give a note to the agent of a run that is live, parked or interrupted. It goes
into the running turn where the agent can take one, and otherwise into the prompt
of the next agent attempt. It does not resume the run, and answers no question.

TEXT is plain text, and never a template. With -, it is read from stdin.`,
		Example: source.examples(`  vernier tell last "Leave the lock file alone"
  vernier tell last --step review "Look hardest at the migration"
  go test ./... 2>&1 | vernier tell last -`),
		SuggestFor:        []string{"steer", "note", "say", "send"},
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: cli.CompleteArgs(source.CompleteOpenRuns),
		RunE: func(cmd *cobra.Command, args []string) error {
			note.Text = args[1]
			return tell(cmd.Context(), app, source, args[0], note)
		},
	}
	cmd.Flags().StringVar(&note.Step, "step", "", "only for the agents of this step or block, by `id` or address")
	cli.CompleteFlag(cmd, "step", source.CompleteSteps)
	return cmd
}

func tell(ctx context.Context, app *cli.App, source Source, ref string, note journal.Note) (err error) {
	if note.Text == "-" {
		if _, note.Text, err = app.ReadText("-", maxNoteInput); err != nil {
			return err
		}
	}
	receipt, now, err := source.Tell(ctx, ref, note)
	if err != nil {
		return err
	}
	document := struct {
		runs.Told
		Status journal.Status `json:"status"`
	}{runs.Told{RunID: now.RunID, Receipt: receipt}, now.Status}
	return app.Emit(document, func(w io.Writer) {
		var text strings.Builder
		report.Told(&text, app.Color(), receipt, note.Step, now)
		fmt.Fprint(w, source.WithFlags(text.String(), now.RunID))
	})
}
