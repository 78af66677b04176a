package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/git"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

type submitOptions struct {
	loop.Options
	input                    cli.InputFlags
	bindings                 cli.BindingFlags
	budget                   cli.BudgetFlag
	heartbeat                heartbeatFlag
	batchBudget              batchBudgetFlag
	repo, batch, name, setup string
	wait, push, dryRun       bool
	// named says that --name is given, if only as empty text.
	named bool
}

func newSubmit(s *invocation) *cobra.Command {
	var o submitOptions
	cmd := &cobra.Command{
		Use:   "submit LOOP {--repo URL[@ref] | --batch FILE}",
		Short: "Queue a loop on the pool",
		Long: `Queue a loop, to run in a fresh clone of a repository.

The loop, its bindings, its skills and the commit are checked and pinned here,
so the workers need no skills. Executors and their logins are the workers' own.
A batch file has a line for each run: {"repo": "URL[@ref]", "input": {...}}.
--repo and the input flags fill in what a line lacks. With --name, the other
commands take all of its runs as --batch NAME, and a second submit of that name
queues only the lines that the batch lacks.`,
		Example: `  vernier-fleet submit fix --repo https://example.com/app.git@main -i task="Fix the login" --wait
  vernier-fleet submit upgrade --batch repos.jsonl --skill implement=migrate --budget usd=2
  vernier-fleet submit upgrade --batch repos.jsonl --name logger --batch-budget usd=50 --push`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(s.CompleteLoops),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.named = cmd.Flags().Changed("name")
			return markOutage(o.run(cmd.Context(), s, args[0]))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.repo, "repo", "",
		"the repository, as `URL[@ref]` or the path of a folder that the workers can read")
	flags.StringVar(&o.batch, "batch", "", "a JSON Lines `file` with a run on each line; - is stdin")
	flags.StringVar(&o.name, "name", "", "with --batch: the `name` of the batch, which may have runs already")
	o.batchBudget.add(cmd)
	flags.BoolVar(&o.push, "push", false, "have the worker push the branch of each run that ends as done; never forced")
	o.input.Add(cmd)
	o.bindings.Add(cmd)
	o.budget.Add(cmd)
	o.heartbeat.add(cmd)
	flags.StringVar(&o.setup, "setup", "",
		"a shell `command` that prepares each tree's ignored files, such as dependencies")
	flags.BoolVar(&o.Sandbox, "sandbox", false, "have the kernel confine each step's writes (Linux workers)")
	flags.BoolVar(&o.NoPark, "no-park", false, "stop a run where it would wait for a person")
	flags.BoolVar(&o.wait, "wait", false, "follow the runs until each has ended or needs a person")
	flags.BoolVar(&o.dryRun, "dry-run", false, "check the loop and every input, but queue nothing")
	return cmd
}

func (o *submitOptions) run(ctx context.Context, s *invocation, ref string) error {
	submission, err := o.check(s, ref)
	if err != nil {
		return err
	}
	if o.dryRun {
		return o.tellPlan(s, submission)
	}
	pool, err := s.dial(ctx, true)
	if err != nil {
		return err
	}
	defer pool.Close()
	if o.name != "" {
		return o.submitBatch(ctx, s, pool, submission)
	}
	runs, err := pool.Submit(ctx, submission)
	if len(runs) == 0 {
		return err
	}
	s.setLast(submission.Project, runs[len(runs)-1].RunID)
	if err != nil {
		return errors.Join(
			s.list(runs),
			fmt.Errorf("%w\nthe first %d of the batch's %d runs are queued; submit the other lines again",
				err, len(runs), len(submission.Jobs)),
		)
	}
	s.warnOfNoWorkers(ctx, pool)
	switch {
	case o.batch != "" && o.wait:
		return s.followAll(ctx, pool, runs)
	case o.batch != "":
		return s.list(runs)
	case o.wait:
		return s.follow(ctx, pool, runs[0], false)
	}
	return s.describe(ctx, pool, runs[0])
}

// tellPlan prints what --dry-run has found. It asks no pool, so it cannot know what a batch has already.
func (o *submitOptions) tellPlan(s *invocation, submission fleet.Submission) error {
	document := struct {
		Runs   int            `json:"runs"`
		Batch  string         `json:"batch,omitempty"`
		Budget journal.Budget `json:"batchBudget,omitzero"`
		Push   bool           `json:"push,omitempty"`
	}{len(submission.Jobs), o.name, o.batchBudget.limits.Over(journal.Budget{}), o.push}
	return s.Emit(document, func(w io.Writer) {
		fmt.Fprintf(w, "loop %s would be queued for %s\n", submission.Plan.Loop.ID, view.Count(document.Runs, "run"))
		if o.name != "" {
			fmt.Fprintf(w, "They would be the batch %s, which skips the lines that it has already.\n", o.name)
		}
		if document.Budget != (journal.Budget{}) {
			fmt.Fprintf(w, "No agent would start once it has spent %s.\n", limitsInWords(document.Budget))
		}
		if o.push {
			fmt.Fprintln(w, "The branch of each run that ends as done would be pushed.")
		}
	})
}

