package web

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/transcript"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// driveNews is what the journal cannot say of a run that the server has started, drives or last drove.
type driveNews struct {
	Active   bool     `json:"active"`
	Warnings []string `json:"warnings,omitempty"`
	Error    string   `json:"error,omitempty"`
	// Reloaded is the patch of what a reload has changed.
	Reloaded string `json:"reloaded,omitempty"`
}

// drives are the runs that the server has taken up. They outlive the request that started them.
type drives struct {
	notify    func(string)
	config    func() *config.Config
	ctx       context.Context
	interrupt context.CancelCauseFunc
	pause     chan struct{}
	running   sync.WaitGroup

	// starting is held from the look at a gate to its answer, and guards closed.
	starting sync.Mutex
	closed   bool

	mu   sync.Mutex
	news map[string]*driveNews
	// detached has the runs that were started in the page. The server never drives those itself.
	detached map[string]bool
}

func newDrives(o Options) *drives {
	d := &drives{
		notify: o.Notify, config: o.workingConfig, pause: make(chan struct{}),
		news: map[string]*driveNews{}, detached: map[string]bool{},
	}
	d.ctx, d.interrupt = context.WithCancelCause(context.Background())
	return d
}

var errClosing = errors.New("vernier ui is closing")

// start drives the run that take returns. That is nil if the run's driver has taken an answer itself.
// A run that was started in the page goes to handOn instead.
func (d *drives) start(take func() (*loop.Run, error), handOn func(*loop.Run) error) error {
	d.starting.Lock()
	defer d.starting.Unlock()
	if d.closed {
		return conflict(errClosing)
	}
	run, err := take()
	if err != nil || run == nil {
		return err
	}
	secrets := d.config().Secrets()
	news := &driveNews{Reloaded: secrets.Mask(run.Reloaded)}
	for _, warning := range run.Warnings {
		news.Warnings = append(news.Warnings, secrets.Mask(warning))
	}
	d.mu.Lock()
	detached := d.detached[run.ID()]
	d.news[run.ID()], news.Active = news, !detached
	if !detached {
		d.notify("driving run " + run.ID())
	}
	d.mu.Unlock()
	if detached {
		return handOn(run)
	}
	d.running.Go(func() { d.drive(run, news) })
	return nil
}

func (d *drives) drive(run *loop.Run, news *driveNews) {
	c := d.config()
	observers := app.Observe(c, func(message string) { d.warn(run.ID(), message) })
	result, err := observers.Drive(d.ctx, run, loop.Drive{Pause: d.pause})
	defer observers.Close()
	d.mu.Lock()
	defer d.mu.Unlock()
	news.Active = false
	switch {
	case err != nil:
		news.Error = c.Secrets().Mask(err.Error())
		d.notify(news.Error)
	case result.Status == journal.Interrupted:
		d.notify(fmt.Sprintf("%s; `vernier resume %s` goes on with it", result.Decision.Summary, run.ID()))
	default:
		d.notify(fmt.Sprintf("run %s is %s: %s", run.ID(), result.Status, transcript.Brief(result.Decision.Summary)))
	}
}

// hold does work that the end of its request must not cut short. Close waits for it as for a drive.
func (d *drives) hold(work func(context.Context) error) error {
	d.starting.Lock()
	if d.closed {
		d.starting.Unlock()
		return errClosing
	}
	d.running.Add(1)
	d.starting.Unlock()
	defer d.running.Done()
	return work(d.ctx)
}

// noteDetached notes that a run goes on in a process of its own.
func (d *drives) noteDetached(id string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.detached[id] = true
	d.notify("run " + id + " goes on in a process of its own")
}

// warn tells a warning about a run in its page, and in the terminal.
func (d *drives) warn(id, message string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.news[id] == nil {
		d.news[id] = &driveNews{}
	}
	d.news[id].Warnings = append(slices.Clip(d.news[id].Warnings), message)
	d.notify(message)
}

func (d *drives) newsOf(id string) *driveNews {
	d.mu.Lock()
	defer d.mu.Unlock()
	if news := d.news[id]; news != nil {
		return new(*news)
	}
	return nil
}

func (d *drives) active() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.news)), func(id string) bool { return !d.news[id].Active })
}

func (d *drives) close(ctx context.Context) {
	d.starting.Lock()
	if !d.closed {
		d.closed = true
		close(d.pause)
	}
	d.starting.Unlock()
	defer context.AfterFunc(ctx, func() { d.interrupt(errors.New("vernier ui was told to stop")) })()
	d.running.Wait()
}
