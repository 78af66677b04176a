package runcmd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
)

// NewLogs returns the command `logs`.
func NewLogs(app *cli.App, source Source) *cobra.Command {
	var follow bool
	var logs report.Logs
	cmd := &cobra.Command{
		Use:   "logs RUN [STEP]",
		Short: "Print what a run's steps printed",
		Long: `Print what each attempt printed: a command's output, or an agent's event stream. In a terminal,
and with --part transcript, an agent's turn reads as a conversation.
STEP is a step's id or address. With --quiet, the lines that name each attempt are left out.`,
		Example: source.examples(`  vernier logs last -f
  vernier logs last 'repair[2]/test#1'
  vernier logs last review --part prompt --quiet`),
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: cli.CompleteArgs(source.CompleteRuns, source.CompleteSteps),
		RunE: func(cmd *cobra.Command, args []string) error {
			if logs.Part != "" && !slices.Contains(report.Parts(), logs.Part) {
				return fmt.Errorf("--part is one of %s, not %q", strings.Join(report.Parts(), ", "), logs.Part)
			}
			run, err := source.Open(cmd.Context(), args[0], follow)
			if err != nil {
				return err
			}
			defer run.Close()
			logs.Dir = run.Dir
			if logs.Part == "" && app.Width() > 0 && !app.JSON {
				logs.Part = report.PartTranscript
			}
			logs.Step, logs.Bare, logs.Color = StepArgument(args), app.Quiet, app.Color()
			return printLogs(cmd.Context(), app, run, &logs, follow)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing for as long as the run is running")
	cmd.Flags().StringVar(&logs.Part, "part", "",
		"only this `part` of each attempt: "+strings.Join(report.Parts(), ", "))
	cli.CompleteFlag(cmd, "part", cobra.FixedCompletions(report.Parts(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func printLogs(ctx context.Context, app *cli.App, run *Run, logs *report.Logs, follow bool) error {
	follower, out := journal.Follow(filepath.Join(logs.Dir, journal.FileName)), bufio.NewWriter(app.Out)
	// places holds a record of each step, and one of the step that was asked for.
	places := map[string]journal.Record{}
	for {
		// Asked first: a driver that has left by now has written all its records.
		live, err := run.Refresh(ctx)
		if err != nil {
			return err
		}
		records, damage := follower.Next()
		for i, r := range records {
			logs.Add(&records[i])
			if !places[r.StepID].Within(logs.Step) {
				places[r.StepID] = journal.Record{Place: r.Place}
			}
		}
		last := !follow || !live || damage != nil
		if !app.JSON {
			// What was written before a failure is printed too.
			if err := cmp.Or(logs.Write(out, last), out.Flush()); err != nil {
				return cli.Failure(err)
			}
		}
		if damage != nil {
			return cli.Failure(damage)
		}
		if last {
			break
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(run.Poll):
		}
	}
	err := Reached(filepath.Base(logs.Dir), logs.Step, slices.Collect(maps.Values(places)))
	if err != nil || !app.JSON {
		return err
	}
	return emitLogs(app, run, logs)
}

// printedLog is one attempt in the document of `logs --json`.
type printedLog struct {
	journal.Place
	// Path has all of it, where Text is truncated. A temporary copy has none.
	Path      string `json:"path,omitempty"`
	Text      string `json:"text"`
	Truncated bool   `json:"truncated,omitempty"`
}

func emitLogs(app *cli.App, run *Run, logs *report.Logs) error {
	printed := []printedLog{}
	for _, l := range logs.Open {
		var text executor.Text
		path := l.Path()
		if logs.Part == report.PartTranscript {
			if err := l.Write(&text); err != nil {
				return cli.Failure(err)
			}
		} else if path != "" {
			f, err := os.Open(path)
			if err != nil {
				return cli.Failure(err)
			}
			_, err = io.Copy(&text, f)
			if err := errors.Join(err, f.Close()); err != nil {
				return cli.Failure(err)
			}
		}
		if run.Remove != nil {
			path = ""
		}
		printed = append(printed, printedLog{l.Place, path, text.String(), text.Truncated()})
	}
	return app.Emit(printed, nil)
}
