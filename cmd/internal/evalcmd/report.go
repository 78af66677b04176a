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

// files are the other forms that an eval's report is asked for in.
type files []*file

type file struct {
	flag, form, path string
	write            func(io.Writer, *eval.Report) error
}

const toStdout = "-"

func (all *files) add(cmd *cobra.Command) {
	*all = files{
		{flag: "markdown", form: "Markdown", write: writeMarkdown},
		{flag: "csv", form: "CSV", write: writeCSV},
		{
			flag:  "html",
			form:  "one HTML page",
			write: web.WriteEval,
		},
	}
	for _, f := range *all {
		cmd.Flags().StringVar(&f.path, f.flag, "", "also write the report as "+f.form+" to this `file`; - is stdout")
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

// write prints the report, even if a file cannot be written.
func (all files) write(app *cli.App, r *eval.Report) error {
	text := func(w io.Writer) { writeText(w, r, app.Color()) }
	var failures []error
	for _, f := range all {
		if f.path == "" {
			continue
		}
		var b bytes.Buffer
		if err := f.write(&b, r); err != nil {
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
