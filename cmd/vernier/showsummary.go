package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop"
)

// showSummary is `show --summary`, and `show --markdown` if that has a file's name.
func showSummary(ctx context.Context, app *cli.App, args []string, markdown *string) error {
	switch {
	case len(args) > 1:
		return errors.New("a summary is of the whole run, so it takes no STEP")
	case markdown != nil && (*markdown == "" || *markdown == "-" && app.JSON):
		return errors.New("--markdown needs the name of a file, or - for stdout without --json")
	}
	run, err := readRun(app, args[0], "")
	if err != nil {
		return err
	}
	var commits []loop.Commit
	// The commits of a pool's run are not in this repository.
	if run.result != nil && run.result.Repository == nil {
		if commits, err = run.result.Commits(ctx); err != nil {
			app.Warn("its commits cannot be listed: %v", err)
		}
	}
	for i, commit := range commits {
		commits[i].Subject = app.Mask(commit.Subject)
	}
	summary := run.told.Summarize(run.result, commits)
	text := func(w io.Writer) { summary.Write(w, app.Color(), app.Width()) }
	if markdown != nil {
		if text, err = saveMarkdown(summary, *markdown); err != nil {
			return err
		}
	}
	return run.exit(app.Emit(summary, text))
}

// saveMarkdown returns what is left to print.
func saveMarkdown(summary *report.Summary, path string) (func(io.Writer), error) {
	if path == "-" {
		return func(w io.Writer) { fmt.Fprint(w, summary.Markdown()) }, nil
	}
	if err := disk.WriteFile(path, []byte(summary.Markdown()), 0o666); err != nil {
		return nil, fmt.Errorf("--markdown: %w", err)
	}
	return func(w io.Writer) { fmt.Fprintln(w, "wrote", view.Line(path)) }, nil
}
