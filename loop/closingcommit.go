package loop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/internal/worktree"
)

// commitLog, in the run's folder, has all that git and the hooks printed for the user's closing commit.
const commitLog = "commit.log"

// commitAsUser makes the closing commit of a loop with `commit`, with the user's identity, signing and hooks.
// It first records the tree, which a hook may rewrite. The next driver does it again if no decision follows.
func (d *driver) commitAsUser(w *state.Work) error {
	tree := worktree.Worktree(*d.state.Meta.Worktree)
	if _, err := os.Stat(tree.Path); errors.Is(err, os.ErrNotExist) {
		return d.decideOnCommit(journal.Decision{Kind: journal.Continue, Summary: "the worktree is gone"})
	}
	now, err := d.trees.checkpoint(w.Tree)
	if err != nil {
		return err
	}
	found := &journal.Checkpoint{Checkpoint: now}
	if err := d.append(&journal.Record{Type: journal.TypeCheckpoint, Place: w.Place, Checkpoint: found}); err != nil {
		return err
	}
	if err := d.recorder.sync(); err != nil {
		return err
	}
	bySetup, err := d.madeBySetup()
	due := false
	if err == nil {
		due, err = tree.Stage(bySetup...)
	}
	if err != nil {
		return d.refuseCommit(err)
	}
	if !due {
		return d.decideOnCommit(journal.Decision{Kind: journal.Continue, Summary: "nothing is left to commit"})
	}
	hooks, err := tree.Hooks()
	if err != nil {
		return d.refuseCommit(err)
	}
	if !w.Commit.HooksApproved {
		changed, err := d.changedFromTop(now)
		if err != nil {
			return err
		}
		if paths := hooks.Among(changed, d.state.FirstAttempt); len(paths) > 0 {
			summary := "the closing commit would run hooks that the run has changed: " + some(paths)
			return d.parkAtCommit(journal.CauseHooks, summary)
		}
	}
	return d.launchCommit(w, tree, commitCommand(hooks, w.Commit.SkipHooks))
}

func commitCommand(hooks worktree.Hooks, skipHooks bool) []string {
	argv := []string{"git"}
	switch {
	case skipHooks:
		argv = append(argv, "-c", "core.hooksPath="+os.DevNull)
	case hooks.Elsewhere:
		argv = append(argv, "-c", "core.hooksPath="+hooks.Dir)
	}
	// Otherwise git may take a line such as "#12" for a comment.
	return append(argv, "commit", "--quiet", "--cleanup=whitespace", "--file=-")
}

// changedFromTop returns the paths that the run has changed and that are not back as they were.
func (d *driver) changedFromTop(now string) (paths []string, err error) {
	spans := d.state.Changes()
	for i := range spans {
		spans[i].To = now
	}
	if spans, err = d.trees.byAddress[""].Differing(spans); err != nil {
		return nil, err
	}
	folder, err := filepath.Rel(d.state.Meta.Worktree.Path, d.state.Workdir)
	for _, span := range spans {
		if !disk.Within(span.Path, ".git") {
			span.Path = filepath.Join(folder, span.Path)
		}
		paths = append(paths, span.Path)
	}
	return paths, err
}

// launchCommit runs `git commit` as a step's command would run, since hooks run the project's own code.
func (d *driver) launchCommit(w *state.Work, tree worktree.Worktree, argv []string) error {
	w.Writes = []string{"**"}
	s, err := d.setting(w)
	if err != nil {
		return err
	}
	timeout := timeoutOf(w.Step)
	d.launch(w, func(ctx context.Context) func() error {
		timed, cancel := withTimeout(ctx, timeout, fmt.Errorf("it timed out after %s", timeout))
		defer cancel()
		refusal, fault := d.runCommit(timed, s, argv, w.Commit.Message)
		if ctx.Err() != nil || fault != nil {
			return func() error { return fault }
		}
		return func() error {
			d.trees.forget()
			if refusal != "" {
				return d.refuseCommit(errors.New(refusal))
			}
			id, err := tree.Tip()
			if err != nil {
				return err
			}
			summary := fmt.Sprintf("the closing commit is %.12s", id)
			return d.decideOnCommit(journal.Decision{Kind: journal.Continue, Summary: summary, Commit: id})
		}
	})
	return nil
}

func (d *driver) runCommit(ctx context.Context, s *setting, argv []string, message string) (refusal string, _ error) {
	log, err := d.recorder.create(commitLog)
	if err != nil {
		return "", err
	}
	printed := &executor.Text{Limit: maxDetail}
	c := s.command(argv)
	c.Stdin, c.Stdout = strings.NewReader(d.recorder.secrets.Mask(message)+"\n"), io.MultiWriter(log, printed)
	c.Stderr = c.Stdout
	exit, err := s.supervisor.Run(ctx, c)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if fault := log.Close(); fault != nil {
		return "", fault
	}
	refusal = commandFailure(exit, err, printed.String())
	if refusal == "" {
		return "", nil
	}
	if printed.Truncated() {
		refusal += "\nAll that it printed is in " + filepath.Join(d.dir, commitLog)
	}
	return refusal, s.ownFault()
}

// refuseCommit parks the run, unless the cause is a fault of the machine, which may pass.
func (d *driver) refuseCommit(cause error) error {
	if d.mayPass(cause) {
		return fmt.Errorf("cannot commit its work: %w", cause)
	}
	return d.parkAtCommit(journal.CauseCommit, "the closing commit was refused: "+cause.Error())
}

func (d *driver) parkAtCommit(cause journal.Cause, summary string) error {
	return d.decideOnCommit(journal.Decision{Kind: journal.Escalate, Cause: cause, Summary: summary})
}

func (d *driver) decideOnCommit(decision journal.Decision) error {
	return d.append(d.state.CommitDecision(decision))
}
