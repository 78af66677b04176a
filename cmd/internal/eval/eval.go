package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

const designFile = "design.json"

// Eval is a stored eval that this process holds.
type Eval struct {
	Design
	Dir string
	// Outcomes are those of all its runs so far.
	Outcomes []Outcome

	// elsewhere has, by trial, the runs that were noted and are not here.
	elsewhere sync.Map
	project   *loop.Project
	lock      *journal.Lock
}

// Open takes hold of a stored eval, and scores the runs that it has. If another
// process drives it, the error is a *journal.HeldError.
func Open(ctx context.Context, p *loop.Project, ref string) (_ *Eval, err error) {
	e := &Eval{project: p}
	if e.Dir, err = find(p.Root(), ref); err != nil {
		return nil, err
	}
	if e.lock, err = journal.Acquire(e.Dir); err != nil {
		return nil, err
	}
	if err = readJSON(filepath.Join(e.Dir, designFile), &e.Design); err == nil {
		err = e.catchUp(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Close lets go of the eval.
func (e *Eval) Close() error {
	lock := e.lock
	if e.lock = nil; lock == nil {
		return nil
	}
	return lock.Release()
}

// Save makes a report the eval's stored one.
func (e *Eval) Save(r *Report) error { return writeJSON(filepath.Join(e.Dir, reportFile), r) }

// ledger holds an empty file for each of the eval's runs, named for its trial and its id.
func (e *Eval) ledger() string { return filepath.Join(e.Dir, "trials") }

// Note says that a run is one of the eval's. It must come before the run spends anything.
func (e *Eval) Note(t Trial, runID string) error {
	return os.WriteFile(filepath.Join(e.ledger(), fmt.Sprintf("%d-%s", t.Index, runID)), nil, 0o600)
}

// CellDir returns the folder of a trial's pinned plan.
func (e *Eval) CellDir(t Trial) string { return cellDir(e.Dir, e.cellOf(t)) }

// OriginDir returns the folder of a trial's starting point.
func (e *Eval) OriginDir(t Trial) string { return originDir(e.Dir, e.CaseOf(t).Origin) }

// Mark returns what a trial's journal says of the eval.
func (e *Eval) Mark(t Trial) *journal.Trial {
	return &journal.Trial{EvalID: e.EvalID, Case: t.Case, Variant: t.Variant, Executor: t.Executor, Number: t.Number}
}

// Elsewhere returns, once, the runs of a trial that an earlier driver noted and that are not here. A pool may have them.
func (e *Eval) Elsewhere(t Trial) []string {
	found, _ := e.elsewhere.LoadAndDelete(t.Index)
	ids, _ := found.([]string)
	return ids
}

// Pending lists the trials that have no scored outcome, in order.
func (e *Eval) Pending() []Trial {
	scored := map[int]bool{}
	for _, o := range e.Outcomes {
		scored[o.Index] = scored[o.Index] || o.Result.Scored()
	}
	return slices.DeleteFunc(e.Trials(), func(t Trial) bool { return scored[t.Index] })
}

func (e *Eval) records(runID string) ([]journal.Record, error) {
	return journal.Read(filepath.Join(e.project.Root(), "runs", runID, journal.FileName))
}

// catchUp scores the ledger's runs. For one that has been pruned, the last report stands in.
func (e *Eval) catchUp(ctx context.Context) error {
	entries, err := os.ReadDir(e.ledger())
	if err != nil {
		return err
	}
	reported := map[string]Outcome{}
	if last, err := readReport(e.Dir); err == nil {
		for _, o := range last.Trials {
			reported[o.RunID] = o
		}
	}
	trials := e.Trials()
	for _, entry := range entries {
		number, runID, _ := strings.Cut(entry.Name(), "-")
		index, err := strconv.Atoi(number)
		if err != nil || index >= len(trials) {
			continue
		}
		switch records, err := e.finish(ctx, runID); {
		case errors.Is(err, os.ErrNotExist) && len(records) == 0:
			if o, ok := reported[runID]; ok {
				e.Outcomes = append(e.Outcomes, o)
			} else {
				e.elsewhere.Store(index, append(e.Elsewhere(trials[index]), runID))
			}
		case err != nil:
			return fmt.Errorf("trial %s: %w", trials[index].Label(), err)
		case len(records) > 0:
			e.Outcomes = append(e.Outcomes, e.Score(trials[index], records))
		}
	}
	return (&loop.Copy{Dir: treesDir(e.project.Root(), e.EvalID)}).Remove()
}

// finish ends a run whose process was killed, and returns its records. An answer that
// was paid for gets its checks. An attempt that was cut short does not run
// again, as it would start from its own half-done work; its trial starts afresh.
func (e *Eval) finish(ctx context.Context, runID string) ([]journal.Record, error) {
	records, err := e.records(runID)
	if err != nil || len(records) == 0 {
		return records, err
	}
	timeline := history.Timeline{Keep: true}
	for _, r := range records {
		timeline.Add(&r)
	}
	if status, _ := timeline.Status(false); status.Finished() {
		return records, nil
	}
	answered, open := false, 0
	for _, row := range timeline.Rows {
		switch {
		case row.Started == nil || row.Reused:
		case row.Result == nil || row.Result.Status == journal.AttemptInterrupted:
			open++
		default:
			answered = true
		}
	}
	if _, err := os.Stat(records[0].Meta.Workdir); err != nil {
		return records, ignoreMissing(err)
	}
	// Taking the lock waits for the dead driver's children to be gone.
	run, err := e.project.Resume(runID, loop.Resume{})
	switch {
	case err != nil:
	case answered && open == 0:
		_, err = run.Drive(ctx, loop.Drive{})
	default:
		if err = run.Close(); err == nil {
			_, err = e.project.Cancel(ctx, runID, loop.Drive{})
		}
	}
	if err != nil {
		return records, err
	}
	return e.records(runID)
}

func ignoreMissing(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}
