package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/skills"
)

// linted is the document of `skills lint --json`.
type linted struct {
	OK       bool             `json:"ok"`
	Skills   int              `json:"skills"`
	Errors   int              `json:"errors"`
	Warnings int              `json:"warnings"`
	Findings []skills.Finding `json:"findings"`
}

func newSkillsLint(app *cli.App) *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "lint [PATH]...",
		Short: "Check skills for broken rules, missing triggers and dead links",
		Long: `Check the skills at each PATH: a SKILL.md, a skill, or a parent of skills. With no PATH,
check those of the config and project tiers, or else those under the current folder.
It exits with 1 on an error, and with --strict on a warning too.`,
		Example: `  vernier skills lint
  vernier skills lint .agents/skills/house-style --strict`,
		RunE: func(_ *cobra.Command, paths []string) (err error) {
			c, err := app.Config()
			if err != nil {
				return err
			}
			report := linted{Findings: []skills.Finding{}}
			if len(paths) == 0 {
				if err := report.addOwn(c.Project); err != nil {
					return cli.Typed("skill", err)
				}
				if report.Skills == 0 {
					paths = []string{"."}
				}
			}
			for _, path := range paths {
				if path, err = filepath.Abs(path); err != nil {
					return err
				}
				checked, findings, err := skills.Lint(path)
				if err != nil {
					return cli.Typed("skill", err)
				}
				report.add(len(checked), findings)
			}
			report.OK = report.Errors == 0 && (!strict || report.Warnings == 0)
			err = app.Emit(report, func(w io.Writer) {
				for _, f := range report.Findings {
					f.File = c.Show(f.File)
					fmt.Fprintln(w, view.Safe(f.String()))
				}
				fmt.Fprintf(
					w,
					"%s: %s, %s\n",
					view.Count(report.Skills, "skill"),
					view.Count(report.Errors, "error"),
					view.Count(report.Warnings, "warning"),
				)
			})
			if err == nil && !report.OK {
				return cli.Exit{Code: 1}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "fail on warnings too")
	return cmd
}

func (l *linted) add(checked int, findings []skills.Finding) {
	l.Skills, l.Findings = l.Skills+checked, append(l.Findings, findings...)
	for _, f := range findings {
		if f.Level == "error" {
			l.Errors++
		} else {
			l.Warnings++
		}
	}
}

func (l *linted) addOwn(p *loop.Project) error {
	// With no home, the warnings are all about the project.
	own := p.Skills
	own.Project, own.Home, own.Registry = p.Dir, "", nil
	all, warnings, err := skills.Open(own).All()
	for _, warning := range warnings {
		l.add(0, []skills.Finding{{File: p.Dir, Level: "warning", Rule: "discovery", Message: warning}})
	}
	for _, s := range all {
		if s.Origin != "builtin" {
			l.add(1, s.Lint())
		}
	}
	return err
}

func newSkillsNew(app *cli.App) *cobra.Command {
	var parent string
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Start a skill",
		Long: `Start a skill, in the first folder of skills that the config names inside the project,
or else in .agents/skills. It overwrites nothing.`,
		Example: `  vernier skills new house-style
  vernier skills new release-notes --dir ~/.agents/skills`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			c, err := app.Config()
			if err != nil {
				return err
			}
			if parent == "" {
				parent = ownSkillsFolder(c.Project)
			} else if parent, err = filepath.Abs(parent); err != nil {
				return err
			}
			path, err := skills.New(parent, args[0])
			if err != nil {
				return cli.Typed("skill", err)
			}
			made := map[string]string{"name": args[0], "dir": filepath.Dir(path), "path": path}
			return app.Emit(made, func(w io.Writer) {
				fmt.Fprintln(w, "wrote", view.Line(c.Show(path)))
				fmt.Fprint(w, "Fill it in, check it with `vernier skills lint`, ")
				fmt.Fprintf(w, "and bind it to a step: skills: [%s]\n", args[0])
			})
		},
	}
	cmd.Flags().StringVar(&parent, "dir", "", "the `folder` to put it in")
	return cmd
}

func ownSkillsFolder(p *loop.Project) string {
	i := slices.IndexFunc(p.Skills.Config, func(path string) bool {
		inside, _ := filepath.Rel(p.Dir, path)
		info, err := os.Stat(path)
		_, noSkill := os.Stat(filepath.Join(path, "SKILL.md"))
		return filepath.IsLocal(inside) && err == nil && info.IsDir() && noSkill != nil
	})
	if i >= 0 {
		return p.Skills.Config[i]
	}
	return filepath.Join(p.Dir, ".agents", "skills")
}
