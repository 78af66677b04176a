package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/starters"
	"github.com/vernier-loops/vernier/cmd/internal/view"
)

type initOptions struct {
	agent string
	list  bool
}

func newInit(app *cli.App) *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init [STARTER]",
		Short: "Add a starter loop to the project",
		Long: `Add a starter loop and its skills to the project, bind its roles to an installed
agent, and save the schemas for editors. It adds to an existing config, and
overwrites nothing. The default starter is smoke, which needs no agent.`,
		Example: `  vernier init
  vernier init --list
  vernier init coding-review --agent codex`,
		SuggestFor:        []string{"new", "create", "setup"},
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cli.CompleteArgs(cli.CompleteStarters),
		RunE:              func(_ *cobra.Command, args []string) error { return o.run(app, args) },
	}
	cmd.Flags().StringVar(&o.agent, "agent", "",
		"the `executor` for roles that are not bound yet (default: an installed agent)")
	cmd.Flags().BoolVar(&o.list, "list", false, "list the starters")
	cli.CompleteFlag(cmd, "agent", app.CompleteExecutors)
	return cmd
}

func (o *initOptions) run(app *cli.App, args []string) error {
	if o.list {
		return app.Emit(starters.All(), func(w io.Writer) { writeStarters(w, app.Color(), starters.All()) })
	}
	starter, err := starters.Find(append(args, "smoke")[0])
	if err != nil {
		return err
	}
	c, err := app.Config()
	if err != nil {
		return err
	}
	done, err := starter.Install(c, o.agent)
	if err != nil {
		return err
	}
	return app.Emit(done, func(w io.Writer) {
		writeInstalled(w, app.Color(), c, done)
		if len(args) == 0 {
			fmt.Fprint(w, "\nFor a loop with agents, name a starter, as in `vernier init coding-review`:\n")
			writeStarters(w, app.Color(), starters.All()[1:])
		}
	})
}

func writeStarters(w io.Writer, color bool, list []starters.Starter) {
	table := view.Table{Indent: "  "}
	for _, s := range list {
		table.Add(view.Cells(s.Name, s.Summary)...)
	}
	table.Write(w, color)
}

func writeInstalled(w io.Writer, color bool, c *config.Config, done *starters.Installed) {
	var table view.Table
	for _, path := range done.Created {
		table.Add(view.Cell{Text: "created", Style: view.Green}, view.Cell{Text: c.Show(path)})
	}
	for _, path := range done.Updated {
		table.Add(view.Cell{Text: "added to", Style: view.Green}, view.Cell{Text: c.Show(path)})
	}
	for _, path := range done.Kept {
		table.Add(view.Cell{Text: "kept", Style: view.Dim}, view.Cell{Text: c.Show(path) + ", which was there"})
	}
	for _, role := range slices.Sorted(maps.Keys(done.Bound)) {
		table.Add(view.Cell{Text: "bound", Style: view.Green},
			view.Cell{Text: "role " + role + " to " + done.Bound[role]})
	}
	set := view.Cell{Text: "set", Style: view.Green}
	if globs := done.Worktree.Copy; len(globs) > 0 {
		table.Add(set, view.Cell{Text: "worktree.copy, so that each new tree gets your " + view.Some(globs, 5)})
	}
	if command := done.Worktree.Setup; command != "" {
		table.Add(set, view.Cell{Text: "worktree.setup, so that each new tree runs: " + command})
	}
	table.Write(w, color)
	if len(done.Unbound) > 0 {
		fmt.Fprintf(
			w,
			"\nNo agent is installed, so these roles are not bound: %s.\nInstall one of %s, and run this again.\n",
			strings.Join(done.Unbound, ", "),
			strings.Join(config.Agents(), ", "),
		)
	}
	fmt.Fprint(w, "\nNext:\n")
	for _, command := range done.Next {
		fmt.Fprintln(w, " ", view.Cyan.Paint(color, view.Line(command)))
	}
}
