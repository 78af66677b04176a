package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/executor"
)

// Executor is an executor and its program.
type Executor struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	// OK says that its program is there, and Needed that an examined step is bound to it.
	OK     bool `json:"ok"`
	Needed bool `json:"needed"`
	// Detail is its path and version, or how to install it.
	Detail  string `json:"detail"`
	Path    string `json:"path,omitempty"`
	Version string `json:"version,omitempty"`
	// Findings say what a needed executor makes of the user's own set-up.
	executor.Findings
}

// examineExecutors finds every program, but starts only the needed ones, all at once: some take seconds.
func (r *Report) examineExecutors(ctx context.Context, c *config.Config) {
	needed := r.neededExecutors(c)
	ids := slices.Sorted(maps.Keys(c.Entries))
	r.Executors = make([]Executor, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		e := &r.Executors[i]
		*e = Executor{ID: id, Type: c.Entries[id].Type, Needed: needed[id]}
		program := c.Project.Executors[id].(executor.Program) // Every adapter is one.
		var err error
		if e.Path, err = program.Locate(); err != nil {
			e.Detail = err.Error()
			continue
		}
		e.OK, e.Detail = true, e.Path
		if e.Needed {
			asking.Go(func() { e.examine(ctx, c, program) })
		}
	}
	asking.Wait()
	for _, e := range r.Executors {
		for _, warning := range e.Warnings {
			r.Warnings = append(r.Warnings, fmt.Sprintf("executor %q: %s", e.ID, warning))
		}
		for _, problem := range e.Problems {
			r.Problems = append(r.Problems, fmt.Sprintf("executor %q: %s", e.ID, problem))
		}
	}
}

// neededExecutors returns the entries of the config that an examined step is bound to, or falls back to.
func (r *Report) neededExecutors(c *config.Config) map[string]bool {
	needed := map[string]bool{}
	for _, l := range r.Loops {
		for _, s := range l.Steps {
			for _, id := range append([]string{s.Resolved}, s.Fallbacks...) {
				if _, whole := c.Entries[id]; !whole {
					id, _, _ = strings.Cut(id, ":")
				}
				needed[id] = true
			}
		}
	}
	return needed
}

func (e *Executor) examine(ctx context.Context, c *config.Config, program executor.Program) {
	settings, agent := c.Entries[e.ID].Settings, c.Project.Executors[e.ID]
	if examiner, ok := agent.(executor.Examiner); ok {
		e.Findings = examiner.Examine(ctx, c.Project.Dir)
		e.OK = len(e.Problems) == 0
	} else if len(settings.Inherit) > 0 {
		e.Warnings = append(e.Warnings, "it has no use for `inherit`")
	}
	if settings.Effort != "" && !agent.Capabilities().Effort {
		e.Warnings = append(e.Warnings, "it cannot be given an `effort`, so that is ignored")
	}
	var err error
	e.Version = e.Findings.Version
	if e.Version == "" {
		e.Version, err = program.Version(ctx)
	}
	if err != nil {
		e.Warnings = append(e.Warnings, fmt.Sprintf("it did not tell its version, so it may be broken: %v", err))
	}
	if e.Version != "" {
		e.Detail += ", " + e.Version
	}
}
