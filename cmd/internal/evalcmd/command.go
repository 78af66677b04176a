// Package evalcmd is the `eval` command, which vernier and vernier-fleet share.
package evalcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/eval"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
)

// Pool runs an eval's trials on other machines.
type Pool struct {
	// Flags names the flags that say where it is.
	Flags string
	// Dial is called before anything is written.
	Dial func(context.Context) (Runners, error)
}

// Runners prepares for a stored eval, and returns a way to make its runners.
type Runners func(*eval.Eval, *eval.Progress) (func() eval.Runner, error)

// poolConcurrency is how many trials a pool is given at once, unless the user says.
const poolConcurrency = 64

type options struct {
	pool *Pool
	eval.Request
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
	flags.IntVar(&o.Concurrency, "concurrency", 0, "trials at a time (default 1)")
	flags.StringVar(&o.Setup, "setup", "",
		"a shell `command` that prepares each copy's ignored files, such as dependencies")
	flags.BoolVar(&o.Shell, "shell", false, "let the agent run commands in a skill's own evals")
	o.budget.Add(cmd)
	flags.Lookup("budget").Usage = "start no more trials once one of these `limits` is spent, as usd=10,tokens=2000000,time=45m"
	flags.BoolVar(&o.dryRun, "dry-run", false, "check everything and count the agent calls, but start nothing")
	flags.BoolVar(&o.failIfWorse, "fail-if-worse", false, "exit with 1 if a variant is worse than the baseline")
	o.files.add(cmd)
	flags.StringVar(&o.resume, "resume", "", "run the trials that an `EVAL` still lacks")
	flags.StringVar(&o.report, "report", "", "give the report of a stored `EVAL`")
	flags.BoolVar(&o.list, "list", false, "list the stored evals")
	// These fail only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("executor", app.CompleteExecutors)
	_ = cmd.RegisterFlagCompletionFunc("variant", completeVariant(app))
	_ = cmd.RegisterFlagCompletionFunc("resume", completeEvals(app))
	_ = cmd.RegisterFlagCompletionFunc("report", completeEvals(app))
	if pool != nil {
		cmd.Short, cmd.Example = "Measure whether a skill helps, with the trials on the pool", strings.ReplaceAll(
			cmd.Example,
			"vernier ",
			"vernier-fleet ",
		)
		flags.Lookup("concurrency").Usage = fmt.Sprintf("trials on the pool at a time (default %d)", poolConcurrency)
	}
	return cmd
}

// read checks the flags, and refuses those that would be ignored.
func (o *options) read(flags *pflag.FlagSet, app *cli.App, args []string) (err error) {
	const reporting = "json quiet config markdown csv html fail-if-worse "
	var faults []error
	stored, anywhere := false, ""
	if o.pool != nil {
		if anywhere = o.pool.Flags; !flags.Changed("concurrency") && o.resume == "" {
			o.Concurrency = poolConcurrency
		}
	}
	for _, mode := range [][2]string{{"list", "json quiet config "}, {"report", reporting}, {"resume", reporting + "budget concurrency"}} {
		if !flags.Changed(mode[0]) || stored {
			continue
		}
		if stored = true; len(args) > 0 {
			faults = append(faults, fmt.Errorf("--%s takes no RUN, STEP or FILE beside it", mode[0]))
		}
		flags.Visit(func(f *pflag.Flag) {
			if f.Name != mode[0] && !slices.Contains(strings.Fields(mode[1]+" "+anywhere), f.Name) {
				faults = append(faults, fmt.Errorf("--%s does not go with --%s", f.Name, mode[0]))
			}
		})
	}
	switch {
	case len(args) == 0 && o.resume+o.report == "" && !o.list:
		faults = append(
			faults,
			errors.New(
				"name a run and one of its steps, a suite's file or a skill, as in `vernier eval last implement`",
			),
		)
	case len(args) == 2 && o.Shell:
		faults = append(faults,
			errors.New("--shell is for a skill's evals.json; a recorded step keeps what it was granted"))
	}
	if flags.Changed("trials") && o.Trials < 1 || flags.Changed("concurrency") && o.Concurrency < 1 {
		faults = append(faults, errors.New("--trials and --concurrency must each be at least 1"))
	}
	if !flags.Changed("seed") {
		o.Seed = rand.Uint64N(1_000_000)
	}
	for _, text := range o.variants {
		arm, err := eval.ParseArm(text)
		o.Variants, faults = append(o.Variants, arm), append(faults, err)
	}
	o.Bindings = map[string]string{}
	for _, text := range o.executors {
		switch key, id, bound := strings.Cut(text, "="); {
		case key == "" || bound && id == "":
			faults = append(faults,
				fmt.Errorf("--executor %s: write an executor, or a step id or role, `=` and one", text))
		case bound:
			o.Bindings[key] = id
		default:
			o.Executors = append(o.Executors, strings.Split(text, ",")...)
		}
	}
	o.Budget, err = o.budget.Budget()
	faults = append(faults, err, o.files.check(app))
	o.Dir, err = os.Getwd()
	return errors.Join(append(faults, err)...)
}

