package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

type resumeOptions struct {
	loop.Resume
	bindings cli.BindingFlags
	budget   cli.BudgetFlag
	mend     app.Mend
	retry    bool
	note     string
}

func newResume(app *cli.App) *cobra.Command {
	var o resumeOptions
	cmd := &cobra.Command{
		Use:   "resume RUN",
		Short: "Go on with an interrupted or parked run",
		Long: `Go on with a run from its journal, with the loop and skills that it pinned.
Finished steps never run again, and a plain resume passes no gate. --retry also
works while the run's other branches are still running in another process.

--reload shows how today's loop, prompts and skills differ, and takes them for the
work still to come. --recheck runs the checks of an escalated attempt again, and
not its agent. Together they mend a check at no cost.

A step that waits for a usage limit goes on at once with --now, or with another
--executor. Both work while the run is running, too.

RUN is an id, a unique prefix or suffix of one, or "last".`,
		Example: `  vernier resume last
  vernier resume last --detach --note "Skip the slow tests"
  vernier resume last --retry --note "The fixture is in testdata/"
  vernier resume last --retry --rollback --executor implement=codex
  vernier resume last --reload --recheck
  vernier resume last --now
  vernier resume last --budget usd=10`,
		SuggestFor:        []string{"continue", "retry"},
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteRunsIn(journal.Interrupted, journal.NeedsHuman)),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), app, args[0]) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.retry, "retry", false, "grant an escalated step another attempt")
	flags.BoolVar(&o.mend.Reload, "reload", false, "take today's loop, prompts and skills for the work still to come")
	flags.BoolVar(&o.mend.Recheck, "recheck", false, "run the checks of an escalated attempt again, and not its agent")
	flags.BoolVar(&o.Now, "now", false, "end a wait for a usage limit or an outage, also in a run that is running")
	flags.StringVar(&o.note, "note", "", "`text` for the next agent attempt; with --retry, for that attempt's hint")
	flags.BoolVar(&o.Rollback, "rollback", false, "first undo, and save, what the unfinished attempt changed")
	flags.StringVar(&o.Workdir, "workdir", "", "go on in this `folder`, to which the tree has moved")
	flags.StringVar(&o.Setup, "setup", "", "a shell `command` that sets up the run's trees from now on")
	app.AddGateFlags(cmd, &o.Resume)
	app.AddDetachFlag(cmd)
	o.bindings.Add(cmd)
	o.budget.Add(cmd)
	return cmd
}

func (o *resumeOptions) run(ctx context.Context, app *cli.App, ref string) error {
	var bindingErr, budgetErr error
	o.Bindings, o.NoSkills, bindingErr = o.bindings.Bindings()
	o.Budget, budgetErr = o.budget.Budget()
	if err := errors.Join(bindingErr, budgetErr); err != nil {
		return err
	}
	if o.note != "" && !o.retry {
		o.Note = &journal.Note{Text: o.note}
	}
	switch {
	case o.retry:
		o.Answer = &journal.Answer{Verdict: journal.TryAgain, Note: o.note}
	case o.mend.Recheck:
	case o.Note != nil && !o.All:
		o.Note.Step, o.Step = o.Step, ""
	case o.Step != "" || o.All:
		return errors.New("--step and --all go with --retry, which grants an escalated step another attempt")
	}
	c, err := app.Config()
	if err != nil {
		return err
	}
	if err := o.mend.Apply(c, &o.Resume); err != nil {
		return err
	}
	return app.Resume(ctx, ref, o.Resume, loop.Drive{})
}
