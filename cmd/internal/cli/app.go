// Package cli is what vernier's programs share: their streams, common flags,
// signals, errors and exit codes, and the driving of a run.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/cmd/internal/starters"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/internal/secret"
	"github.com/vernier-loops/vernier/loop/spec"
)

// App is one invocation of a program.
type App struct {
	In       io.Reader
	Out, Err io.Writer
	// JSON and Quiet are the flags --json and --quiet.
	JSON, Quiet bool
	// ConfigPath is the flag --config.
	ConfigPath string
	// AboutRuns marks a command that is about stored runs, and not about the files at hand.
	AboutRuns bool

	config  *config.Config
	secrets *secret.Set
	// emitted is set once stdout has its one JSON document.
	emitted atomic.Bool
	// ctx ends with a signal, and interrupt ends it. Both are nil outside Main.
	ctx       context.Context
	interrupt context.CancelCauseFunc
	lines     *lineReader
	// starter is set in a process that --detach has started.
	starter *app.Starter
}

// Config returns the project's config, which is loaded once.
func (a *App) Config() (*config.Config, error) {
	if a.config != nil {
		return a.config, nil
	}
	cwd, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("the current folder is gone: %w", err)
	}
	load := config.Load
	if a.AboutRuns {
		load = config.LoadForRuns
	}
	c, err := load(cwd, cmp.Or(a.ConfigPath, os.Getenv("VERNIER_CONFIG")))
	if err != nil {
		return nil, Typed("config", err)
	}
	c.Project.Version, c.Project.Interrupt = Version(), a.context()
	a.config, a.secrets = c, c.Secrets()
	return c, nil
}

// Loop returns the config, and the loop that an id or a path names.
func (a *App) Loop(ref string) (*config.Config, *spec.Loop, error) {
	c, err := a.Config()
	if err != nil {
		return nil, nil, err
	}
	l, err := c.Loop(ref)
	if _, missing := errors.AsType[*config.NoLoopError](err); missing {
		if starter, unknown := starters.Find(ref); unknown == nil {
			err = fmt.Errorf("%w\n`vernier init %s` adds the starter of that name", err, starter.Name)
		}
	}
	return c, l, Typed("loop", err)
}

// Emit prints a command's result: v as the one document with --json, and otherwise what text writes.
func (a *App) Emit(v any, text func(w io.Writer)) error {
	w := bufio.NewWriter(a.Out)
	if !a.JSON {
		text(w)
	} else if !a.emitted.Swap(true) {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(v); err != nil {
			a.emitted.Store(false)
			return Failure(err)
		}
	}
	if err := w.Flush(); err != nil {
		return Failure(fmt.Errorf("cannot print the result: %w", err))
	}
	return nil
}

// Warn prints a warning on stderr. --quiet does not silence it.
func (a *App) Warn(format string, args ...any) {
	fmt.Fprintln(a.Err, "warning:", view.Safe(a.Mask(fmt.Sprintf(format, args...))))
}

// Mask takes the secrets out of a message. Before the config is read, it knows only those that are named so.
func (a *App) Mask(text string) string {
	if a.secrets == nil {
		return secret.New(nil, os.Environ()).Mask(text)
	}
	return a.secrets.Mask(text)
}

func (a *App) context() context.Context {
	if a.ctx == nil {
		return context.Background()
	}
	return a.ctx
}
