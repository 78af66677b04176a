package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/runcmd"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/foldersum"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// attachment is the document of `attach --json`.
type attachment struct {
	RunID    string   `json:"runId"`
	Address  string   `json:"address"`
	Executor string   `json:"executor"`
	Dir      string   `json:"dir"`
	Command  []string `json:"command"`
}

func newAttach(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "attach RUN [STEP]",
		Short: "Open an attempt's conversation in the agent's own program",
		Long: `Open a conversation in the agent's own terminal program, in the run's tree.
STEP is a step's id or an attempt's address. The default is the last attempt that left one.

You get a copy, so the run never sees what you say. The agent works under your own
settings, not the step's grants. With --json, the command is printed and not run.`,
		Example: `  vernier attach last
  vernier attach last 'repair[2]/implement#1'`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: cli.CompleteArgs(app.CompleteRuns, app.CompleteSteps),
		RunE: func(_ *cobra.Command, args []string) error {
			return attach(app, args[0], runcmd.StepArgument(args))
		},
	}
}

func attach(app *cli.App, ref, step string) error {
	c, err := app.Config()
	if err != nil {
		return err
	}
	run, err := c.Project.Inspect(ref)
	if err != nil {
		return err
	}
	started, result, err := lastConversation(run, step)
	if err != nil {
		return err
	}
	id := started.Started.ExecutorID
	attacher, ok := c.Project.Executor(id).(executor.Attacher)
	if !ok {
		return fmt.Errorf("%s ran on executor %q, which cannot open a conversation here; "+
			"`vernier logs %s %s` prints it",
			started.Address, id, run.RunID, view.Quote(started.Address))
	}
	dir := run.Workdir
	if _, err := os.Stat(dir); err != nil || run.Repository != nil {
		dir = c.Project.Dir
		app.Warn("the run's tree is not here, so the conversation opens in %s", dir)
	} else if run.Status == journal.Running {
		app.Warn("the run is at work in this tree, so it will take any change that you make there for its own")
	}
	copied, err := copyConversation(run, started.Started, result.Result.Conversation)
	if err != nil {
		return cli.Failure(fmt.Errorf("cannot open the conversation of %s: %w", started.Address, err))
	}
	conversation := executor.Conversation{Dir: copied, ID: result.Result.Conversation.ID, Branch: true}
	cmd, err := attacher.Attach(conversation, dir)
	if err != nil {
		return errors.Join(fmt.Errorf("executor %q: %w", id, err), os.RemoveAll(copied))
	}
	cmd.Dir = cmp.Or(cmd.Dir, dir)
	if app.JSON {
		return app.Emit(attachment{run.RunID, started.Address, id, cmd.Dir, cmd.Args}, nil)
	}
	if !app.Quiet {
		fmt.Fprintln(app.Err, view.Line(fmt.Sprintf("Opening the conversation of %s with %s.", started.Address, id)))
	}
	return cli.Failure(replaceProcess(cmd))
}

// lastConversation returns the records of the last attempt within a step that left a conversation.
func lastConversation(run *loop.Result, step string) (started, result *journal.Record, err error) {
	records, err := journal.Read(run.Journal)
	if err != nil {
		return nil, nil, err
	}
	if err := runcmd.Reached(run.RunID, step, records); err != nil {
		return nil, nil, err
	}
	for i, r := range slices.Backward(records) {
		switch {
		case result == nil && r.Result != nil && r.Result.Conversation != nil && (step == "" || r.Within(step)):
			result = &records[i]
		case result != nil && r.Address == result.Address && r.Started != nil && r.Started.Conversation != nil:
			return &records[i], result, nil
		}
	}
	what := "run " + run.RunID
	if step != "" {
		what = fmt.Sprintf("step %q of %s", step, what)
	}
	return nil, nil, fmt.Errorf("%s has no conversation: only an agent's attempt that has ended can leave one, "+
		"and only if its executor keeps them", what)
}

// copyConversation makes a person's copy. It stays in the run's folder, as it may be the only record of what they say.
func copyConversation(run *loop.Result, started *journal.Started, kept *journal.Kept) (string, error) {
	dir := filepath.Dir(run.Journal)
	if !filepath.IsLocal(started.Conversation.Dir) {
		return "", errors.New("the journal names no folder of the run")
	}
	copied, err := os.MkdirTemp(dir, "attached-")
	if err != nil {
		return "", err
	}
	sum := foldersum.Sum{Sizes: kept.Sizes, Digest: kept.Digest}
	return copied, sum.Copy(filepath.Join(dir, started.Conversation.Dir), copied)
}

// replaceProcess runs the command in place of this process, so that it has the terminal and its signals to itself.
func replaceProcess(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	if err := os.Chdir(cmd.Dir); err != nil {
		return err
	}
	return fmt.Errorf("cannot start %s: %w", cmd.Path, syscall.Exec(cmd.Path, cmd.Args, cmd.Environ()))
}
