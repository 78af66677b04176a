package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"time"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// requestTimeout is how long a command waits to hear that a worker has taken up its request.
const requestTimeout = 10 * time.Second

// answerOptions are those of approve, reject and resume.
type answerOptions struct {
	loop.Resume
	note       string
	wait, edit bool
	// takenUp is set once a worker has taken the answer.
	takenUp bool

	batch       batchFlag
	batchBudget batchBudgetFlag
}

// command completes one of the three. prepare fills in what is its own.
func (o *answerOptions) command(s *invocation, cmd *cobra.Command, prepare func(*fleet.Run) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = o.batch.or(cobra.ExactArgs(1)), cli.CompleteArgs(s.completeRuns)
	cmd.Flags().BoolVar(&o.wait, "wait", false, "follow the run until it has ended or needs a person again")
	s.AddGateFlags(cmd, &o.Resume)
	cmd.RunE = s.withPool(func(ctx context.Context, pool *fleet.Pool, args []string) error {
		if o.batch.given() {
			return o.sendToBatch(ctx, s, pool, prepare)
		}
		if len(o.batchBudget.given) > 0 {
			return errors.New("--batch-budget is for a whole batch, so it goes with --batch NAME and no RUN")
		}
		r, err := s.find(ctx, pool, args[0])
		if err != nil {
			return err
		}
		if err := pool.Complete(ctx, r); err != nil {
			return err
		}
		if err := prepare(r); err != nil {
			return err
		}
		if o.edit {
			return o.sendEdited(ctx, s, pool, r)
		}
		return o.send(ctx, s, pool, r)
	})
	return cmd
}

// userName returns who answers or sends a note. Left empty, that would be taken for the worker's.
func userName() string {
	if me, err := user.Current(); err == nil && os.Getenv("USER") == "" {
		return me.Username
	}
	return cmp.Or(os.Getenv("USER"), "unknown")
}

// sign completes the answer, if there is one.
func (o *answerOptions) sign() {
	if o.Answer != nil {
		o.Answer.Note, o.Answer.By = o.note, userName()
	}
}

func (o *answerOptions) send(ctx context.Context, s *invocation, pool *fleet.Pool, r *fleet.Run) error {
	o.sign()
	c, err := s.Config()
	if err != nil {
		return err
	}
	takenUp, err := pool.Resume(ctx, r, c.Project, o.Resume)
	if err != nil {
		return err
	}
	now := *r
	if tookEffect, err := s.await(ctx, pool, &now, takenUp, o.wait); err != nil || !tookEffect {
		return err
	}
	if r.AnsweredByAnother(&now) {
		return cli.Failure(
			fmt.Errorf("run %s was answered or cancelled by someone else first, so this answer was not used", r.RunID),
		)
	}
	o.takenUp = true
	if o.wait {
		// The steps are shown from where the run was parked.
		r.Status = journal.Running
		return s.follow(ctx, pool, r, true)
	}
	return s.describe(ctx, pool, &now)
}

// waitForRequests waits until a request has taken effect in each run, or for requestTimeout.
func (s *invocation) waitForRequests(
	ctx context.Context, pool *fleet.Pool, runs []*fleet.Run, done func(*fleet.Run) bool, noTimeout bool,
) (timedOut bool, err error) {
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if noTimeout && len(runs) > 0 {
		s.warnOfNoWorkers(ctx, pool)
		limited = ctx
	}
	err = pool.Wait(limited, runs, done, fleet.Watch{Outage: s.warnOfOutage})
	if errors.Is(err, context.DeadlineExceeded) {
		return true, nil
	}
	return false, err
}

// await waits for a request to take effect. If that takes longer than requestTimeout, it says so and returns false.
func (s *invocation) await(
	ctx context.Context, pool *fleet.Pool, r *fleet.Run, done func(*fleet.Run) bool, noTimeout bool,
) (bool, error) {
	timedOut, err := s.waitForRequests(ctx, pool, []*fleet.Run{r}, done, noTimeout)
	if !timedOut {
		return err == nil, err
	}
	return false, s.Emit(r, func(w io.Writer) {
		fmt.Fprintf(w, "The server has the request, and keeps it until a worker has carried it out; "+
			"`vernier-fleet status %s` tells.\n", r.RunID)
	})
}

