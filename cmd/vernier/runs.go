package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

func newRuns(app *cli.App) *cobra.Command {
	var filter history.Filter
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List the runs, newest first",
		Example: `  vernier runs
  vernier runs --status needs_human
  vernier runs --loop fix --last 5 --json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			c, err := app.Config()
			if err != nil {
				return err
			}
			filter.Warn = historyWarnings(app)
			runs, err := history.List(c.Project.Root(), filter)
			if err != nil {
				return err
			}
			return app.Emit(runs, func(w io.Writer) {
				switch {
				case len(runs) > 0:
					writeRuns(w, app, runs, filter.Limit == 0)
				case filter.Loop != "" || filter.Status != "":
					fmt.Fprintln(app.Err, "No run matches.")
				default:
					fmt.Fprintln(app.Err, "No runs yet. `vernier run LOOP` starts one.")
				}
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Loop, "loop", "", "only the runs of this loop `id`")
	flags.StringVar((*string)(&filter.Status), "status", "", "only the runs with this `status`")
	flags.IntVarP(&filter.Limit, "last", "n", 0, "only the newest `N`")
	flags.BoolVar(&filter.Trials, "trials", false, "include the trials of evals")
	var statuses []string
	for _, status := range history.Statuses() {
		statuses = append(statuses, string(status))
	}
	cli.CompleteFlag(cmd, "status", cobra.FixedCompletions(statuses, cobra.ShellCompDirectiveNoFileComp))
	cli.CompleteFlag(cmd, "loop", app.CompleteLoops)
	return cmd
}

func historyWarnings(app *cli.App) func(string) {
	return func(message string) { app.Warn("%s", message) }
}

// runsPerScreen is how many runs a terminal gets unasked: more would scroll the newest away.
const runsPerScreen = 20

func writeRuns(w io.Writer, app *cli.App, runs []history.Run, mayCut bool) {
	all := len(runs)
	if mayCut && app.Width() > 0 {
		runs = runs[:min(all, runsPerScreen)]
	}
	table := view.Table{
		Header: []string{"RUN", "STATUS", "LAST STEP", "STARTED", "COST", "ABOUT"},
		Right:  []int{3, 4},
		Width:  app.Width(),
	}
	now := time.Now()
	for _, r := range runs {
		table.Add(view.Cell{Text: r.RunID}, view.RunStatus(r.Status, r.Failures), view.Cell{Text: r.LastStep},
			view.Cell{Text: view.Ago(r.StartedAt, now), Style: view.Dim}, view.Cell{Text: view.TotalCost(r.Totals)},
			view.Cell{Text: view.About(r)})
	}
	table.Write(w, app.Color())
	if all > len(runs) {
		fmt.Fprintf(w, "… and %d older; --last %d lists them all\n", all-len(runs), all)
	}
	needsLook := func(r history.Run) bool { return r.Status == journal.NeedsHuman || r.Problem != "" }
	if i := slices.IndexFunc(runs, needsLook); i >= 0 && app.Width() > 0 {
		fmt.Fprintf(w, "\n`vernier show %s` says what it needs.\n", view.Line(runs[i].RunID))
	}
}
