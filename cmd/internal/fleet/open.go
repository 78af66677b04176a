package fleet

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/vernier-loops/vernier/cmd/internal/app"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/unfit"
	"github.com/vernier-loops/vernier/loop"
)

// open takes hold of the run as of the task's digest, with its tree.
func (a *assignment) open(t task) (*loop.Run, error) {
	var resume loop.Resume
	if t.Answer != nil {
		resume = t.Answer.Resume
	}
	a.local = a.takeCachedCopy(a.id)
	if a.local != nil && a.local.digest == t.Digest {
		a.Logf("%s: going on", a.id)
		resume.Workdir = ""
		return a.local.project(a.Project).TakeOver(a.id, resume, t.Cancel)
	}
	if err := a.download(t.Digest); err != nil {
		return nil, err
	}
	c := a.local
	project := c.project(a.Project)
	if !c.begun() {
		// A worker that cannot take the run need not fetch its repository.
		options := loop.Options{Input: c.request.Input, Bindings: resume.Bindings, Trial: c.request.Trial}
		if plan, err := project.PlanPinned(c.path(partPlan), options); plan != nil && err != nil {
			return nil, unfit.Mark(err)
		}
	}
	clone, err := a.clone()
	if err != nil {
		return nil, err
	}
	if err := c.loadMemory(project); err != nil {
		return nil, err
	}
	var run *loop.Run
	switch {
	case c.begun():
		a.Logf("%s: taking over", a.id)
		// A trial that was cut short cannot be scored, so nothing more is spent on it.
		if c.request.Trial != nil && !c.last.Result.Paused {
			t.Cancel = true
		}
		run, err = a.takeOver(project, clone, resume, t.Cancel)
	case c.request.Trial != nil:
		a.Logf("%s: starting", a.id)
		return a.beginTrial(project, clone)
	default:
		a.Logf("%s: starting", a.id)
		run, err = a.begin(project, clone, resume.Bindings)
	}
	if err != nil {
		return nil, err
	}
	if c.begun() && c.last.Result.Status.Finished() {
		return run, nil
	}
	err = run.SetUp(a.ctx, c.request.Setup, c.begun())
	switch {
	case err == nil:
	case t.Cancel:
		// A run must be able to stop, even where its tree cannot be set up.
	case resume.Answer != nil || resume.Rollback:
		// The answer must be recorded, and a rollback may repair the setup. So the run goes on, but starts no attempt.
		a.setupFailed = true
		a.pauseRun()
	default:
		return nil, errors.Join(err, run.Close())
	}
	return run, nil
}

// download makes a new local copy of the run as of a digest.
func (a *assignment) download(digest string) error {
	c := &runCopy{store: a.store, dir: a.copyDir(a.id)}
	a.local = c
	// Anything that is here is out of date, or has been stored under a claim.
	if err := disk.RemoveAll(c.dir); err != nil {
		return err
	}
	if err := c.load(a.ctx, digest, everything); err != nil {
		return err
	}
	if c.request.RunID != a.id {
		return fmt.Errorf("%s is of run %s", digest, c.request.RunID)
	}
	return nil
}

// clone returns the clone that has the run's commits.
func (a *assignment) clone() (string, error) {
	request := a.local.request
	if request.Trial != nil {
		return a.history(a.ctx, request.History)
	}
	return a.clones.withCommit(a.ctx, request.Repository, a.local.dir)
}

func (a *assignment) begin(project *loop.Project, clone string, bindings loop.Bindings) (*loop.Run, error) {
	c, request := a.local, a.local.request
	if err := checkOut(a.ctx, clone, c.tree(), request.Repository); err != nil {
		return nil, err
	}
	options := loop.Options{Input: request.Input, Workdir: c.tree(), NoPark: request.NoPark, Setup: request.Setup}
	options.Bindings = bindings
	plan, err := project.PlanPinned(c.path(partPlan), options)
	if err != nil {
		return nil, err
	}
	plan.Assign(request.RunID, request.Repository)
	return app.Start(a.ctx, plan)
}

func (a *assignment) beginTrial(project *loop.Project, clone string) (*loop.Run, error) {
	c, request := a.local, a.local.request
	plan, err := project.PlanPinned(c.path(partPlan), loop.Options{NoPark: true, Trial: request.Trial})
	if err != nil {
		return nil, err
	}
	origin, err := loop.OpenOrigin(c.path(partPlan, originFolder))
	if err != nil {
		return nil, err
	}
	origin.Source = clone
	plan.Assign(request.RunID, nil)
	return plan.StartIn(a.ctx, &loop.Copy{Origin: origin, Dir: c.dir, Setup: request.Setup})
}

func (a *assignment) takeOver(project *loop.Project, clone string, resume loop.Resume, cancel bool) (*loop.Run, error) {
	c := a.local
	if err := project.Unpack(a.id, c.path(partPlan)); err != nil {
		return nil, err
	}
	workdir, err := project.CopyTree(a.id, clone, c.tree())
	if err != nil {
		return nil, err
	}
	resume.Workdir = workdir
	if err := c.restoreGit(a.ctx, clone); err != nil {
		return nil, err
	}
	if err := c.markStored(); err != nil {
		return nil, err
	}
	if err := c.repairGit(a.ctx, a.clones); err != nil {
		return nil, err
	}
	return project.TakeOver(a.id, resume, cancel)
}

// cacheCopy keeps the copy of a run that may come back to this worker, and drops the oldest such copy.
func (w *worker) cacheCopy(c *runCopy) {
	w.mu.Lock()
	w.cached = append(w.cached, c)
	if len(w.cached) <= 4*w.Concurrency {
		w.mu.Unlock()
		return
	}
	oldest := w.cached[0]
	w.cached = w.cached[1:]
	// It is renamed first, as its run may come back while it is being deleted.
	dropped := oldest.dir + ".dropped"
	_ = os.Rename(oldest.dir, dropped) // What is left is deleted when the worker next starts.
	w.mu.Unlock()
	_ = disk.RemoveAll(dropped)
}

// takeCachedCopy removes a run's copy from the cache and returns it, or returns nil.
func (w *worker) takeCachedCopy(runID string) *runCopy {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.cached, func(c *runCopy) bool { return c.request.RunID == runID })
	if i < 0 {
		return nil
	}
	c := w.cached[i]
	w.cached = slices.Delete(w.cached, i, i+1)
	return c
}
