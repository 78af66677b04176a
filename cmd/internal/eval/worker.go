package eval

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/vernier-loops/vernier/loop"
)

// worker runs trials on this machine. It keeps a copy of each starting tree, which it resets between them.
type worker struct {
	*Eval
	progress *Progress

	trees  string
	copies map[copyKey]*loop.Copy
}

type copyKey struct {
	origin int
	setup  string
}

// Here returns a Runner for this machine.
func (e *Eval) Here(progress *Progress) Runner { return &worker{Eval: e, progress: progress} }

func (w *worker) Try(ctx context.Context, t Trial) (runID string, err error) {
	w.progress.Doing(t, "preparing its tree")
	// A trial never waits for a person.
	plan, err := w.project.PlanPinned(w.CellDir(t), loop.Options{NoPark: true, Trial: w.Mark(t)})
	if err != nil {
		return "", err
	}
	c, err := w.copyFor(t)
	if err != nil {
		return "", err
	}
	run, err := plan.StartIn(ctx, c)
	if err != nil {
		return "", err
	}
	if err := w.Note(t, run.ID()); err != nil {
		return "", errors.Join(err, run.Close())
	}
	_, err = run.Drive(ctx, w.progress.started(t, run))
	return run.ID(), err
}

func treesDir(root, evalID string) string { return filepath.Join(folder(root, evalID), "trees") }

func (w *worker) copyFor(t Trial) (_ *loop.Copy, err error) {
	kase := w.CaseOf(t)
	key := copyKey{kase.Origin, kase.Setup}
	if c := w.copies[key]; c != nil {
		return c, nil
	}
	if w.trees == "" {
		// Never a folder that an earlier driver had, whose agents may still be dying.
		all := treesDir(w.project.Root(), w.EvalID)
		if err := errors.Join(w.project.MakeRoot(), os.MkdirAll(all, 0o700)); err != nil {
			return nil, err
		}
		if w.trees, err = os.MkdirTemp(all, ""); err != nil {
			return nil, err
		}
		w.copies = map[copyKey]*loop.Copy{}
	}
	origin, err := loop.OpenOrigin(w.OriginDir(t))
	if err != nil {
		return nil, err
	}
	w.copies[key] = &loop.Copy{
		Origin: origin,
		Dir:    filepath.Join(w.trees, strconv.Itoa(len(w.copies))),
		Setup:  kase.Setup,
	}
	return w.copies[key], nil
}

// Close deletes the worker's trees.
func (w *worker) Close() error {
	trees := w.trees
	if w.trees, w.copies = "", nil; trees == "" {
		return nil
	}
	return (&loop.Copy{Dir: trees}).Remove()
}
