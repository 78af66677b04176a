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
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

type submitOptions struct {
	loop.Options
	input              cli.InputFlags
	bindings           cli.BindingFlags
	budget             cli.BudgetFlag
	heartbeat          heartbeatFlag
	repo, batch, setup string
	wait, dryRun       bool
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
--repo and the input flags fill in what a line lacks.`,
		Example: `  vernier-fleet submit fix --repo https://example.com/app.git@main -i task="Fix the login" --wait
  vernier-fleet submit upgrade --batch repos.jsonl --skill implement=migrate --budget usd=2`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(s.CompleteLoops),
		RunE: func(cmd *cobra.Command, args []string) error {
			return markOutage(o.run(cmd.Context(), s, args[0]))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.repo, "repo", "",
		"the repository, as `URL[@ref]` or the path of a folder that the workers can read")
	flags.StringVar(&o.batch, "batch", "", "a JSON Lines `file` with a run on each line; - is stdin")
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
		return s.Emit(map[string]int{"runs": len(submission.Jobs)}, func(w io.Writer) {
			fmt.Fprintf(w, "loop %s would be queued for %s\n",
				submission.Plan.Loop.ID, view.Count(len(submission.Jobs), "run"))
		})
	}
	pool, err := s.dial(ctx, true)
	if err != nil {
		return err
	}
	defer pool.Close()
	runs, err := pool.Submit(ctx, submission)
	if len(runs) == 0 {
		return err
	}
	if err := setLast(submission.Project, runs[len(runs)-1].RunID); err != nil {
		s.Warn("`last` does not mean this run: %v", err)
	}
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

// check finds all that is wrong, short of asking another machine.
func (o *submitOptions) check(s *invocation, ref string) (submission fleet.Submission, err error) {
	var bindingErr, budgetErr, whereErr error
	o.Bindings, o.NoSkills, bindingErr = o.bindings.Bindings()
	o.Budget, budgetErr = o.budget.Budget()
	if o.repo == "" && o.batch == "" {
		whereErr = errors.New("say where the loop is to run, with --repo URL[@ref] or --batch FILE")
	}
	if err := errors.Join(whereErr, bindingErr, budgetErr, o.heartbeat.check()); err != nil {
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
		Heartbeat: o.heartbeat.Duration,
	}
	if submission.Jobs, err = o.jobs(s, l); err != nil {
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

func (o *submitOptions) jobs(s *invocation, l *spec.Loop) (jobs []fleet.Job, err error) {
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
	jobs, err = fleet.Batch{File: name, Dir: cwd, Default: given, Check: l.Input.Conform}.Parse(text)
	return jobs, cli.Typed("input", err)
}
