package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/evalpool"
	"github.com/vernier-loops/vernier/internal/hidden"
	"github.com/vernier-loops/vernier/loop"
)

// originFolder, in the part plan of a trial, holds its starting point.
const originFolder = "origin"

// Trials is an evalpool.Pool. It hands each trial to the pool, and pulls its run into the project.
type Trials struct {
	Pool      *Pool
	Project   *loop.Project
	Heartbeat time.Duration
	// Outage gets the error with which an outage begins. The trials outlast it.
	Outage func(error)

	cells map[evalpool.Cell]storedCell
}

// A storedCell is what the trials of one pinned plan share.
type storedCell struct {
	loopID string
	// plan and history are the digests of layers.
	plan, history string
}

// Store implements evalpool.Pool.
func (t *Trials) Store(ctx context.Context, scratch string, cells []evalpool.Cell) (err error) {
	t.cells = map[evalpool.Cell]storedCell{}
	origins := map[string]storedCell{}
	for _, cell := range cells {
		origin, stored := origins[cell.OriginDir]
		if !stored {
			if origin, err = t.storeOrigin(ctx, cell, scratch); err != nil {
				return err
			}
			origins[cell.OriginDir] = origin
		}
		if t.cells[cell], err = t.storePlan(ctx, cell.PlanDir, origin); err != nil {
			return err
		}
	}
	return nil
}

// storeOrigin stores a starting point, as the first layer of a plan, and its git history.
func (t *Trials) storeOrigin(ctx context.Context, cell evalpool.Cell, scratch string) (c storedCell, err error) {
	origin, err := loop.OpenOrigin(cell.OriginDir)
	if err != nil {
		return c, err
	}
	if c.history, err = t.Pool.store.putHistory(ctx, origin, cell.OwnHistory, scratch); err != nil {
		return c, err
	}
	dir, err := os.MkdirTemp(scratch, "origin-")
	if err != nil {
		return c, err
	}
	defer disk.RemoveAll(dir) //nolint:errcheck // It is a copy, in a folder that goes later.
	if err := origin.SaveForPool(dir); err != nil {
		return c, err
	}
	c.plan, err = t.Pool.store.putFolder(ctx, "", partPlan+"/"+originFolder, dir)
	return c, err
}

// storePlan stores a pinned plan as the layer after its starting point.
func (t *Trials) storePlan(ctx context.Context, dir string, origin storedCell) (storedCell, error) {
	plan, err := hidden.Project(t.Project).PlanPinned(dir, loop.Options{})
	if err != nil {
		return storedCell{}, err
	}
	if recalls(plan) {
		if err := pinMemory(t.Project, dir); err != nil {
			return storedCell{}, err
		}
	}
	digest, err := t.Pool.store.putFolder(ctx, origin.plan, partPlan, dir)
	return storedCell{loopID: plan.Loop.ID, plan: digest, history: origin.history}, err
}

// Try implements evalpool.Pool.
func (t *Trials) Try(ctx context.Context, trial evalpool.Trial) (runID string, err error) {
	r, err := t.findEarlier(ctx, trial.Earlier)
	if r == nil && err == nil {
		r, err = t.submit(ctx, trial)
	}
	if err != nil {
		return "", err
	}
	show := func(r *Run) { trial.Status(r.Brief()) }
	show(r)
	settled := func(r *Run) bool { return r.EndedOrParked() || r.LacksWorker() }
	err = t.Pool.Wait(ctx, []*Run{r}, settled, Watch{Changed: show, Outage: t.Outage})
	if parked(r.Status) || r.LacksWorker() {
		err = errors.Join(err, fmt.Errorf("the pool cannot run it: %s", r.Problem))
	}
	if !r.Status.Finished() {
		// Nobody would collect it, and it costs money. A resume pulls what there is of it.
		return "", errors.Join(err, t.Pool.Cancel(context.WithoutCancel(ctx), r))
	}
	if !r.Begun() {
		return "", fmt.Errorf("run %s was cancelled before it began", r.RunID)
	}
	origin, err := loop.OpenOrigin(trial.OriginDir)
	if err != nil {
		return "", err
	}
	if _, err := t.Pool.pull(context.WithoutCancel(ctx), r, t.Project, "", origin); err != nil {
		return "", err
	}
	return r.RunID, nil
}

// findEarlier returns a run that an earlier process left on the pool and that may have cost something, or nil.
func (t *Trials) findEarlier(ctx context.Context, ids []string) (*Run, error) {
	for _, id := range ids {
		r, err := t.Pool.describe(ctx, id)
		switch {
		case errors.Is(err, errUnknown):
		case err != nil:
			return nil, err
		case parked(r.Status) || r.state.Cancel && !r.state.Begun:
		case r.Begun() || !r.Status.Finished():
			return r, nil
		}
	}
	return nil, nil
}

func (t *Trials) submit(ctx context.Context, trial evalpool.Trial) (*Run, error) {
	c := t.cells[trial.Cell]
	id := loop.NewRunID(c.loopID)
	request := &runRequest{RunID: id, Trial: trial.Mark, History: c.history, Setup: trial.Setup}
	digest, err := t.Pool.store.putLayer(ctx, layer{Parent: c.plan, Request: request})
	if err != nil {
		return nil, err
	}
	if err := trial.Register(id); err != nil {
		return nil, err
	}
	return t.Pool.start(ctx, id, workflowState{report: report{Digest: digest}, Loop: c.loopID, Heartbeat: t.Heartbeat})
}