func newApprove(s *invocation) *cobra.Command {
	var o answerOptions
	var input cli.InputFlags
	cmd := &cobra.Command{
		Use:   "approve {RUN | --batch NAME}",
		Short: "Say yes to what a run waits for",
		Long: `Answer an "ask" step with yes, or accept an escalated attempt as it is.
Any worker then goes on with the run. With --batch it answers only the
questions of one --step, and accepts no escalated attempt.`,
		Example: `  vernier-fleet approve last --wait
  vernier-fleet approve last --input '{"version": "1.4.0"}'
  vernier-fleet approve --batch logger --step ship`,
	}
	cmd.Flags().StringVar(&o.note, "note", "", "`text` for the journal; it is the text of an ask step")
	input.Add(cmd)
	cli.AddEditFlag(cmd, &o.edit)
	o.batch.add(s, cmd, "answer the question of --step in each run of the batch with this `name`")
	return o.command(s, cmd, func(r *fleet.Run) (err error) {
		o.Answer = &journal.Answer{Verdict: journal.Approve}
		o.Answer.Output, err = input.For(s.App,
			func() (*contract.Schema, error) { return cli.GateSchema(cmp.Or(r.Result, &loop.Result{}), o.Step) })
		return err
	})
}

func newReject(s *invocation) *cobra.Command {
	var o answerOptions
	cmd := &cobra.Command{
		Use:   "reject {RUN | --batch NAME}",
		Short: "Say no to what a run waits for",
		Long: `Answer an "ask" step or an escalation with no.
That stops the run, unless the "ask" step has allowFailure.`,
		Example: `  vernier-fleet reject last --note "Keep the old flag working"`,
	}
	cmd.Flags().StringVar(&o.note, "note", "", "`text` that says why; it is the text of an ask step")
	cmd.Flags().BoolVar(&o.Rollback, "rollback", false, "first undo, and save, what the escalated attempt changed")
	o.batch.add(s, cmd, "say no in each run of the batch with this `name` that waits, or waits at --step")
	return o.command(s, cmd, func(*fleet.Run) error {
		o.Answer = &journal.Answer{Verdict: journal.Reject}
		return nil
	})
}

func newResume(s *invocation) *cobra.Command {
	var o answerOptions
	var budget cli.BudgetFlag
	var executors []string
	var retry bool
	var mend app.Mend
	cmd := &cobra.Command{
		Use:   "resume {RUN | --batch NAME}",
		Short: "Send a parked run back to the pool",
		Long: `Send a run back to the pool that needs a person, or that the pool has set aside.
A plain resume passes no gate. A run that is waiting goes on with --now, or with another --executor.`,
		Example: `  vernier-fleet resume last --retry --note "The fixture is in testdata/"
  vernier-fleet resume last --budget usd=10
  vernier-fleet resume --batch logger --batch-budget usd=80`,
	}
	flags := cmd.Flags()
	flags.BoolVar(&retry, "retry", false, "grant an escalated step another attempt")
	flags.BoolVar(&mend.Recheck, "recheck", false, "run the checks of an escalated attempt again, and not its agent")
	flags.BoolVar(&mend.Reload, "reload", false, "")
	_ = flags.MarkHidden("reload") // It is there to be refused with the reason.
	flags.BoolVar(&o.Now, "now", false, "end a wait for a usage limit or an outage")
	flags.StringVar(&o.note, "note", "", "with --retry: `text` to add to that attempt's hint")
	flags.BoolVar(&o.Rollback, "rollback", false, "first undo, and save, what the unfinished attempt changed")
	flags.StringArrayVar(&executors, "executor", nil,
		"bind a step id or role to an executor of the workers, as `KEY=ID`")
	budget.Add(cmd)
	o.batch.add(s, cmd, "resume each run of the batch with this `name` that the other flags can take on")
	o.batchBudget.add(cmd)
	return o.command(s, cmd, func(*fleet.Run) (err error) {
		if mend.Reload {
			return errors.New("a run on a pool cannot be reloaded: its workers have only the files that it was " +
				"submitted with\n`vernier-fleet pull` and then `vernier fork` go on here with today's")
		}
		if retry {
			o.Answer = &journal.Answer{Verdict: journal.TryAgain}
		} else if o.note != "" || (o.Step != "" || o.All) && !mend.Recheck {
			return errors.New(
				"--note, --step and --all go with --retry, which grants an escalated step another attempt",
			)
		}
		if err := mend.Apply(nil, &o.Resume); err != nil {
			return err
		}
		if o.Bindings.Executors, err = cli.ExecutorLayer(executors); err != nil {
			return err
		}
		o.Budget, err = budget.Budget()
		return err
	})
}
