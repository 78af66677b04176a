package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/skills/registry"
)

func newSkillsAdd(app *cli.App) *cobra.Command {
	var names []string
	cmd := &cobra.Command{
		Use:   "add SOURCE[@ref]",
		Short: "Install skills from a git repository, and pin them in vernier.lock",
		Long: `Show the skills that a git repository holds, and ask before installing them. Nothing from
it is run. vernier.lock records the source, commit and digest of each; commit that file.

A source is a git URL, a path, or GitHub's owner/repo. It may name a folder in the repository,
as the address of a page that shows one does.`,
		Example: `  vernier skills add https://example.com/team/skills.git@v1
  vernier skills add https://github.com/owner/repo/tree/main/skills/review
  vernier skills add ../team-skills --skill house-style --yes`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().StringSliceVar(&names, "skill", nil,
		"only the skill of this `name`, or at this path in the repository; repeat it for more")
	return installer(app, cmd, func(ctx context.Context, r registry.Registry, args []string) (*registry.Plan, error) {
		return r.Add(ctx, args[0], names...)
	})
}

func newSkillsUpdate(app *cli.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update [NAME]...",
		Short: "Move installed skills to what their refs point to now, after showing the diff",
		Example: `  vernier skills update
  vernier skills update house-style --dry-run`,
		ValidArgsFunction: completeLocked(app),
	}
	return installer(app, cmd, func(ctx context.Context, r registry.Registry, names []string) (*registry.Plan, error) {
		return r.Update(ctx, names...)
	})
}

// installation is the document of `skills add --json` and `skills update --json`.
type installation struct {
	Applied bool              `json:"applied"`
	Lock    string            `json:"lock"`
	Changes []registry.Change `json:"changes"`
	Skipped []string          `json:"skipped,omitempty"`
}

// installer makes cmd show a plan, ask, and apply it.
func installer(
	app *cli.App,
	cmd *cobra.Command,
	makePlan func(context.Context, registry.Registry, []string) (*registry.Plan, error),
) *cobra.Command {
	var yes, dryRun bool
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "install without asking")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would be installed, and stop")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := app.Config()
		if err != nil {
			return err
		}
		plan, err := makePlan(cmd.Context(), c.Registry, args)
		if err != nil {
			return cli.Typed("skill", err)
		}
		defer plan.Close()
		for _, skipped := range plan.Skipped {
			app.Warn("%s", skipped)
		}
		result := installation{
			Lock:    c.Registry.Lock,
			Changes: append([]registry.Change{}, plan.Changes...),
			Skipped: plan.Skipped,
		}
		if len(plan.Changes) == 0 {
			return app.Emit(result,
				func(w io.Writer) { fmt.Fprintln(w, "Nothing to install: the lock file is up to date.") })
		}
		// What is to be approved goes where the question does.
		if !yes && !dryRun {
			writeChanges(app.Err, app.Terminal().Color, plan.Changes)
			if err := confirmInstall(cmd.Context(), app, len(plan.Changes)); err != nil {
				return err
			}
		}
		if !dryRun {
			if err := plan.Apply(); err != nil {
				return cli.Failure(err)
			}
			result.Applied = true
			warnShadowed(app, c, plan.Changes)
		}
		return app.Emit(result, func(w io.Writer) {
			if yes || dryRun {
				writeChanges(w, app.Color(), plan.Changes)
			}
			if result.Applied {
				fmt.Fprintf(w, "Installed %s. Commit %s.\n",
					view.Count(len(plan.Changes), "skill"), view.Line(c.Show(result.Lock)))
			}
		})
	}
	return cmd
}

func confirmInstall(ctx context.Context, app *cli.App, count int) error {
	if !app.Interactive() {
		return errors.New(
			"nothing was installed, as there is no terminal to ask in; if the above is what you want, pass --yes",
		)
	}
	answer, _ := app.Prompt(ctx,
		fmt.Sprintf("Agents follow what a skill says. Install %s? [y/N] ", view.Count(count, "skill")))
	if answer = strings.ToLower(answer); answer != "y" && answer != "yes" {
		return cli.Failure(errors.New("nothing was installed"))
	}
	return nil
}

func warnShadowed(app *cli.App, c *config.Config, changes []registry.Change) {
	library := c.Project.Library()
	for _, change := range changes {
		if s, err := library.Find(change.Name); err == nil && s.Origin != "registry" && s.Origin != "builtin" {
			app.Warn("%s is shadowed: steps get the %s tier's, in %s", change.Name, s.Origin, s.Dir)
		}
	}
}

func shortCommit(commit string) string { return commit[:min(len(commit), 12)] }

func writeChanges(w io.Writer, color bool, changes []registry.Change) {
	for _, c := range changes {
		source, commit := c.Source, shortCommit(c.Commit)
		if c.Ref != "" {
			source += "@" + c.Ref
		}
		if c.Previous != nil {
			commit = shortCommit(c.Previous.Commit) + " -> " + commit
		}
		fmt.Fprintf(w, "%s  %s\n",
			view.Bold.Paint(color, view.Line(c.Name)), view.Line(fmt.Sprintf("%s (%s)", source, commit)))
		fmt.Fprint(w, view.Indent("  ", c.Description))
		if c.Previous == nil {
			files := view.Table{Indent: "    ", Right: []int{1}}
			for _, f := range c.Files {
				row := view.Cells(f.Path, view.Bytes(f.Size))
				if f.Executable {
					row = append(row, view.Cell{Text: "executable", Style: view.Yellow})
				}
				files.Add(row...)
			}
			files.Write(w, color)
		} else if c.Previous.Digest == c.Digest {
			fmt.Fprintln(w, "  Its files are the same.")
		}
		for _, warning := range c.Warnings {
			fmt.Fprint(w, view.Indent("  ", "warning: "+warning))
		}
		view.Patch(w, color, c.Diff)
		fmt.Fprintln(w)
	}
}

func newSkillsSync(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:     "sync",
		Short:   "Restore exactly the skills that vernier.lock names",
		Example: "  vernier skills sync",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := app.Config()
			if err != nil {
				return err
			}
			entries, err := c.Registry.Entries()
			if err != nil {
				return cli.Typed("skill", err)
			}
			restored, err := c.Registry.Sync(cmd.Context())
			if err != nil {
				return cli.Typed("skill", err)
			}
			return app.Emit(
				map[string]any{"skills": len(entries), "restored": append([]registry.Entry{}, restored...)},
				func(w io.Writer) {
					for _, e := range restored {
						fmt.Fprintf(w, "restored %s (%s)\n", view.Line(e.Name), view.Line(shortCommit(e.Commit)))
					}
					fmt.Fprintf(w, "In sync: %s in %s.\n", view.Count(len(entries), "skill"), registry.LockName)
				},
			)
		},
	}
}

func newSkillsRemove(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "remove NAME...",
		Short:             "Take installed skills out of vernier.lock",
		Example:           "  vernier skills remove house-style",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeLocked(app),
		RunE: func(_ *cobra.Command, names []string) error {
			c, err := app.Config()
			if err != nil {
				return err
			}
			removed, err := c.Registry.Remove(names...)
			if err != nil {
				return cli.Typed("skill", err)
			}
			return app.Emit(map[string]any{"removed": removed}, func(w io.Writer) {
				for _, e := range removed {
					fmt.Fprintln(w, "removed", view.Line(e.Name))
				}
			})
		},
	}
}

func completeLocked(app *cli.App) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		if c, err := app.Config(); err == nil {
			entries, _ := c.Registry.Entries()
			for _, e := range entries {
				if strings.HasPrefix(e.Name, typed) {
					names = append(names, e.Name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
