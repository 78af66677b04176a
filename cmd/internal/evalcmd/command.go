// Package evalcmd has the commands `eval` and `improve`, which vernier and vernier-fleet share.
package evalcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/eval"
	"github.com/vernier-loops/vernier/internal/evalpool"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Pool says how to reach the pool that runs an eval's trials.
type Pool struct {
	// Flags names the flags that say where it is.
	Flags []string
	// Dial is called before anything is written.
	Dial func(context.Context) (evalpool.Pool, error)
}

// poolConcurrency is how many trials a pool is given at once, unless the user says.
const poolConcurrency = 64

type options struct {
	pool *Pool
	eval.Options
	variants, executors       []string
	budget                    cli.BudgetFlag
	resume, report            string
	list, dryRun, failIfWorse bool
	files                     files
}

// New returns the command. With no pool, trials run on this machine.
func New(app *cli.App, pool *Pool) *cobra.Command {
	o := options{pool: pool}
	cmd := &cobra.Command{
		Use:   "eval {RUN STEP | FILE | SKILL}",
		Short: "Measure whether a skill helps",
		Long: `Measure whether a skill helps, by running a task many times with and without it.

With RUN and STEP, that one recorded step runs again and its own contract scores
it. FILE is a suite of cases, and SKILL a skill with an evals/evals.json. Each
trial works in a copy of the tree. The first variant is the baseline.`,
		Example: `  vernier eval last implement --variant none= --variant new=house-style --trials 20
  vernier eval last implement --variant recorded --variant edited=./skills/house-style
  vernier eval evals/style.eval.yaml --concurrency 4 --budget usd=20 --fail-if-worse
  vernier eval house-style --markdown report.md
  vernier eval --resume last`,
		Args: cobra.MaximumNArgs(2),
		ValidArgsFunction: cli.CompleteArgs(
			func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				runs, _ := app.CompleteRuns(cmd, args, typed)
				return runs, cobra.ShellCompDirectiveDefault
			},
			app.CompleteSteps,
		),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.read(cmd.Flags(), app, args); err != nil {
				return err
			}
			return o.run(cmd.Context(), app, args)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.variants, "variant", nil,
		"a variant, as `NAME=SKILLS`: names, paths, offer:NAME, recorded, or nothing")
	flags.StringArrayVar(&o.executors, "executor", nil,
		"try the tested step on this `ID`, once for each given; KEY=ID binds a step or role")
	flags.IntVar(&o.Trials, "trials", 0, "trials of each variant in each case (default 10)")
	flags.Uint64Var(&o.Seed, "seed", 0, "fix the order of the trials (default: a random one, which the report gives)")
	flags.BoolVar(&o.StopEarly, "stop-early", false,
		"end a variant's trials once a sequential test has its verdict; --trials is then a cap")
	o.addSharedFlags(cmd, app)
	flags.Lookup("budget").Usage = "start no more trials once one of these `limits` is spent, " +
		"as usd=10,tokens=2000000,time=45m"
	flags.BoolVar(&o.failIfWorse, "fail-if-worse", false, "exit with 1 if a variant is worse than the baseline")
	o.files.add(cmd, "markdown", "csv", "html")
	flags.StringVar(&o.resume, "resume", "", "run the trials that an `EVAL` still lacks")
	flags.StringVar(&o.report, "report", "", "give the report of a stored `EVAL`")
	flags.BoolVar(&o.list, "list", false, "list the stored evals")
	cli.CompleteFlag(cmd, "variant", completeVariant(app))
	cli.CompleteFlag(cmd, "resume", completeEvals(app))
	cli.CompleteFlag(cmd, "report", completeEvals(app))
	if pool != nil {
		cmd.Short = "Measure whether a skill helps, with the trials on the pool"
	}
	return cmd
}

// loadProject reads the config.
func (o *options) loadProject(app *cli.App) (*loop.Project, error) {
	c, err := app.Config()
	if err != nil {
		return nil, err
	}
	o.LoadLoop = c.Loop
	if o.pool != nil {
		return c.Project.Away(), nil
	}
	return c.Project, nil
}

// dialPool returns a context in which trials run on the pool, if there is one.
func (o *options) dialPool(ctx context.Context) (context.Context, error) {
	if o.pool == nil {
		return ctx, nil
	}
	pool, err := o.pool.Dial(ctx)
	if err != nil {
		return nil, err
	}
	return evalpool.With(ctx, pool), nil
}

