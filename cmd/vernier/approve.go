package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

type approveOptions struct {
	loop.Resume
	input cli.InputFlags
	note  string
	edit  bool
}

func newApprove(app *cli.App) *cobra.Command {
	var o approveOptions
	cmd := &cobra.Command{
		Use:   "approve RUN",
		Short: "Say yes to what a run waits for, and go on",
		Long: `Answer an "ask" step with yes, or accept an escalated attempt as it is, and go on
with the run. An "ask" step with an output schema takes its fields as input.

If the run's other branches are still running, their process takes the answer,
and this command returns once that is recorded.`,
		Example: `  vernier approve last
  vernier approve last --edit
  vernier approve last --input '{"version": "1.4.0"}'
  vernier approve last --step deploy --note "Checked on staging"`,
		SuggestFor:        []string{"accept"},
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteRunsIn(journal.NeedsHuman, journal.Running)),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), app, args[0]) },
	}
	cmd.Flags().StringVar(&o.note, "note", "", "`text` for the journal; it is the text of an ask step")
	o.input.Add(cmd)
	cli.AddEditFlag(cmd, &o.edit)
	app.AddGateFlags(cmd, &o.Resume)
	app.AddDetachFlagAfter(cmd, func(args []string) ([]string, error) {
		if !o.edit {
			return nil, nil
		}
		err := app.EditBeforeAnswer(args[0], &o.Resume)
		return []string{"--edit=false", "--step", o.Step}, err
	})
	return cmd
}

func (o *approveOptions) run(ctx context.Context, app *cli.App, ref string) error {
	output, err := o.input.For(app, func() (*contract.Schema, error) { return o.schema(app, ref) })
	if err != nil {
		return err
	}
	if o.edit {
		if err := app.EditBeforeAnswer(ref, &o.Resume); err != nil {
			return err
		}
	}
	o.Answer = &journal.Answer{Verdict: journal.Approve, Note: o.note, Output: output}
	return app.Resume(ctx, ref, o.Resume, loop.Drive{})
}

// schema returns what the waiting question asks for, which types the values of -i.
func (o *approveOptions) schema(app *cli.App, ref string) (*contract.Schema, error) {
	c, err := app.Config()
	if err != nil {
		return nil, err
	}
	result, err := c.Project.Inspect(ref)
	if err != nil {
		return nil, err
	}
	// The input is typed for a question that waits now, so the answer must go to no later one.
	for _, g := range result.Gates {
		o.Seen = max(o.Seen, g.Seq)
	}
	return cli.GateSchema(result, o.Step)
}
