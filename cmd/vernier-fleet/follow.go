package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/cmd/internal/cli"
	"github.com/vernier-loops/vernier/cmd/internal/fleet"
	"github.com/vernier-loops/vernier/cmd/internal/view"
	"github.com/vernier-loops/vernier/cmd/internal/view/live"
	"github.com/vernier-loops/vernier/journal"
)

// follow shows a run's steps until it ends or parks, and then its result.
// With onlyNew, it leaves out what the run has done so far.
func (s *invocation) follow(ctx context.Context, pool *fleet.Pool, r *fleet.Run, onlyNew bool) error {
	watch, done := fleet.Watch{Outage: s.warnOfOutage}, func() {}
	if !s.Quiet {
		mirror, err := pool.Mirror()
		if err != nil {
			return err
		}
		defer mirror.Close()
		past, err := mirror.Update(ctx, r)
		if err != nil {
			return err
		}
		l, err := mirror.Loop()
		if err != nil {
			return err
		}
		shown := past
		if onlyNew {
			shown = nil
		}
		if r.Status == fleet.Queued {
			fmt.Fprintf(s.Err, "run %s is queued\n", view.Line(r.RunID))
		}
		progress := live.NewProgress(s.Err, s.Terminal(), l, past[len(shown):])
		for _, record := range shown {
			progress.Record(record)
		}
		done, watch.Changed = progress.Close, func(r *fleet.Run) {
			// What cannot be read now comes with the next change.
			records, _ := mirror.Update(ctx, r)
			for _, record := range records {
				progress.Record(record)
			}
			if r.Problem != "" && !r.EndedOrParked() {
				s.Warn("%s", r.Problem)
			}
		}
	}
	err := pool.Wait(ctx, []*fleet.Run{r}, (*fleet.Run).EndedOrParked, watch)
	done()
	if err != nil {
		return s.leftRunning(err, "`vernier-fleet status "+view.Quote(r.RunID)+" --wait` follows the run")
	}
	if err := s.describe(ctx, pool, r); err != nil || r.Status == journal.Done {
		return err
	}
	return cli.Exit{Code: 1}
}

func (s *invocation) leftRunning(err error, how string) error {
	fmt.Fprintf(s.Err, "The pool goes on without this command; %s.\n", how)
	return err
}

// waitForAll shows how runs end, with a live count in a terminal.
func (s *invocation) waitForAll(ctx context.Context, pool *fleet.Pool, runs []*fleet.Run) error {
	var mu sync.Mutex
	seen, counts := map[string]string{}, map[journal.Status]int{}
	statuses := map[string]journal.Status{}
	for _, r := range runs {
		statuses[r.RunID] = r.Status
		counts[r.Status]++
	}
	done, terminal := func() {}, s.Terminal()
	if terminal.Live && !s.Quiet {
		done = view.NewScreen(s.Err, terminal, func(width, _ int) []string {
			mu.Lock()
			defer mu.Unlock()
			parts := []string{view.Count(len(runs), "run")}
			for _, status := range slices.Sorted(maps.Keys(counts)) {
				if counts[status] > 0 {
					parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
				}
			}
			return []string{view.Shorten(view.Line(strings.Join(parts, " · ")), width)}
		}).Close
	}
	changed := func(r *fleet.Run) {
		mu.Lock()
		counts[statuses[r.RunID]]--
		counts[r.Status]++
		statuses[r.RunID] = r.Status
		mu.Unlock()
		news := !terminal.Live || r.Problem != "" || r.EndedOrParked() && r.Status != journal.Done
		if brief := r.Brief(); news && !s.Quiet && seen[r.RunID] != brief {
			seen[r.RunID] = brief
			fmt.Fprintln(s.Err, view.Line(r.RunID+" is "+brief))
		}
	}
	defer done()
	return pool.Wait(ctx, runs, (*fleet.Run).EndedOrParked, fleet.Watch{Outage: s.warnOfOutage, Changed: changed})
}

// followAll is waitForAll, and then lists the runs.
func (s *invocation) followAll(ctx context.Context, pool *fleet.Pool, runs []*fleet.Run) error {
	err := s.waitForAll(ctx, pool, runs)
	for _, r := range runs {
		if err == nil && s.JSON {
			err = pool.Complete(ctx, r)
		}
	}
	// The ids are printed in any case, as the runs go on.
	listErr := s.list(runs)
	if err != nil {
		return s.leftRunning(err, "`vernier-fleet status --wait` follows its runs")
	}
	return cmp.Or(listErr, exitUnlessDone(runs))
}

// exitUnlessDone is how a wait for runs ends.
func exitUnlessDone(runs []*fleet.Run) error {
	if slices.ContainsFunc(runs, func(r *fleet.Run) bool { return r.Status != journal.Done }) {
		return cli.Exit{Code: 1}
	}
	return nil
}
