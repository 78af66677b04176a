package eval

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vernier-loops/vernier/eval/internal/search"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/hidden"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/skills"
)

// runStage does a task as an eval of its own, which so has an eval's budget, pool and resume.
// It returns the outcomes, or says why it stopped.
func (m *Improvement) runStage(
	ctx context.Context, task search.Task, w ImprovementWatch,
) (outcomes []Outcome, stopped string, err error) {
	e, err := m.openStage(ctx, task)
	if err != nil {
		return nil, "", err
	}
	defer e.Close()
	n := m.state.Stages
	e.design.Budget, e.design.Concurrency = m.state.Suite.Budget, m.state.Suite.Concurrency
	e.spentBefore = slices.Concat(m.stages[:n]...)
	m.stages = append(m.stages[:n], slices.Clone(e.outcomes))

	var watch Watch
	if w.OnStage != nil {
		watch = w.OnStage(e.Report(), m.Report())
	}
	if w.OnStageEnd != nil {
		defer w.OnStageEnd()
	}
	onEnd := watch.withDefaults().OnEnd
	watch.OnEnd = func(o Outcome) {
		onEnd(o)
		if o.RunID != "" {
			m.stages[n] = append(m.stages[n], o)
			// This report is only for other readers. The stage's own fails next, if the disk is at fault.
			_ = writeJSON(filepath.Join(m.dir, reportFile), m.Report())
		}
	}
	run := func() (*Report, error) {
		e.design.timeBefore = m.state.time()
		began := time.Now()
		defer func() { m.state.TimeMs += time.Since(began).Milliseconds() }()
		return e.Run(ctx, watch)
	}
	r, err := run()
	if err == nil && r.Status == journal.Done && len(e.Pending()) > 0 {
		// The search will not come back to these trials, so those that got no score have one more run now.
		r, err = run()
	}
	if r.Status != journal.Done {
		stopped = r.Subject + ": " + r.Summary
		if len(e.Pending()) < giveUpAfter {
			stopped += lastUnscored(r.Trials)
		}
	}
	return r.Trials, stopped, err
}

// lastUnscored ends a sentence with the cause of the last trial that a fault kept from being scored, if one was.
func lastUnscored(outcomes []Outcome) string {
	for _, o := range slices.Backward(outcomes) {
		if o.Result == Broken || o.Result == Outage {
			return fmt.Sprintf("; %s: %s", o.Label(), o.Why)
		}
	}
	return ""
}

// openStage resumes the eval of the task that is due, or makes it.
func (m *Improvement) openStage(ctx context.Context, task search.Task) (*Eval, error) {
	dir := m.stageDir(m.state.Stages)
	// The report is the last file of a new eval, and comes before its first trial.
	if _, err := os.Stat(filepath.Join(dir, reportFile)); err == nil {
		return resumeIn(ctx, m.project, dir)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := disk.RemoveAll(dir); err != nil {
		return nil, err
	}
	p := &Plan{design: m.state.Suite, project: m.project}
	p.design.Cases, p.design.Cells, p.design.Warnings = nil, nil, nil
	p.design.Seed += uint64(m.state.Stages)
	plan := m.planTrials
	if task.Kind == search.Write {
		plan = m.planAuthor
	}
	if err := plan(p, task); err != nil {
		return nil, err
	}
	return p.startIn(dir)
}

// planTrials gives a stage the pinned loops of its cases, each with each version of the skill.
func (m *Improvement) planTrials(p *Plan, task search.Task) error {
	suite, d := m.suite(), &p.design
	d.Rounds = task.Part.Rounds
	d.Subject = fmt.Sprintf("%s of %s", task.Kind, search.Name(task.Versions[len(task.Versions)-1]))
	var err error
	if d.Origins, err = filepath.Rel(m.stageDir(m.state.Stages), suite.originsDir()); err != nil {
		return err
	}
	for _, name := range task.Part.Cases {
		d.Cases = append(d.Cases, suite.design.caseOf(Trial{Case: name}))
	}
	for _, version := range task.Versions {
		skill, err := skills.Load(m.versionDir(version))
		if err != nil {
			return err
		}
		for _, c := range d.Cases {
			i := slices.IndexFunc(suite.design.Cases, func(other evalCase) bool { return other.Name == c.Name })
			planned, err := hidden.Project(m.project).PlanPinned(suite.cellDir(i), loop.Options{})
			if err != nil {
				return fmt.Errorf("case %q: %w", c.Name, err)
			}
			bindVersion(planned, c.Tested, skill, false)
			d.Cells = append(d.Cells, cell{Case: c.Name, Variant: search.Name(version)})
			p.loops = append(p.loops, planned)
		}
	}
	return nil
}
