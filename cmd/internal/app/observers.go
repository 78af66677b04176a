package app

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/vernier-loops/vernier/cmd/internal/trace"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Observers hear of a run wherever it is driven from: they export its trace, and warn of what it has undone.
// They serve one call of Drive or Cancel, and must then be closed.
type Observers struct {
	warn   func(string)
	traces *trace.Exporter
}

// Observe returns the observers that the environment asks for. warn hears what a person should know.
func Observe(warn func(message string)) *Observers {
	return &Observers{warn: warn, traces: trace.FromEnv()}
}

// Drive takes a run as far as d says. The functions of d are called after the observers.
func (o *Observers) Drive(ctx context.Context, run *loop.Run, d loop.Drive) (*loop.Result, error) {
	return run.Drive(ctx, o.before(d, run.Dir()))
}

// Cancel stops a run for good. The observers hear of it unless another process runs it, which has its own.
func (o *Observers) Cancel(ctx context.Context, project *loop.Project, ref string) (*loop.Result, error) {
	dir, err := history.Find(project.Root(), ref)
	if err != nil {
		return nil, err
	}
	return project.Cancel(ctx, filepath.Base(dir), o.before(loop.Drive{}, dir))
}

// Close waits for what the observers still have to deliver. That can take a while, so show the result first.
func (o *Observers) Close() {
	if err := o.traces.Close(); err != nil {
		o.warn(err.Error())
	}
}

// before returns d with the observers put before its own functions.
func (o *Observers) before(d loop.Drive, runDir string) loop.Drive {
	onPast, onRecord := d.OnPast, d.OnRecord
	d.OnPast = func(past []journal.Record) {
		o.traces.Past(past)
		if onPast != nil {
			onPast(past)
		}
	}
	d.OnRecord = func(r journal.Record) {
		o.traces.Record(r)
		if r.Rollback != nil && !r.Reused {
			o.warnOfRollback(r, runDir)
		}
		if onRecord != nil {
			onRecord(r)
		}
	}
	return d
}

func (o *Observers) warnOfRollback(r journal.Record, runDir string) {
	if len(r.Rollback.Edited) > 0 {
		o.warn(fmt.Sprintf("edits made since %s to %s were undone with it; they are saved in %s",
			r.Address, view.Some(r.Rollback.Edited, 20), filepath.Join(runDir, r.Rollback.Saved)))
	}
	if r.Rollback.KeptCommits {
		o.warn(fmt.Sprintf("the commits of %s were left, as another has been made since; "+
			"only its files were put back", r.Address))
	}
	for _, left := range view.NotUndone(r.Rollback) {
		o.warn("the rollback of " + r.Address + " is not whole: " + left)
	}
}
