package fleet

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// aheadFile marks a copy that may hold work which the store lacks. It has the digests that the work goes on from.
const aheadFile = "ahead.json"

// lastSaveTimeout is how long a worker that is shut down still tries to store what it gives up.
const lastSaveTimeout = 30 * time.Second

func (c *runCopy) markAhead(from ...string) error {
	raw, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return disk.WriteFile(c.path(aheadFile), raw, 0o600)
}

func isAhead(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, aheadFile))
	return err == nil
}

// leave puts a claim in the store for work that Temporal has not accepted. With no report, it first stores the copy
// as it is. The run goes on from there if nobody else has; otherwise the work is shown as given up.
func (a *assignment) leave(from []string, stored *report) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(a.ctx))
	defer cancel()
	stop := context.AfterFunc(a.lifetime, func() { time.AfterFunc(lastSaveTimeout, cancel) })
	defer stop()
	if c := a.local; stored == nil && c.begun() && c.last.Result.Status.Finished() {
		// Only its push is left, which must be of the commit that the store has.
		stored = &report{Digest: c.digest, Status: journal.Running, Step: a.step}
	}
	if stored == nil {
		result, err := a.settle(ctx)
		if err := errors.Join(err, a.chargeUnheard()); err != nil {
			return err
		}
		r, err := a.save(ctx, layer{Result: result})
		if err != nil {
			return err
		}
		r.Status = journal.Running
		stored = &r
	}
	c := claim{Worker: a.name, From: from, Report: *stored}
	c.Report.Queue = ""
	return a.persist(ctx, func() error { return a.store.putClaim(ctx, a.id, a.claimID, c) })
}

// settle records what the unfinished attempts have left in the tree, and starts nothing.
func (a *assignment) settle(ctx context.Context) (*loop.Result, error) {
	project := a.local.project(a.Project)
	result, err := project.Inspect(a.id)
	// The children of a killed worker hold the run until their supervisor has ended them.
	for deadline := time.Now().Add(lastSaveTimeout); err == nil && result.Status == journal.Running; {
		if _, held := journal.Holder(a.local.folder().Path()); !held || time.Now().After(deadline) {
			break
		}
		sleep(ctx, 100*time.Millisecond)
	}
	if err != nil || result.Status.Finished() {
		return result, err
	}
	run, err := project.TakeOver(a.id, loop.Resume{}, false)
	if err != nil {
		return nil, err
	}
	if err := a.filterConversations(); err != nil {
		return nil, errors.Join(err, run.Close())
	}
	interrupted, interrupt := context.WithCancelCause(ctx)
	interrupt(errors.New("its worker gave it up"))
	// With a Relay, the changes can be read where the repository is not.
	return run.Drive(interrupted, a.meter(loop.Drive{HandOn: true, Relay: func(loop.Leg) error { return nil }}))
}

// storeLeftCopies stores the work in the copies that an earlier process has left, and deletes them all.
func (w *worker) storeLeftCopies(ctx context.Context) error {
	entries, err := os.ReadDir(w.copyDir(""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		id := entry.Name()
		if !isAhead(w.copyDir(id)) {
			continue
		}
		if err := w.storeLeftCopy(ctx, id); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err == nil {
			w.Logf("%s: stored the work that an earlier worker left here", id)
		} else if err := w.keepCopy(id, err); err != nil {
			return err
		}
	}
	return disk.RemoveAll(w.copyDir(""))
}

func (w *worker) storeLeftCopy(ctx context.Context, id string) error {
	c := &runCopy{store: w.store, dir: w.copyDir(id)}
	var from []string
	raw, err := os.ReadFile(c.path(aheadFile))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(raw, &from); err != nil || len(from) == 0 {
		return fmt.Errorf("%s is damaged", c.path(aheadFile))
	}
	// Nothing is unpacked. Each file that the layers name is stored again, or else recorded as removed.
	c.files = map[string]storedFile{}
	err = c.load(ctx, from[len(from)-1], func(name string) bool {
		if !within(name, partPlan) {
			c.files[name] = storedFile{}
		}
		return false
	})
	if err != nil {
		return err
	}
	a := &assignment{worker: w, id: id, ctx: ctx, local: c, claimID: rand.Text()}
	if err := journal.Scan(c.folder().Journal(), func(r *journal.Record) { a.note(*r) }); err != nil {
		return err
	}
	return a.leave(from, nil)
}

// keepCopy moves a copy whose work cannot be stored to where nothing deletes it.
func (w *worker) keepCopy(id string, why error) error {
	kept := filepath.Join(w.Dir, "kept", fmt.Sprintf("%s-%.6s", id, rand.Text()))
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	w.Logf("%s: its last work cannot be stored, and is kept in %s: %v", id, kept, why)
	return os.Rename(w.copyDir(id), kept)
}

// removeCopies deletes those that hold nothing but what the store has.
func (w *worker) removeCopies() error {
	entries, _ := os.ReadDir(w.copyDir("")) // There is none before the first run.
	var errs []error
	for _, entry := range entries {
		if dir := w.copyDir(entry.Name()); !isAhead(dir) {
			errs = append(errs, disk.RemoveAll(dir))
		}
	}
	return errors.Join(errs...)
}
