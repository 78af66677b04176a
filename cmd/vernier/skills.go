package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/skills"
)

func newSkills(app *cli.App) *cobra.Command {
	list := func(*cobra.Command, []string) error { return listSkills(app) }
	cmd := &cobra.Command{
		Use:   "skills",
		Short: "List, write, share and serve skills",
		Long: `List the skills of every tier: config, project, user, registry and builtin. The earlier
tier wins a name. An invalid skill is marked !! and blocks only a step that names it.`,
		Example: `  vernier skills
  vernier skills show house-style
  vernier skills add https://example.com/team/skills.git@v1`,
		Args: cobra.NoArgs,
		RunE: list,
	}
	cmd.AddCommand(
		&cobra.Command{
			Use:     "list",
			Short:   "List the skills of every tier",
			Example: "  vernier skills list --json",
			Args:    cobra.NoArgs,
			RunE:    list,
		},
		newSkillsShow(app),
		newSkillsLint(app),
		newSkillsNew(app),
		newSkillsQuery(app),
		newSkillsIndex(app),
		newSkillsServe(app),
		newSkillsAdd(app),
		newSkillsSync(app),
		newSkillsUpdate(app),
		newSkillsRemove(app),
	)
	return cmd
}

func listSkills(app *cli.App) error {
	c, err := app.Config()
	if err != nil {
		return err
	}
	all, warnings, err := c.Project.Library().All()
	if err != nil {
		return cli.Typed("skill", err)
	}
	for _, warning := range warnings {
		app.Warn("%s", warning)
	}
	return app.Emit(all, func(w io.Writer) { writeSkills(w, app.Color(), app.Width() > 0, all) })
}

// writeSkills writes "name [tier] dir" lines, lined up for a terminal.
func writeSkills(w io.Writer, color, aligned bool, all []*skills.Skill) {
	var names, tiers int
	for _, s := range all {
		if aligned && s.OK {
			names, tiers = max(names, min(len(s.Name), 32)), max(tiers, len(s.Origin))
		}
	}
	pad := func(n int) string { return strings.Repeat(" ", max(n, 0)) }
	for _, s := range all {
		mark, style, width, note := "", view.Bold, len(s.Name), ""
		if s.Shadowed {
			style, note = view.Dim, " (shadowed)"
		}
		if !s.OK {
			mark, width = view.Red.Paint(color, "!!")+" ", width+3
		}
		fmt.Fprintf(w, "%s%s%s [%s]%s %s%s\n", mark, style.Paint(color, view.Line(s.Name)), pad(names-width),
			s.Origin, pad(tiers-len(s.Origin)), view.Dim.Paint(color, view.Line(s.Dir)), note)
		if !s.OK {
			fmt.Fprint(w, view.Indent("   ", s.Reason))
		}
		for _, warning := range s.Warnings {
			fmt.Fprint(w, view.Indent("   ", "warning: "+warning))
		}
	}
}

// emitExact prints text that a program is to read. Only a terminal gets it with its control characters spelt out.
func emitExact(app *cli.App, document any, text string) error {
	if app.Width() > 0 {
		text = view.Safe(text)
	}
	return app.Emit(document, func(w io.Writer) { fmt.Fprint(w, text) })
}
