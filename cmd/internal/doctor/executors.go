package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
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
}

// examineExecutors finds every program, but starts only the needed ones, all at once: some take seconds.
func (r *Report) examineExecutors(ctx context.Context, c *config.Config) {
	needed := map[string]bool{}
	for _, l := range r.Loops {
		for _, s := range l.Steps {
			needed[s.Resolved] = true
		}
	}
	ids := slices.Sorted(maps.Keys(c.Entries))
	r.Executors = make([]Executor, len(ids))
	failures := make([]error, len(ids))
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
		if e.OK, e.Detail = true, e.Path; e.Needed {
			asking.Go(func() {
				if e.Version, failures[i] = program.Version(ctx); e.Version != "" {
					e.Detail += ", " + e.Version
				}
			})
		}
	}
	asking.Wait()
	for i, err := range failures {
		if err != nil {
			r.Warnings = append(r.Warnings,
				fmt.Sprintf("executor %q did not tell its version, so it may be broken: %v", ids[i], err))
		}
	}
}
