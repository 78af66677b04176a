// Package runcmd has the commands logs, diff and tell, for the runs of a project and those of a pool.
package runcmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	runs "github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Source is where a program's runs are.
type Source struct {
	Program string
	// CompleteOpenRuns offers the runs that have not finished.
	CompleteRuns, CompleteOpenRuns, CompleteSteps cobra.CompletionFunc
	// Open finds a run. With wait, one that has not begun is waited for.
	Open func(ctx context.Context, ref string, wait bool) (*Run, error)
	// Tell gives a run a note, and says where the run then stands.
	Tell func(ctx context.Context, ref string, note journal.Note) (loop.Receipt, *loop.Result, error)
	// WithFlags completes the commands that a text proposes for a run.
	WithFlags func(text, runID string) string
}

// examples returns examples for vernier as the program's own.
func (s Source) examples(text string) string {
	return strings.ReplaceAll(text, "vernier ", s.Program+" ")
}

// Run is a run whose folder is on this machine.
type Run struct {
	Project *loop.Project
	Dir     string
	// Refresh brings the folder up to date, and reports whether the run goes on. Poll is the pause between calls.
	Refresh func(context.Context) (live bool, err error)
	Poll    time.Duration
	// Remove is set for a temporary copy, and deletes it.
	Remove func()
}

// Close ends the use of the folder.
func (r *Run) Close() {
	if r.Remove != nil {
		r.Remove()
	}
}

// Local is the source of the project's own runs.
func Local(app *cli.App) Source {
	return Source{
		Program:          "vernier",
		CompleteRuns:     app.CompleteRuns,
		CompleteOpenRuns: app.CompleteRunsIn(journal.Running, journal.Interrupted, journal.NeedsHuman),
		CompleteSteps:    app.CompleteSteps,
		Open:             local{app}.open,
		Tell:             local{app}.tell,
		WithFlags:        func(text, _ string) string { return text },
	}
}

type local struct{ app *cli.App }

func (l local) open(_ context.Context, ref string, _ bool) (*Run, error) {
	c, err := l.app.Config()
	if err != nil {
		return nil, err
	}
	dir, err := history.Find(c.Project.Root(), ref)
	if err != nil {
		return nil, err
	}
	isHeld := func(context.Context) (bool, error) {
		_, held := journal.Holder(dir)
		return held, nil
	}
	return &Run{Project: c.Project, Dir: dir, Refresh: isHeld, Poll: 100 * time.Millisecond}, nil
}

func (l local) tell(ctx context.Context, ref string, note journal.Note) (loop.Receipt, *loop.Result, error) {
	c, err := l.app.Config()
	if err != nil {
		return loop.Receipt{}, nil, err
	}
	told, err := runs.Tell(ctx, c.Project, ref, note)
	if err != nil {
		return loop.Receipt{}, nil, err
	}
	now, err := c.Project.Inspect(told.RunID)
	if err != nil {
		err = cli.Failure(fmt.Errorf("the note is recorded, but the run cannot be read: %w", err))
	}
	return told.Receipt, now, err
}