func (o *options) run(ctx context.Context, app *cli.App, args []string) error {
	c, err := app.Config()
	if err != nil {
		return err
	}
	if o.list {
		return listEvals(app, c.Project.Root())
	}
	if o.report != "" {
		report, err := eval.ReadReport(c.Project.Root(), o.report)
		if err != nil {
			return err
		}
		return o.conclude(app, report, o.failIfWorse)
	}
	program, runners := "vernier", func(e *eval.Eval, p *eval.Progress) (func() eval.Runner, error) {
		return func() eval.Runner { return e.Here(p) }, nil
	}
	if o.pool != nil {
		if program, c.Project = "vernier-fleet", c.Project.Away(); !o.dryRun {
			if runners, err = o.pool.Dial(ctx); err != nil {
				return err
			}
		}
	}
	e, err := o.open(ctx, app, c, args)
	if e == nil {
		return err
	}
	defer e.Close()
	e.OnPool = o.pool != nil

	pending, shown, terminal := e.Pending(), app.Err, app.Terminal()
	if app.Quiet {
		shown, terminal = io.Discard, view.Terminal{}
	}
	fmt.Fprintf(shown, "eval %s: %s, %s\n", e.EvalID, view.Count(len(pending), "trial"), e.Calls(pending))
	progress := eval.NewProgress(shown, terminal, &e.Design, e.Outcomes)
	var report *eval.Report
	newRunner, err := runners(e, progress)
	if err == nil {
		report, err = e.Run(ctx, progress, newRunner)
	}
	if progress.Close(); err != nil {
		return cli.Failure(
			fmt.Errorf("%w\nonce that is put right, `%s eval --resume %s` goes on", err, program, e.EvalID),
		)
	}
	return o.conclude(app, report, true)
}

// open returns the eval to run, or nil after a dry run.
func (o *options) open(ctx context.Context, app *cli.App, c *config.Config, args []string) (e *eval.Eval, err error) {
	var draft *eval.Draft
	switch len(args) {
	case 0:
		if e, err = eval.Open(ctx, c.Project, o.resume); err == nil {
			e.Limit(o.Budget, o.Concurrency)
		}
		return e, err
	case 1:
		draft, err = eval.OfFile(c, args[0], o.Request)
	default:
		draft, err = eval.OfStep(c.Project, args[0], args[1], o.Request)
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range draft.Warnings {
		app.Warn("%s", warning)
	}
	if !o.dryRun {
		e, err = draft.Create()
		return e, cli.Failure(err)
	}
	trials := draft.Trials()
	calls := draft.Calls(trials)
	return nil, app.Emit(struct {
		Subject string       `json:"subject"`
		Seed    uint64       `json:"seed"`
		Calls   eval.Calls   `json:"agentCalls"`
		Trials  []eval.Trial `json:"trials"`
	}{draft.Subject, draft.Seed, calls, trials}, func(w io.Writer) {
		fmt.Fprintf(w, "%s: %s, %s\n", view.Line(draft.Subject), view.Count(len(trials), "trial"), calls)
	})
}

// conclude gives the report. With gate set, one that is not done fails.
func (o *options) conclude(app *cli.App, r *eval.Report, gate bool) error {
	if err := o.files.write(app, r); err != nil {
		return err
	}
	if o.failIfWorse && r.Worse() || gate && r.Status != journal.Done {
		return cli.Exit{Code: 1}
	}
	return nil
}
