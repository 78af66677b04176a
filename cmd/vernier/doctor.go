package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/doctor"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/loop"
)

type doctorOptions struct {
	loop.Options
	bindings cli.BindingFlags
	budget   cli.BudgetFlag
}

func newDoctor(app *cli.App) *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor [LOOP]",
		Short: "Check that the project's loops can run",
		Long: `Make the checks that "run" makes, for one loop or for all, and show for each step
its executor, its skills, the layer that bound them and their delivery.

For each program that is needed it gives the version, the login that will be billed,
and what is kept and left out of your own set-up. It calls no model, so it cannot tell
whether that login still works. It exits with 1 if a loop cannot run; a draft counts
only if you name it.`,
		Example: `  vernier doctor
  vernier doctor fix --executor review=codex --sandbox`,
		SuggestFor:        []string{"check", "validate", "lint"},
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteLoops),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), app, append(args, "")[0])
		},
	}
	o.bindings.Add(cmd)
	o.budget.Add(cmd)
	addWorkdirFlags(cmd, &o.Options)
	return cmd
}

func (o *doctorOptions) run(ctx context.Context, app *cli.App, ref string) error {
	var bindingErr, budgetErr error
	o.Bindings, o.NoSkills, bindingErr = o.bindings.Bindings()
	o.Budget, budgetErr = o.budget.Budget()
	if err := errors.Join(bindingErr, budgetErr); err != nil {
		return err
	}
	c, err := app.Config()
	if err != nil {
		return err
	}
	report, err := doctor.Examine(ctx, c, ref, o.Options)
	if err != nil {
		return err
	}
	err = app.Emit(report, func(w io.Writer) { writeDiagnosis(w, app.Color(), c.Show, report) })
	if err != nil || report.OK {
		return err
	}
	return cli.Exit{Code: 1}
}

func writeDiagnosis(w io.Writer, color bool, show func(string) string, r *doctor.Report) {
	heading := func(text string) { fmt.Fprintf(w, "\n%s\n", view.Bold.Paint(color, text)) }
	if r.Config == "" {
		fmt.Fprintf(w, "Project %s, with no config\n", view.Line(r.Project))
	} else {
		fmt.Fprintf(w, "Project %s, with %s\n", view.Line(r.Project), view.Line(show(r.Config)))
	}

	if slices.ContainsFunc(r.Files, func(f config.File) bool { return f.Layer != config.ProjectLayer }) {
		heading("Config")
		configTable(r.Files, show).Write(w, color)
	}

	heading("Executors")
	executors, absent := view.Table{Indent: "  "}, ""
	for _, e := range r.Executors {
		switch {
		case e.Needed:
			executors.Add(okMark(e.OK), view.Cell{Text: e.ID}, view.Cell{Text: e.Detail})
			for _, line := range findingLines(e.Findings) {
				executors.Add(view.Cell{}, view.Cell{}, view.Cell{Text: line})
			}
		case e.OK:
			executors.Add(view.Cell{Text: "·"}, view.Cell{Text: e.ID},
				view.Cell{Text: e.Detail + " (not used)", Style: view.Dim})
		default:
			absent += ", " + e.ID
		}
	}
	executors.Write(w, color)
	if absent != "" {
		fmt.Fprintln(w, view.Dim.Paint(color, "  not installed, and not used: "+view.Line(absent[2:])))
	}

	invalid := slices.DeleteFunc(slices.Clone(r.Skills), func(s doctor.Skill) bool { return s.OK })
	if len(r.Skills) > 0 {
		heading("Skills")
		fmt.Fprintf(w, "  %d usable; `vernier skills` lists them\n", len(r.Skills)-len(invalid))
		for _, s := range invalid {
			fmt.Fprintf(w, "  %s %s\n",
				view.Yellow.Paint(color, "!!"), view.Line(fmt.Sprintf("%s [%s] %s", s.Name, s.Origin, s.Detail)))
		}
	}

	if len(r.Notify) > 0 {
		heading("Notify")
		notifyTable(r.Notify).Write(w, color)
	}
	if len(r.Secrets) > 0 {
		heading("Secrets")
		fmt.Fprintf(w, "  masked: %s\n", view.Line(strings.Join(r.Secrets, ", ")))
	}

	runnable := 0
	for _, l := range r.Loops {
		mark, note := okMark(l.Runnable), ""
		if l.Runnable {
			runnable++
		} else if l.Draft {
			mark, note = view.Cell{Text: "·", Style: view.Dim}, " (draft, not runnable)"
		}
		fmt.Fprintf(
			w,
			"\n%s %s%s  %s\n",
			mark.Style.Paint(color, mark.Text),
			view.Bold.Paint(color, view.Line(l.LoopID)),
			note,
			view.Dim.Paint(color, view.Line(show(l.Source))),
		)
		writeBoundSteps(w, color, l.Steps)
		fmt.Fprint(w, view.Indent("    ", l.Why))
	}
	for _, section := range []struct {
		title string
		lines []string
	}{{"Warnings", r.Warnings}, {"Problems", r.Problems}} {
		if len(section.lines) > 0 {
			heading(section.title)
		}
		for _, line := range section.lines {
			fmt.Fprint(w, "  - ", strings.TrimPrefix(view.Indent("    ", line), "    "))
		}
	}
	mark := okMark(r.OK)
	fmt.Fprintf(w, "\n%s %d of %s can run\n",
		mark.Style.Paint(color, mark.Text), runnable, view.Count(len(r.Loops), "loop"))
}

func findingLines(f executor.Findings) (lines []string) {
	if f.Login != "" {
		lines = append(lines, "billed to: "+f.Login)
	}
	for _, kept := range f.Kept {
		lines = append(lines, "kept:      "+kept)
	}
	for _, left := range f.LeftOut {
		lines = append(lines, "left out:  "+left)
	}
	return lines
}

func notifyTable(commands []doctor.Notify) *view.Table {
	table := &view.Table{Indent: "  "}
	for _, n := range commands {
		table.Add(okMark(n.OK), view.Cell{Text: n.Program}, view.Cell{Text: strings.Join(n.On, ", ")},
			view.Cell{Text: n.From, Style: view.Dim})
	}
	return table
}

// configTable says which file gave what.
func configTable(files []config.File, show func(string) string) *view.Table {
	table := &view.Table{Indent: "  "}
	for _, f := range files {
		gives := cmp.Or(strings.Join(f.Gives, ", "), "nothing")
		if len(f.Overridden) > 0 {
			gives += " (overridden: " + strings.Join(f.Overridden, ", ") + ")"
		}
		table.Add(view.Cells(string(f.Layer), show(f.Path), gives)...)
	}
	return table
}
