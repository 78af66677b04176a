package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
)

func newWorkers(s *invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "workers",
		Short: "List the workers that serve the pool",
		Long: `List the pool's workers, with the runs and the executors that each has. One that
has been killed stays in the list for up to a minute.`,
		Example: `  vernier-fleet workers
  vernier-fleet workers --json | jq -r '.[].runs[]'`,
		Args: cobra.NoArgs,
		RunE: s.withPool(func(ctx context.Context, pool *fleet.Pool, _ []string) error {
			workers, err := pool.Workers(ctx)
			if err != nil {
				return err
			}
			return s.Emit(workers, func(w io.Writer) {
				if len(workers) == 0 {
					fmt.Fprintln(s.Err, "The pool has no worker. `vernier-fleet worker` starts one.")
					return
				}
				writeWorkers(w, s.Color(), workers)
			})
		}),
	}
}

func writeWorkers(w io.Writer, color bool, workers []fleet.Worker) {
	table, now := view.Table{Header: []string{"WORKER", "RUNS", "STARTED", "VERSION", "EXECUTORS"}}, time.Now()
	for _, worker := range workers {
		runs := fmt.Sprintf("%d of %d", len(worker.Runs), worker.Concurrency)
		if worker.Draining {
			runs += ", draining"
		}
		table.Add(view.Cell{Text: worker.Name}, view.Cell{Text: runs},
			view.Cell{Text: view.Ago(worker.StartedAt, now), Style: view.Dim},
			view.Cell{Text: worker.Version, Style: view.Dim}, view.Cell{Text: strings.Join(worker.Executors, ", ")})
	}
	table.Write(w, color)
	for _, worker := range workers {
		if worker.Refused != "" {
			fmt.Fprintf(w, "\n%s has handed on a run: %s\n", view.Line(worker.Name), view.Line(worker.Refused))
		}
	}
}
