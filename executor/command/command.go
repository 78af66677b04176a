// Package command runs any program as an agent: it reads the prompt on stdin and prints its answer.
package command

import (
	"context"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Executor runs the program of its settings.
type Executor struct{ program adapter.Program }

// New returns an executor for Settings.Command. It passes on $VERNIER_MODEL and $VERNIER_EFFORT.
func New(settings executor.Settings) *Executor {
	return &Executor{adapter.Program{Settings: settings}}
}

// Capabilities say only what is passed on, as nothing is known about the program.
func (e *Executor) Capabilities() executor.Capabilities {
	return executor.Capabilities{Model: true, Effort: true}
}

// Locate returns the program's path.
func (e *Executor) Locate() (string, error) { return e.program.Locate() }

// Version returns "", since an unknown program might take any flag as a reason to start work.
func (e *Executor) Version(context.Context) (string, error) { return "", nil }

// Run makes one attempt, which succeeds if the program exits with 0.
func (e *Executor) Run(ctx context.Context, req executor.Request) executor.Result {
	return e.program.Run(ctx, req, func(t *adapter.Turn) (adapter.Launch, error) {
		if t.Model != "" {
			t.Setenv("VERNIER_MODEL", t.Model)
		}
		if t.Effort != "" {
			t.Setenv("VERNIER_EFFORT", t.Effort)
		}
		return adapter.Launch{Stdin: strings.NewReader(t.Prompt), Plain: true}, nil
	})
}
