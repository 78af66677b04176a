package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/vernier-loops/vernier/cmd/internal/trace"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/view/live"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Drive takes a run as far as d says, with progress, questions and traces. It
// prints the result, and its error gives the exit code.
func (a *App) Drive(ctx context.Context, run *loop.Run, d loop.Drive) error {
	for _, warning := range run.Warnings {
		a.Warn("%s", warning)
	}
	a.watchStreams()
	w := &watcher{app: a, run: run, exporter: trace.FromEnv()}
	onRecord, onProgress := d.OnRecord, d.OnProgress
	d.OnPast = func(past []journal.Record) {
		if w.exporter.Past(past); !a.Quiet {
			w.progress = live.NewProgress(a.Err, a.Terminal(), run.Loop(), past)
		}
	}
	d.OnRecord = func(record journal.Record) {
		if w.record(record); onRecord != nil {
			onRecord(record)
		}
	}
	d.OnProgress = func(address string, p executor.Progress) {
		if w.progress != nil {
			w.progress.Progress(address, p)
		}
		if onProgress != nil {
			onProgress(address, p)
		}
	}
	if d.Ask == nil {
		d.Ask = w.ask
	}
	result, err := run.Drive(ctx, d)
	if w.progress != nil {
		w.progress.Close()
	}
	defer func() {
		if err := w.exporter.Close(); err != nil {
			a.Warn("%v", err)
		}
	}()
	if err != nil {
		return Failure(fmt.Errorf("%w\nonce that is put right, `vernier resume %s` goes on", err, run.ID()))
	}
	if err := a.Result(result); err != nil || result.Status == journal.Done || result.Paused {
		return err
	}
	return Exit{exitFailure}
}

// Result prints where a run stands.
func (a *App) Result(result *loop.Result) error {
	return a.Emit(result, func(w io.Writer) { report.Result(w, a.Color(), result) })
}

// watcher shows and exports the records of one drive.
type watcher struct {
	app      *App
	run      *loop.Run
	progress *live.Progress
	exporter *trace.Exporter
}

func (w *watcher) record(record journal.Record) {
	if undone := record.Rollback; undone != nil && !record.Reused {
		if len(undone.Edited) > 0 {
			w.app.Warn("edits made since %s to %s were undone with it; they are saved in %s",
				record.Address, view.Some(undone.Edited, 20), filepath.Join(w.run.Dir(), undone.Saved))
		}
		if undone.KeptCommits {
			w.app.Warn("the commits of %s were left, as another has been made since; only its files were put back",
				record.Address)
		}
	}
	w.exporter.Record(record)
	if w.progress != nil {
		w.progress.Record(record)
	}
}

func (w *watcher) ask(ctx context.Context, g loop.Gate, refused error) *journal.Answer {
	if !w.app.Interactive() {
		return nil
	}
	if w.progress != nil {
		defer w.progress.Suspend()()
	}
	return w.app.ask(ctx, g, refused)
}
