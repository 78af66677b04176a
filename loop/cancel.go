package loop

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"
	"time"

	"github.com/vernier-loops/vernier/internal/inbox"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

const cancelSummary = "the run was cancelled"

// Cancel stops a run for good, whether it is live, parked or interrupted. It
// returns when the run's processes are gone and its `finally` steps have run.
func (p *Project) Cancel(ctx context.Context, ref string, d Drive) (*Result, error) {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return nil, err
	}
	id, box := filepath.Base(dir), inbox.Of(dir)
	for asked := false; ; {
		pid, held := journal.Holder(dir)
		if !held {
			if result, err := p.Inspect(id); asked && err == nil && result.Status.Finished() {
				box.RemoveCancel()
				return result, nil
			}
			run, err := p.Resume(id, Resume{cancel: cancelSummary})
			if err == nil {
				return run.Drive(ctx, d)
			}
			// Another process may just have taken the run. It is asked like any other.
			if other, ok := errors.AsType[*journal.HeldError](err); !ok || other.Dir == "" {
				return nil, err
			}
		} else if !asked {
			if err := box.PostCancel(); err != nil {
				return nil, err
			}
			asked = true
			if pid > 0 {
				// A driver that was suspended with Ctrl-Z would never look.
				_ = syscall.Kill(pid, syscall.SIGCONT)
			}
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(replyPoll):
		}
	}
}
