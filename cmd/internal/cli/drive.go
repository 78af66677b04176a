package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/view/live"
	"github.com/vernier-loops/vernier/cmd/internal/view/report"
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// Start starts the run of a plan, and drives it.
func (a *App) Start(ctx context.Context, plan *loop.Plan) error {
	run, err := app.Start(ctx, plan)
	if err != nil {
		return Failure(err)
	}
	return a.Drive(ctx, run, loop.Drive{})
}

// Resume picks a run up and drives it. If another process runs it and takes the answer, it says so.
func (a *App) Resume(ctx context.Context, ref string, o loop.Resume, d loop.Drive) error {
	c, err := a.Config()
	if err != nil {
		return err
	}
	resumed, err := app.Resume(ctx, c.Project, ref, o)
	if held, ok := errors.AsType[*journal.HeldError](err); ok && held.Dir != "" {
		return fmt.Errorf("%w\n`vernier watch %s` follows it, and `vernier cancel %[2]s` stops it",
			err, view.Quote(ref))
	} else if err != nil {
		return err
	}
	if resumed.Run != nil {
		return a.Drive(ctx, resumed.Run, d)
	}
	if warning := resumed.Receipt.Warning; warning != "" {
		a.Warn("%s", warning)
	}
	result, err := c.Project.Inspect(resumed.RunID)
	if err != nil {
		return Failure(fmt.Errorf("the answer is recorded, but the run cannot be read: %w", err))
	}
	document := struct {
		*loop.Result
		loop.Receipt
	}{result, resumed.Receipt}
	return a.Emit(document, func(w io.Writer) {
		if o.Answer == nil {
			fmt.Fprint(w, "The wait is over, and the run goes on in its own process.\n\n")
			report.Result(w, a.Color(), result)
			return
		}
		report.Answered(w, a.Color(), o.Answer.Verdict, resumed.Receipt, result)
	})
}

// Cancel stops a run for good, and prints the result.
func (a *App) Cancel(ctx context.Context, ref string) error {
	c, err := a.Config()
	if err != nil {
		return err
	}
	observers := a.observe(c)
	defer observers.Close()
	result, err := observers.Cancel(ctx, c.Project, ref)
	if err != nil {
		return err
	}
	// A signal during the `finally` steps leaves the run unfinished.
	if err := a.Result(result); err != nil || result.Status.Finished() {
		return err
	}
	return Exit{exitFailure}
}

func (a *App) observe(c *config.Config) *app.Observers {
	return app.Observe(c, func(message string) { a.Warn("%s", message) })
}

// Drive takes a run as far as d says, with progress, questions and traces. It
// prints the result, and its error gives the exit code.
func (a *App) Drive(ctx context.Context, run *loop.Run, d loop.Drive) error {
	if run.Reloaded != "" && !a.Quiet {
		view.Patch(a.Err, a.Terminal().Color, run.Reloaded)
	}
	for _, warning := range run.Warnings {
		a.Warn("%s", warning)
	}
	c, err := a.Config()
	if err != nil {
		return errors.Join(err, run.Close())
	}
	if err := a.leaveTerminal(ctx, run); err != nil {
		return Failure(fmt.Errorf("cannot detach: %w\n`vernier resume %s` goes on",
			errors.Join(err, run.Close()), run.ID()))
	}
	a.watchStreams()
	observers := a.observe(c)
	defer observers.Close()
	s := &screen{app: a, runDir: run.Dir()}
	result, err := observers.Drive(ctx, run, s.show(run, d))
	if s.progress != nil {
		s.progress.Close()
	}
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

// screen shows one drive in the terminal.
type screen struct {
	app    *App
	runDir string
	// progress is nil under --quiet.
	progress *live.Progress
}

// show returns d with the terminal's progress and questions added.
func (s *screen) show(run *loop.Run, d loop.Drive) loop.Drive {
	if d.Ask == nil {
		// Where progress is plain lines, those of other branches would run through the prompt.
		d.Ask, d.AskEarly = s.ask, s.app.Interactive() && (s.app.Terminal().Live || s.app.Quiet)
	}
	if s.app.Quiet {
		return d
	}
	onRecord, onProgress := d.OnRecord, d.OnProgress
	d.OnPast = func(past []journal.Record) {
		s.progress = live.NewProgress(s.app.Err, s.app.Terminal(), run.Loop(), past)
	}
	d.OnRecord = func(record journal.Record) {
		s.progress.Record(record)
		if onRecord != nil {
			onRecord(record)
		}
	}
	d.OnProgress = func(address string, p executor.Progress) {
		s.progress.Progress(address, p)
		if onProgress != nil {
			onProgress(address, p)
		}
	}
	return d
}

func (s *screen) ask(ctx context.Context, g loop.Gate, refused error) *journal.Answer {
	if !s.app.Interactive() {
		return nil
	}
	if s.progress != nil {
		defer s.progress.Suspend()()
	}
	return s.app.ask(ctx, s.runDir, g, refused)
}
