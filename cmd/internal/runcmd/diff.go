package runcmd

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
)

// NewDiff returns the command `diff`.
func NewDiff(app *cli.App, source Source) *cobra.Command {
	return &cobra.Command{
		Use:   "diff RUN [STEP]",
		Short: "Print the patch of what a run or one step changed",
		Long: `Print the patch of what a run changed, or of one step over all its attempts. It comes
from the run's checkpoints, so later edits do not show. Piped, it is exact, and fit for git apply.`,
		Example: source.examples(`  vernier diff last
  vernier diff last implement > implement.patch
  vernier diff last | git apply --reverse`),
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: cli.CompleteArgs(source.CompleteRuns, source.CompleteSteps),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := source.Open(cmd.Context(), args[0], false)
			if err != nil {
				return err
			}
			defer run.Close()
			id, step := filepath.Base(run.Dir), StepArgument(args)
			if !app.JSON && app.Width() == 0 {
				out := bufio.NewWriter(app.Out)
				if err := run.Project.Diff(out, id, step); err != nil {
					return err
				}
				return cli.Failure(out.Flush())
			}
			var patch strings.Builder
			if err := run.Project.Diff(&patch, id, step); err != nil {
				return err
			}
			return app.Emit(struct {
				RunID string `json:"runId"`
				Step  string `json:"step,omitempty"`
				Patch string `json:"patch"`
			}{id, step, patch.String()}, func(w io.Writer) {
				view.Patch(w, app.Color(), patch.String())
				if patch.Len() == 0 {
					fmt.Fprintln(app.Err, "It changed nothing.")
				}
			})
		},
	}
}
