// Package evalpool is how vernier-fleet has an eval run its trials on a pool.
// The pool comes with the context of Eval.Run, so that it is no part of eval's public API.
package evalpool

import (
	"context"

	"github.com/vernier-loops/vernier/journal"
)

// Pool runs trials on other machines.
type Pool interface {
	// Store uploads what some cells need. It comes before any Try, and may use the folder scratch.
	Store(ctx context.Context, scratch string, cells []Cell) error
	// Try runs a trial and pulls its run into the project. It returns the id of a run that
	// it has pulled, also with an error. Any number of calls may run at once.
	Try(context.Context, Trial) (runID string, err error)
}

// Cell is what the trials of one case, variant and executor share.
type Cell struct {
	// PlanDir holds the pinned plan, and OriginDir the starting point.
	PlanDir, OriginDir string
	// Setup prepares each copy of the starting tree.
	Setup string
	// OwnHistory says that a trial must see no commit but the ancestors of its own.
	OwnHistory bool
}

// Trial is one run to make.
type Trial struct {
	Cell
	// Mark is what the run's journal says of the eval.
	Mark *journal.Trial
	// Earlier are the runs that an earlier process began for this trial and never pulled.
	Earlier []string
	// Register records that a run belongs to the eval. It must come before the run spends anything.
	Register func(runID string) error
	// Status takes a few words on how the trial is doing.
	Status func(text string)
}

type key struct{}

// With returns a context under which evals use the pool.
func With(ctx context.Context, p Pool) context.Context { return context.WithValue(ctx, key{}, p) }

// From returns the context's pool, or nil.
func From(ctx context.Context) Pool {
	p, _ := ctx.Value(key{}).(Pool)
	return p
}
