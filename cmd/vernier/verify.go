package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
)

func newVerify(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "verify RUN",
		Short: "Check a run's journal, evidence and skill snapshots",
		Long: `Check that a run's records chain and follow from its pinned loop, that its evidence
files are there, and that each copy of a skill has the pinned bytes. It repairs nothing,
and exits with 1 if it finds a problem.`,
		Example:           `  vernier verify last`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteRuns),
		RunE: func(_ *cobra.Command, args []string) error {
			c, err := app.Config()
			if err != nil {
				return err
			}
			v, err := c.Project.Verify(args[0])
			if err != nil {
				return err
			}
			err = app.Emit(v, func(w io.Writer) {
				if v.OK {
					fmt.Fprintf(
						w,
						"%s %s is intact: %s, %s\nthe chain ends in %s\n",
						view.Green.Paint(app.Color(), "✓"),
						view.Line(v.RunID),
						view.Count(v.Records, "record"),
						view.Count(v.Skills, "skill snapshot"),
						v.Sum,
					)
					return
				}
				fmt.Fprintf(w, "%s %s has %s\n",
					view.Red.Paint(app.Color(), "✗"), view.Line(v.RunID), view.Count(len(v.Problems), "problem"))
				for _, problem := range v.Problems {
					fmt.Fprint(w, view.Indent("  ", problem))
				}
			})
			if err == nil && !v.OK {
				return cli.Exit{Code: 1}
			}
			return err
		},
	}
}
