package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Told is what came of a Tell.
type Told struct {
	RunID string `json:"runId"`
	loop.Receipt
}

// Tell gives a note to the agents of a run that is live, parked or interrupted. It returns once that is durable.
func Tell(ctx context.Context, project *loop.Project, ref string, note journal.Note) (Told, error) {
	dir, err := history.Find(project.Root(), ref)
	if err != nil {
		return Told{}, err
	}
	id := filepath.Base(dir)
	if os.Getenv("VERNIER_RUN_ID") == id {
		return Told{}, errors.New("a step may not speak for a person in its own run")
	}
	receipt, err := project.Tell(ctx, id, note)
	return Told{id, receipt}, err
}
