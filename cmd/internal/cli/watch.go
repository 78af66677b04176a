package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/view/live"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

const watchPoll = 100 * time.Millisecond

// Watch shows a run until no process drives it. It prints the result, and its error gives the exit code.
func (a *App) Watch(ctx context.Context, ref string) error {
	c, err := a.Config()
	if err != nil {
		return err
	}
	dir, err := history.Find(c.Project.Root(), ref)
	if err != nil {
		return err
	}
	id := filepath.Base(dir)
	pinned, err := c.Project.PinnedLoop(id)
	if err != nil {
		return err
	}
	a.watchStreams()
	follower := live.NewFollower(a.Err, a.Terminal(), pinned, dir, a.Quiet)
	result, err := follow(ctx, c.Project, dir, follower)
	follower.Close()
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("only the watching has ended; `vernier cancel %s` stops the run", id)
	case err != nil:
		return Failure(err)
	}
	// For a detached run, this is the stdout that gets `returns`.
	if result.Output, err = c.Project.Output(id); err != nil {
		return Failure(err)
	}
	if err := a.Result(result); err != nil || result.Status == journal.Done {
		return err
	}
	return Exit{exitFailure}
}

func follow(ctx context.Context, project *loop.Project, dir string, f *live.Follower) (*loop.Result, error) {
	for {
		// Asked first: a driver that has left by now has written all its records.
		_, held := journal.Holder(dir)
		if err := f.ShowNews(); err != nil {
			return nil, err
		}
		if !held {
			// Another process may have taken the run up meanwhile.
			result, err := project.Inspect(filepath.Base(dir))
			if err != nil || result.Status != journal.Running || result.Repository != nil {
				return result, err
			}
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(watchPoll):
		}
	}
}
