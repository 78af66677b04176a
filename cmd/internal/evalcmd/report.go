package evalcmd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/web"
	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/loop"
)

// files are the other forms that a report is asked for in.
type files []*file

type file struct{ flag, path string }

// writers write a report in each form that it has, by the form's flag.
type writers map[string]func(io.Writer) error

const toStdout = "-"

var formNames = map[string]string{"markdown": "Markdown", "csv": "CSV", "html": "one HTML page"}

func (all *files) add(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		f := &file{flag: flag}
		*all = append(*all, f)
		usage := "also write the report as " + formNames[flag] + " to this `file`; - is stdout"
		cmd.Flags().StringVar(&f.path, flag, "", usage)
	}
}

// check finds a wrong path before the trials are paid for.
func (all files) check(app *cli.App) error {
	taken := app.JSON
	for _, f := range all {
		folder, folderErr := os.Stat(filepath.Dir(f.path))
		info, err := os.Stat(f.path)
		switch {
		case f.path == "":
		case f.path == toStdout && taken:
			return fmt.Errorf("--%s -: stdout takes only one form of the report; give the others a file", f.flag)
		case f.path == toStdout:
			taken = true
		case folderErr != nil || !folder.IsDir() || err == nil && info.IsDir():
			return fmt.Errorf("--%s %s: name a file in a folder that exists", f.flag, f.path)
		}
	}
	return nil
}

func (all files) writeEval(app *cli.App, r *eval.Report) error {
	return all.write(app, r, func(w io.Writer) { writeText(w, r, app.Color()) }, writers{
		"markdown": func(w io.Writer) error { return writeMarkdown(w, r) },
		"csv":      func(w io.Writer) error { return writeCSV(w, r) },
		"html":     func(w io.Writer) error { return web.WriteEval(w, r) },
	})
}

func (all files) writeSearch(app *cli.App, project *loop.Project, r *eval.ImprovementReport) error {
	return all.write(app, r, func(w io.Writer) { writeSearch(w, r, app.Color()) }, writers{
		"html": func(w io.Writer) error { return web.WriteImprovement(w, project, r) },
	})
}

// write prints the report, even if a file cannot be written.
func (all files) write(app *cli.App, r any, text func(io.Writer), forms writers) error {
	var failures []error
	for _, f := range all {
		if f.path == "" {
			continue
		}
		var b bytes.Buffer
		if write := forms[f.flag]; write == nil {
			failures = append(failures, fmt.Errorf("--%s: a search's report has no such form; use --html", f.flag))
		} else if err := write(&b); err != nil {
			failures = append(failures, err)
		} else if f.path == toStdout {
			text = func(w io.Writer) { _, _ = w.Write(b.Bytes()) }
		} else {
			failures = append(failures, disk.WriteFile(f.path, b.Bytes(), 0o666))
		}
	}
	return errors.Join(app.Emit(r, text), cli.Failure(errors.Join(failures...)))
}

func listEvals(app *cli.App, project *loop.Project) error {
	reports, err := eval.List(project)
	if err != nil {
		return cli.Failure(err)
	}
	return app.Emit(reports, func(w io.Writer) {
		if len(reports) == 0 {
			fmt.Fprintln(w, "There are no evals yet; `vernier eval RUN STEP` starts one.")
			return
		}
		table := view.Table{Header: []string{"EVAL", "STATUS", "PASSED"}}
		for _, r := range reports {
			var rows []string
			for _, v := range r.Variants {
				rows = append(rows, fmt.Sprintf("%s %d/%d (%s)", v.Label(), v.Passed, v.Trials, verdict(v)))
			}
			table.Add(view.Cell{Text: r.EvalID}, view.Status(r.Status), view.Cell{Text: strings.Join(rows, ", ")})
		}
		table.Write(w, app.Color())
	})
}

func completeEvals(app *cli.App) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		ids := []string{"last"}
		if c, err := app.Config(); err == nil {
			reports, _ := eval.List(c.Project)
			for _, r := range reports {
				ids = append(ids, r.EvalID+"\t"+string(r.Status))
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeVariant(app *cli.App) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		end := strings.LastIndexAny(typed, "=,:") + 1
		if end == 0 {
			return []string{"none=", "recorded"}, cobra.ShellCompDirectiveNoFileComp
		}
		names, directive := app.CompleteSkills(cmd, args, typed[end:])
		for i := range names {
			names[i] = typed[:end] + names[i]
		}
		return names, directive
	}
}
