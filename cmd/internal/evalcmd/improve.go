package evalcmd

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// improveOptions has those of eval's options that a search takes too.
type improveOptions struct {
	options
	suite        string
	apply, fresh bool
}

// storedSearchModes are the flags that act on stored searches, each with the other flags that it takes.
var storedSearchModes = []storedMode{
	{"list", "json quiet config"},
	{"report", "json quiet config html"},
	{"resume", "json quiet config html apply budget concurrency"},
}

// NewImprove returns the `improve` command. With no pool, trials run on this machine.
func NewImprove(app *cli.App, pool *Pool) *cobra.Command {
	o := improveOptions{options: options{pool: pool}}
	cmd := &cobra.Command{
		Use:   "improve SKILL",
		Short: "Edit a skill from its failed trials, and test whether that helps",
		Long: `Search for a better version of a skill.

The cases are split three ways. The role author edits a copy of the skill from
its failed training trials, and validation picks among the edits. One exact test
on the remaining cases then compares the winner with today's skill. Your files
change only with --apply, and only if that test says better.

After a kill or a spent budget, the same command goes on.`,
		Example: `  vernier improve house-style --suite history.eval.yaml --dry-run
  vernier improve house-style --suite history.eval.yaml --budget usd=50 --apply
  vernier improve house-style --executor author=claude:opus
  vernier improve --resume last --apply`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteSkills),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.read(cmd.Flags(), app, args); err != nil {
				return err
			}
			return o.run(cmd.Context(), app, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.suite, "suite", "", "the suite's `file` (default: the skill's evals/evals.json)")
	flags.IntVar(&o.Trials, "trials", 0, "the most trials of the whole search (default 400)")
	flags.Uint64Var(&o.Seed, "seed", 0, "split the cases by this number (default 0, so that test cases stay unseen)")
	flags.BoolVar(&o.apply, "apply", false, "write the winner over the skill, if the test finds it better")
	flags.StringArrayVar(&o.executors, "executor", nil,
		"try the skill on this `ID`; KEY=ID binds a step or role, such as author")
	o.addSharedFlags(cmd, app)
	flags.Lookup("budget").Usage = "hold the whole search to these `limits`, as usd=10,tokens=2000000,time=45m"
	flags.BoolVar(&o.fresh, "fresh", false, "start a new search, even if the same one is unfinished")
	o.files.add(cmd, "html")
	flags.StringVar(&o.resume, "resume", "", "go on with a stored `SEARCH`, or with --apply write its result")
	flags.StringVar(&o.report, "report", "", "give the report of a stored `SEARCH`")
	flags.BoolVar(&o.list, "list", false, "list the stored searches")
	cli.CompleteFlag(cmd, "resume", completeSearches(app))
	cli.CompleteFlag(cmd, "report", completeSearches(app))
	if pool != nil {
		cmd.Short = "Improve a skill, with the trials and the author on the pool"
	}
	return cmd
}

// read turns the flags into the search's options, and reports all that is wrong with them.
func (o *improveOptions) read(flags *pflag.FlagSet, app *cli.App, args []string) error {
	faults := o.ignoredFlags(flags, storedSearchModes, "SKILL", args)
	if len(args) == 0 && o.resume == "" && o.report == "" && !o.list {
		faults = append(faults, errors.New("name a skill, as in `vernier improve house-style --suite FILE`"))
	}
	return errors.Join(append(faults, o.readShared(flags), o.files.check(app))...)
}

func (o *improveOptions) run(ctx context.Context, app *cli.App, args []string) error {
	project, err := o.loadProject(app)
	if err != nil {
		return err
	}
	switch {
	case o.list:
		return listSearches(app, project)
	case o.report != "":
		r, err := eval.ReadImprovement(project, o.report)
		if err != nil {
			return err
		}
		warn(app, r.Warnings)
		return o.files.writeSearch(app, project, r)
	}
	var plan *eval.ImprovementPlan
	if len(args) > 0 {
		if plan, err = o.plan(project, args[0]); err != nil {
			return err
		}
	}
	if o.dryRun {
		r := plan.Report()
		r.ID = ""
		r.Status, r.Summary = journal.Stopped, "this was a dry run"
		warn(app, r.Warnings)
		return app.Emit(r, func(w io.Writer) { writeSearchPlan(w, r) })
	}
	if ctx, err = o.dialPool(ctx); err != nil {
		return err
	}
	m, err := o.open(app, project, plan)
	if err != nil {
		return err
	}
	defer m.Close()
	// Only --resume keeps the --apply of an earlier command.
	if o.apply || plan != nil {
		if err := m.SetApply(o.apply); err != nil {
			return err
		}
	}
	r, err := runSearch(ctx, app, m)
	if err != nil && r.Verdict == eval.NoData {
		return cli.Failure(fmt.Errorf("%w\nonce that is put right, `%s` goes on", err, resumeSearchCommand(r)))
	} else if err != nil {
		// The verdict was paid for, so it is printed even if the patch cannot be applied.
		return cli.Failure(errors.Join(o.files.writeSearch(app, project, r), err))
	}
	if err := o.files.writeSearch(app, project, r); err != nil || r.Status == journal.Done {
		return err
	}
	return cli.Exit{Code: 1}
}

func (o *improveOptions) plan(project *loop.Project, skill string) (*eval.ImprovementPlan, error) {
	plan, err := eval.PlanImprovement(project, skill, o.suite, o.Options)
	if err != nil || !o.apply {
		return plan, err
	}
	return plan, plan.CheckApply()
}

// open starts the plan's search, or resumes that or the one that --resume names.
func (o *improveOptions) open(
	app *cli.App, project *loop.Project, plan *eval.ImprovementPlan,
) (*eval.Improvement, error) {
	if plan == nil {
		return eval.ResumeImprovement(project, o.resume, o.Limits)
	}
	if plan.Unfinished == "" || o.fresh {
		m, err := plan.Start()
		return m, cli.Failure(err)
	}
	// The earlier command may have been the pool's, with many trials at a time.
	o.Concurrency = max(o.Concurrency, 1)
	m, err := eval.ResumeImprovement(project, plan.Unfinished, o.Limits)
	if err == nil {
		app.Warn("the same search is unfinished, so it goes on, with the trees that it began with; " +
			"--fresh starts a new one")
	}
	return m, err
}

// runSearch says how many calls are to come, and then shows each stage as an eval is shown.
func runSearch(ctx context.Context, app *cli.App, m *eval.Improvement) (*eval.ImprovementReport, error) {
	w, terminal := progressOutput(app)
	if r := m.Report(); r.Verdict == eval.NoData {
		writeSearchPlan(w, r)
		warn(app, r.Warnings)
	}
	var shown *progress
	return m.Run(ctx, eval.ImprovementWatch{
		OnStage: func(stage *eval.Report, search *eval.ImprovementReport) eval.Watch {
			fmt.Fprintf(w, "%s\n", view.Bold.Paint(terminal.Color, stage.Subject))
			stage.Spent = search.Spent
			shown = newProgress(w, terminal, stage, search.Budget)
			return shown.watch()
		},
		OnStageEnd: func() { shown.close() },
		OnCandidate: func(c eval.Candidate) {
			fmt.Fprintf(w, "edit %d is %s: %s\n", c.Number, c.Fate, firstLine(view.Safe(c.Why)))
		},
	})
}

func completeSearches(app *cli.App) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		ids := []string{"last"}
		if c, err := app.Config(); err == nil {
			reports, _ := eval.ListImprovements(c.Project)
			for _, r := range reports {
				ids = append(ids, r.ID+"\t"+string(r.Status))
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp
	}
}
