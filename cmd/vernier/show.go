package main

import (
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/runcmd"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// shownRun is the document of `show --json`.
type shownRun struct {
	history.Run
	Workdir   string             `json:"workdir"`
	Journal   string             `json:"journal"`
	Gates     []loop.Gate        `json:"gates,omitempty"`
	Artifacts []history.Artifact `json:"artifacts,omitempty"`
	// Entries must come last, as they are printed while they are read.
	Entries []journal.Record `json:"entries"`
}

func newShow(app *cli.App) *cobra.Command {
	var html, markdown string
	var summary bool
	cmd := &cobra.Command{
		Use:   "show RUN [STEP]",
		Short: "Tell what happened in a run, and why",
		Long: `Tell what happened in a run: first why it is not done, then each attempt with its
skills, changes, checks and usage. RUN is an id, a unique prefix or suffix of one,
or "last". STEP is a step's id or address.

Of a damaged journal it shows the part before the damage, and exits with 1.`,
		Example: `  vernier show last
  vernier show last --summary
  vernier show last --markdown "$GITHUB_STEP_SUMMARY"
  vernier show last review
  vernier show last --html run.html
  vernier show 317961 --json | jq '.entries[] | select(.type == "step_started") | .skills'`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteRuns, app.CompleteSteps),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("html"):
				return saveRunPage(app, args, html)
			case cmd.Flags().Changed("markdown"):
				return showSummary(cmd.Context(), app, args, &markdown)
			case summary:
				return showSummary(cmd.Context(), app, args, nil)
			}
			return showRun(app, args[0], runcmd.StepArgument(args))
		},
	}
	cmd.Flags().StringVar(&html, "html", "", "write the run as one web page to this `file` instead; - is stdout")
	cmd.Flags().BoolVar(&summary, "summary", false, "one screen: outcome, failures, commits, cost and what to do next")
	cmd.Flags().StringVar(&markdown, "markdown", "", "write the summary as Markdown to this `file`; - is stdout")
	cmd.MarkFlagsMutuallyExclusive("html", "summary")
	cmd.MarkFlagsMutuallyExclusive("html", "markdown")
	return cmd
}

// storedRun is a run as `show` has read it.
type storedRun struct {
	shown shownRun
	told  report.Run
	// result is nil if the run's loop cannot be read, or if only one step is asked for.
	result *loop.Result
}

// readRun reads a run, one record at a time. It leaves the entries of the document empty.
func readRun(app *cli.App, ref, step string) (*storedRun, error) {
	c, err := app.Config()
	if err != nil {
		return nil, err
	}
	dir, err := history.Find(c.Project.Root(), ref)
	if err != nil {
		return nil, err
	}
	// Only the next commands need the pinned loop. Its fold reads the journal too, so both readings go at once.
	inspect := sync.OnceValues(func() (*loop.Result, error) { return c.Project.Inspect(filepath.Base(dir)) })
	if step == "" {
		go func() { _, _ = inspect() }()
	}
	run := &storedRun{told: report.Run{Dir: dir, Step: step}}
	var places []journal.Record
	summary := history.Scan(dir, func(r *journal.Record) {
		run.told.Add(r)
		if step != "" {
			places = append(places, journal.Record{Place: r.Place})
		}
	})
	run.told.Summary = summary
	run.shown = shownRun{
		Run:       summary,
		Workdir:   run.told.Timeline.Workdir,
		Journal:   filepath.Join(dir, journal.FileName),
		Artifacts: run.told.Timeline.Artifacts(dir),
		Entries:   []journal.Record{},
	}
	switch {
	case summary.Problem != "":
	case step != "":
		return run, runcmd.Reached(summary.RunID, step, places)
	case !summary.Legacy && run.told.Timeline.Rev > 0:
		if run.result, err = inspect(); err != nil {
			app.Warn("%v", err)
		} else {
			run.shown.Gates = run.result.Gates
		}
	}
	return run, nil
}

// exit returns the failure to print the run, or else exits with 1 if its journal is damaged.
func (run *storedRun) exit(err error) error {
	if err == nil && run.shown.Problem != "" {
		return cli.Exit{Code: 1}
	}
	return err
}

func showRun(app *cli.App, ref, step string) error {
	run, err := readRun(app, ref, step)
	if err != nil {
		return err
	}
	if app.JSON {
		return run.exit(app.EmitWithList(run.shown, run.entries))
	}
	return run.exit(app.Emit(nil, func(w io.Writer) {
		run.told.Write(w, app.Color())
		if run.result != nil {
			report.Next(w, app.Color(), run.result)
		}
	}))
}

// entries reads the journal again, as far as before, and gives each record that is about the step.
func (run *storedRun) entries(add func(any)) error {
	left, step := run.told.Timeline.Rev, run.told.Step
	err := journal.Scan(run.shown.Journal, func(r *journal.Record) {
		if left > 0 && (step == "" || r.Within(step)) {
			add(withFullPaths(*r, run.told.Dir))
		}
		left--
	})
	if left > 0 {
		return cmp.Or(err, errors.New("the journal became shorter while it was read"))
	}
	return nil
}

// withFullPaths makes a record's evidence paths absolute, so that a script can open them from anywhere.
func withFullPaths(r journal.Record, dir string) journal.Record {
	if r.Result == nil {
		return r
	}
	result := *r.Result
	result.Evidence = slices.Clone(result.Evidence)
	for i, e := range result.Evidence {
		if !filepath.IsAbs(e.Path) {
			result.Evidence[i].Path = filepath.Join(dir, e.Path)
		}
	}
	r.Result = &result
	return r
}