func (o *submitOptions) submitBatch(
	ctx context.Context, s *invocation, pool *fleet.Pool, submission fleet.Submission,
) error {
	done, err := pool.SubmitBatch(ctx, o.name, submission, o.batchBudget.limits)
	if done.Last != "" {
		s.setLast(submission.Project, done.Last)
	}
	if err != nil && done.Queued > 0 {
		return fmt.Errorf("%w\n%d of the file's %d lines are queued; the same command queues the others",
			err, done.Had+done.Queued, len(submission.Jobs))
	} else if err != nil {
		return err
	}
	if done.Had > 0 {
		s.say("Queued %s; the batch had %d of the file's lines already.", view.Count(done.Queued, "run"), done.Had)
	}
	if done.OtherPush > 0 && o.push {
		s.Warn("%d of those were submitted without --push, and will not be pushed", done.OtherPush)
	} else if done.OtherPush > 0 && done.Queued > 0 {
		s.Warn("%d of those were submitted with --push, but the new runs will not be pushed", done.OtherPush)
	}
	if done.Queued > 0 {
		s.warnOfNoWorkers(ctx, pool)
	}
	return s.showBatch(ctx, pool, done.Batch, o.wait, nil)
}

// checkBatch checks the flags about a batch.
func (o *submitOptions) checkBatch() error {
	switch {
	case o.named && o.batch == "":
		return errors.New("--name is for the runs of a --batch FILE")
	case o.named:
		return errors.Join(fleet.CheckBatchName(o.name), o.batchBudget.read())
	case len(o.batchBudget.given) > 0:
		return errors.New("--batch-budget needs a batch with a --name, under which its cost is kept")
	}
	return nil
}

// check finds all that is wrong, short of asking another machine.
func (o *submitOptions) check(s *invocation, ref string) (submission fleet.Submission, err error) {
	var bindingErr, budgetErr, whereErr error
	o.Bindings, o.NoSkills, bindingErr = o.bindings.Bindings()
	o.Budget, budgetErr = o.budget.Budget()
	if o.repo == "" && o.batch == "" {
		whereErr = errors.New("say where the loop is to run, with --repo URL[@ref] or --batch FILE")
	}
	if err := errors.Join(whereErr, bindingErr, budgetErr, o.heartbeat.check(), o.checkBatch()); err != nil {
		return submission, err
	}
	c, l, err := s.Loop(ref)
	if err != nil {
		return submission, err
	}
	submission = fleet.Submission{
		Project:   c.Project.Away(),
		Setup:     cmp.Or(o.setup, c.Project.Trees.Setup),
		NoPark:    o.NoPark,
		Push:      o.push,
		Heartbeat: o.heartbeat.Duration,
	}
	if submission.Jobs, err = o.jobs(c.Project.Interrupt, s, l); err != nil {
		return submission, errors.Join(err, submission.Project.Examine(l, o.Options).Err())
	}
	o.Input = submission.Jobs[0].Input
	if submission.Plan, err = submission.Project.Plan(l, o.Options); err != nil {
		return submission, cli.PlanError(submission.Plan, err)
	}
	submission.Jobs[0].Input = submission.Plan.Input
	for _, warning := range submission.Plan.Warnings {
		s.Warn("%s", warning)
	}
	if len(c.Project.Trees.Copy) > 0 {
		s.Warn("the files of `worktree.copy` stay here, as they may hold secrets; on a pool, set-up must make them")
	}
	if slices.ContainsFunc(submission.Jobs, func(j fleet.Job) bool { return j.Target.HasCredentials() }) {
		s.Warn("the credentials in a repository's URL stay here; each worker needs its own access")
	}
	if t := submission.Jobs[0].Target; o.batch == "" && t.Ref == "" && filepath.IsAbs(t.URL) {
		changes, err := git.Output(context.Background(), t.URL, "status", "--porcelain", "--untracked-files=no")
		if err == nil && changes != "" {
			s.Warn("the run starts from HEAD, without the uncommitted changes in %s", t.URL)
		}
	}
	return submission, nil
}

func (o *submitOptions) jobs(ctx context.Context, s *invocation, l *spec.Loop) (jobs []fleet.Job, err error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	var given fleet.Job
	if o.repo != "" {
		if given.Target, err = fleet.ParseTarget(o.repo, cwd); err != nil {
			return nil, fmt.Errorf("--repo: %w", err)
		}
	}
	if given.Input, err = o.input.Input(s.App, l); err != nil || o.batch == "" {
		return []fleet.Job{given}, err
	}
	name, text, err := s.ReadText(o.batch, fleet.MaxBatch)
	if err != nil {
		return nil, cli.Typed("input", fmt.Errorf("--batch: %w", err))
	}
	if o.batch != "-" {
		if cwd, err = filepath.Abs(filepath.Dir(o.batch)); err != nil {
			return nil, err
		}
	}
	input := l.Input.WithContext(ctx)
	jobs, err = fleet.BatchFile{File: name, Dir: cwd, Default: given, Check: input.Conform}.Parse(text)
	return jobs, cli.Typed("input", err)
}
