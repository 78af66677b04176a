package main

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/loop/history"
)

func newStats(app *cli.App) *cobra.Command {
	var o history.StatsOptions
	var prices history.Prices
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Sum up success, time, tokens and cost over past runs",
		Example: `  vernier stats
  vernier stats --loop fix --last 50
  vernier stats --by skill
  vernier stats --by executor --price-in 1.25 --price-out 10`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			in, out := cmd.Flags().Changed("price-in"), cmd.Flags().Changed("price-out")
			valid := min(prices.Input, prices.Output) >= 0 && max(prices.Input, prices.Output) < math.Inf(1)
			if in != out || !valid {
				return errors.New(
					"give both --price-in and --price-out, each in USD per million tokens and not negative",
				)
			}
			if in {
				o.Prices = &prices
			}
			c, err := app.Config()
			if err != nil {
				return err
			}
			o.Warn = historyWarnings(app)
			stats, err := history.Stats(c.Project.Root(), o)
			if err != nil {
				return err
			}
			if stats.Skipped > 0 {
				app.Warn("this leaves out %s with a journal that cannot be read; `vernier runs` lists them",
					view.Count(stats.Skipped, "run"))
			}
			return app.Emit(stats, func(w io.Writer) {
				if stats.Runs == 0 {
					fmt.Fprintln(w, "No runs to sum up.")
					return
				}
				report.Stats(w, app.Color(), stats, o.By)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Loop, "loop", "", "only the runs of this loop `id`")
	flags.IntVarP(&o.Last, "last", "n", 0, "only the newest `N` runs")
	flags.StringVar(&o.By, "by", history.ByStep, "a row for each `kind`: step, skill or executor")
	flags.Float64Var(&prices.Input, "price-in", 0, "`USD` per million input tokens, for attempts that reported no cost")
	flags.Float64Var(&prices.Output, "price-out", 0, "`USD` per million output tokens, likewise")
	flags.BoolVar(&o.Trials, "trials", false, "include the trials of evals")
	cli.CompleteFlag(
		cmd,
		"by",
		cobra.FixedCompletions([]string{history.ByStep, history.BySkill, history.ByExecutor},
			cobra.ShellCompDirectiveNoFileComp),
	)
	cli.CompleteFlag(cmd, "loop", app.CompleteLoops)
	return cmd
}
