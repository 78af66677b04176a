package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/loop/spec"
)

type listedLoop struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	Summary string `json:"summary"`
	Trust   string `json:"trust"`
	// Steps are the ids of its steps and blocks, in order.
	Steps  []string        `json:"steps"`
	Source string          `json:"source"`
	Input  json.RawMessage `json:"input,omitempty"`
	OK     bool            `json:"ok"`
	Error  string          `json:"error,omitempty"`
}

func newLoops(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "loops",
		Short: "List the project's loops",
		Long: `List the project's loops.
One that does not load is marked with !!, and blocks only itself.`,
		Example:           "  vernier loops\n  vernier loops --json",
		SuggestFor:        []string{"list", "ls"},
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return listLoops(app) },
	}
}

func listLoops(app *cli.App) error {
	c, err := app.Config()
	if err != nil {
		return err
	}
	files, err := c.Loops()
	if err != nil {
		return cli.Typed("config", err)
	}
	list := []listedLoop{}
	table := view.Table{Header: []string{"LOOP", "INPUT", "SOURCE", "SUMMARY"}}
	var faults []string
	for _, f := range files {
		entry := listedLoop{
			ID:      f.ID,
			Version: f.Version,
			Summary: f.Summary,
			Trust:   f.Trust,
			Steps:   []string{},
			Source:  f.Path,
		}
		row := view.Cells(f.ID, "", c.Show(f.Path), view.Shorten(view.Line(f.Summary), 100))
		if l, err := c.Open(f); err != nil {
			entry.Error, row[0] = err.Error(), view.Cell{Text: "!! " + f.ID, Style: view.Red}
			faults = append(faults, entry.Error)
		} else {
			entry.OK, entry.Input, entry.Steps = true, l.Input.JSON(), stepIDs(slices.Concat(l.Steps, l.Finally))
			row[1].Text = view.Shorten(cli.InputSummary(l), 40)
		}
		if f.Trust == "draft" {
			row[0].Text += " (draft)"
		}
		list = append(list, entry)
		table.Add(row...)
	}
	return app.Emit(list, func(w io.Writer) {
		if len(list) == 0 {
			fmt.Fprintf(w, "The project %s has no loops yet. `vernier init` adds one.\n", view.Line(c.Project.Dir))
			return
		}
		table.Write(w, app.Color())
		for _, fault := range slices.Compact(faults) {
			fmt.Fprint(w, "\n", view.Indent("", fault))
		}
	})
}

func stepIDs(steps []*spec.Step) (ids []string) {
	for _, step := range steps {
		ids = append(append(ids, step.ID), stepIDs(slices.Concat(step.Steps, step.Finally))...)
	}
	return ids
}