func (o *options) run(ctx context.Context, app *cli.App, args []string) error {
	project, err := o.loadProject(app)
	if err != nil {
		return err
	}
	switch {
	case o.list:
		return listEvals(app, project)
	case o.report != "":
		return o.reportAgain(app, project)
	case o.dryRun:
		return o.describePlan(app, project, args)
	}
	if ctx, err = o.dialPool(ctx); err != nil {
		return err
	}
	e, err := o.open(ctx, project, args)
	if err != nil {
		return err
	}
	defer e.Close()
	report, err := runTrials(ctx, app, e)
	if err != nil {
		return cli.Failure(fmt.Errorf("%w\nonce that is put right, `%s` goes on", err, resumeCommand(report)))
	}
	return o.conclude(app, report, true)
}

// reportAgain gives a search's report too, since a search's trials have its id as that of their eval.
func (o *options) reportAgain(app *cli.App, project *loop.Project) error {
	report, err := eval.ReadReport(project, o.report)
	if err == nil {
		warn(app, report.Warnings)
		return o.conclude(app, report, o.failIfWorse)
	}
	search, searchErr := eval.ReadImprovement(project, o.report)
	if !errors.Is(err, fs.ErrNotExist) || searchErr != nil || o.report == "last" {
		return err
	}
	warn(app, search.Warnings)
	if err := o.files.writeSearch(app, project, search); err != nil {
		return err
	}
	if o.failIfWorse && (search.Verdict == eval.Worse || search.Status != journal.Done) {
		return cli.Exit{Code: 1}
	}
	return nil
}

// plan plans the eval that the arguments name.
func (o *options) plan(project *loop.Project, args []string) (*eval.Plan, error) {
	if len(args) == 1 {
		return eval.PlanSuite(project, args[0], o.Options)
	}
	return eval.PlanStep(project, args[0], args[1], o.Options)
}

func warn(app *cli.App, warnings []string) {
	for _, warning := range warnings {
		app.Warn("%s", warning)
	}
}

func (o *options) describePlan(app *cli.App, project *loop.Project, args []string) error {
	plan, err := o.plan(project, args)
	if err != nil {
		return err
	}
	warn(app, plan.Warnings)
	trials, calls := plan.Trials(), plan.Calls()
	result := struct {
		Subject string       `json:"subject"`
		Seed    uint64       `json:"seed"`
		Calls   eval.Calls   `json:"agentCalls"`
		Trials  []eval.Trial `json:"trials"`
	}{plan.Subject, o.Seed, calls, trials}
	return app.Emit(result, func(w io.Writer) {
		fmt.Fprintf(w, "%s: %s\n", view.Line(plan.Subject), workload(trials, calls))
	})
}

// open starts a new eval, or with no arguments resumes one.
func (o *options) open(ctx context.Context, project *loop.Project, args []string) (*eval.Eval, error) {
	if len(args) == 0 {
		return eval.Resume(ctx, project, o.resume, o.Limits)
	}
	plan, err := o.plan(project, args)
	if err != nil {
		return nil, err
	}
	e, err := plan.Start()
	return e, cli.Failure(err)
}

// runTrials runs an eval and shows its progress.
func runTrials(ctx context.Context, app *cli.App, e *eval.Eval) (*eval.Report, error) {
	w, terminal := progressOutput(app)
	fmt.Fprintf(w, "eval %s: %s\n", e.Report().EvalID, workload(e.Pending(), e.Calls()))
	known := e.Report().Warnings
	warn(app, known)
	progress := newProgress(w, terminal, e.Report(), e.Budget())
	report, err := e.Run(ctx, progress.watch())
	progress.close()
	isKnown := func(warning string) bool { return slices.Contains(known, warning) }
	warn(app, slices.DeleteFunc(slices.Clone(report.Warnings), isKnown))
	return report, err
}

// workload says how many trials and agent calls are to come.
func workload(trials []eval.Trial, calls eval.Calls) string {
	return view.Count(len(trials), "trial") + ", " + view.Count(calls.Once, "agent call") + furtherCalls(calls)
}

// furtherCalls ends a sentence that has counted each agent step once.
func furtherCalls(calls eval.Calls) (text string) {
	if calls.Most > calls.Once {
		text += fmt.Sprintf(", or up to %d with retries", calls.Most)
	}
	if calls.PerItem {
		text += ", and more for each further item of an `each`"
	}
	return text
}

// conclude prints the report, and chooses the exit code.
func (o *options) conclude(app *cli.App, r *eval.Report, mustBeDone bool) error {
	if err := o.files.writeEval(app, r); err != nil {
		return err
	}
	if o.failIfWorse && r.Worse() || mustBeDone && r.Status != journal.Done {
		return cli.Exit{Code: 1}
	}
	return nil
}
