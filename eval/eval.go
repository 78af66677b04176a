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

	"github.com/vernier-loops/vernier/eval/internal/suite"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/evalpool"
	"github.com/vernier-loops/vernier/internal/hidden"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// Eval is a stored eval that this process holds. It is for one goroutine.
type Eval struct {
	design design
	dir    string
	// outcomes are those of all its runs so far.
	outcomes []Outcome
	// spentBefore are the outcomes of other evals that its budget covers too.
	spentBefore []Outcome
	// notHere has, by a trial's index, the registered runs that the project lacks. A pool may have them.
	notHere map[int][]string
	project *loop.Project
	lock    *journal.Lock
}

// Resume takes hold of a stored eval, given its id, a unique prefix or suffix of that, or "last".
// It runs no trial. The caller closes the eval. If another process holds it, the error is a *journal.HeldError.
func Resume(ctx context.Context, project *loop.Project, ref string, l Limits) (*Eval, error) {
	dir, err := find(project, ref)
	if err != nil {
		return nil, err
	}
	e, err := resumeIn(ctx, project, dir)
	if err == nil {
		e.design.limit(l)
	}
	return e, err
}

func resumeIn(ctx context.Context, project *loop.Project, dir string) (_ *Eval, err error) {
	e := &Eval{dir: dir, project: project, notHere: map[int][]string{}}
	if e.lock, err = journal.Acquire(e.dir); err != nil {
		return nil, err
	}
	if err := readJSON(filepath.Join(e.dir, designFile), designFormat, &e.design); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	if err := e.scoreEarlierRuns(ctx); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Close lets go of the eval.
func (e *Eval) Close() error {
	if e.lock == nil {
		return nil
	}
	lock := e.lock
	e.lock = nil
	return lock.Release()
}

// Report returns what the eval has found so far.
func (e *Eval) Report() *Report { return e.design.report(e.outcomes) }

// Pending lists the trials that Run would start, in order: those that have no scored outcome.
// An eval that stops early leaves out those that no verdict waits for.
func (e *Eval) Pending() []Trial {
	scored := map[int]bool{}
	for _, o := range e.outcomes {
		scored[o.Index] = scored[o.Index] || o.Result.Scored()
	}
	tests := e.design.sequences(e.outcomes)
	return slices.DeleteFunc(e.design.trials(), func(t Trial) bool { return scored[t.Index] || tests.spares(t) })
}

// Calls counts the agent calls that the pending trials will make.
func (e *Eval) Calls() Calls { return e.design.calls(e.Pending()) }

// Budget returns the limits that the eval runs under.
func (e *Eval) Budget() journal.Budget { return e.design.Budget }

// register records that a run belongs to the eval. It must come before the run spends anything.
func (e *Eval) register(t Trial, runID string) error {
	return os.WriteFile(filepath.Join(e.registerDir(), fmt.Sprintf("%d-%s", t.Index, runID)), nil, 0o600)
}

// pinned returns what a trial starts from.
func (e *Eval) pinned(t Trial) evalpool.Cell {
	c := e.design.caseOf(t)
	return evalpool.Cell{
		PlanDir:    e.cellDir(e.design.cellOf(t)),
		OriginDir:  e.originDir(c.Origin),
		Setup:      c.Setup,
		OwnHistory: c.OwnHistory,
	}
}

// mark returns what a trial's journal says of the eval.
func (e *Eval) mark(t Trial) *journal.Trial {
	return &journal.Trial{
		EvalID:   e.design.EvalID,
		Case:     t.Case,
		Variant:  t.Variant,
		Executor: t.Executor,
		Number:   t.Number,
	}
}

func (e *Eval) records(runID string) ([]journal.Record, error) {
	return journal.Read(runfolder.Root(e.project.Root()).Run(runID).Journal())
}

// scoreEarlierRuns scores the registered runs. A run that has been pruned keeps its outcome from the last report.
func (e *Eval) scoreEarlierRuns(ctx context.Context) error {
	entries, err := os.ReadDir(e.registerDir())
	if err != nil {
		return err
	}
	reported := map[string]Outcome{}
	if last, err := readReport(e.dir); err == nil {
		for _, o := range last.Trials {
			reported[o.RunID] = o
		}
	}
	trials := e.design.trials()
	for _, entry := range entries {
		number, runID, _ := strings.Cut(entry.Name(), "-")
		index, err := strconv.Atoi(number)
		if err != nil || index >= len(trials) {
			continue
		}
		records, err := e.finish(ctx, trials[index], runID)
		missing := errors.Is(err, os.ErrNotExist) && len(records) == 0
		o, wasReported := reported[runID]
		switch {
		case missing && wasReported:
			e.outcomes = append(e.outcomes, o)
		case missing:
			e.notHere[index] = append(e.notHere[index], runID)
		case err != nil:
			return fmt.Errorf("trial %s: %w", trials[index].Label(), err)
		case len(records) > 0:
			e.outcomes = append(e.outcomes, e.design.score(trials[index], records))
		}
	}
	trees, err := e.treesDir()
	if err != nil {
		return err
	}
	// The first release kept them with the eval.
	return errors.Join(disk.RemoveAll(trees), disk.RemoveAll(filepath.Join(e.dir, runfolder.TreesName)))
}

// finish ends a run whose process was killed, and returns its records. An answer that
// was paid for gets its checks. An attempt that was cut short does not run
// again, as it would start from its own half-done work; its trial starts afresh.
func (e *Eval) finish(ctx context.Context, t Trial, runID string) ([]journal.Record, error) {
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
		case row.Parent != nil && suite.IsCheckStep(row.Parent.Name):
			// A case's check costs nothing, and can run again.
		case row.Result == nil || row.Result.Status == journal.AttemptInterrupted:
			open++
		default:
			answered = true
		}
	}
	if _, err := os.Stat(records[0].Meta.Workdir); errors.Is(err, os.ErrNotExist) {
		return records, nil
	} else if err != nil {
		return records, err
	}
	project := hidden.Project(e.project, e.pinned(t).OriginDir)
	if answered && open == 0 {
		err = driveToEnd(ctx, project, runID)
	} else {
		err = cancel(ctx, project, runID)
	}
	if err != nil {
		return records, err
	}
	return e.records(runID)
}

func driveToEnd(ctx context.Context, project *loop.Project, runID string) error {
	run, err := project.Resume(runID, loop.Resume{})
	if err != nil {
		return err
	}
	_, err = run.Drive(ctx, loop.Drive{})
	return err
}

func cancel(ctx context.Context, project *loop.Project, runID string) error {
	// Resume takes the run's lock, and so waits until the children of the killed process are gone.
	run, err := project.Resume(runID, loop.Resume{})
	if err != nil {
		return err
	}
	if err := run.Close(); err != nil {
		return err
	}
	_, err = project.Cancel(ctx, runID, loop.Drive{})
	return err
}
