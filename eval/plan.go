package eval

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// The limits of one eval.
const (
	defaultTrials  = 10
	maxTrials      = 100_000
	maxCells       = 5_000
	maxConcurrency = 1_000
)

// Plan is an eval that has been checked, and of which nothing is written yet.
type Plan struct {
	// Subject says what is measured, for people.
	Subject  string
	Warnings []string

	design  design
	project *loop.Project
	// loops has the plan of each cell.
	loops []*loop.Plan
	// origins has a function for each starting point, which stores it in a folder.
	origins []func(dir string) error
	// suiteFile is the path of the file that gave the cases, if one did.
	suiteFile string
}

// PlanStep plans an eval of one step of a recorded run, which the step's own contract scores.
// With no variants, it compares no skills with the recorded ones.
func PlanStep(project *loop.Project, run, step string, o Options) (*Plan, error) {
	origin, err := project.OriginAt(run, step)
	if err != nil {
		return nil, err
	}
	// Faults wait for the variants' own plans, which may bind the step otherwise.
	own, err := project.PlanStep(origin, loop.Bindings{})
	if own == nil {
		return nil, err
	}
	tested := own.Steps[0]
	if len(o.Variants) == 0 {
		if err == nil && len(tested.Skills)+len(tested.Offered) == 0 {
			return nil, fmt.Errorf("step %q had no skills, so say what to compare, "+
				"as in --variant none= --variant new=house-style", tested.StepID)
		}
		o.Variants = []Variant{{Name: "none"}, {Name: recorded, Skills: []string{recorded}}}
	}
	subject := fmt.Sprintf("%s of run %s", origin.Address(), origin.RunID())
	p := newPlan(project, kindStep, own.Loop.ID+"-"+tested.StepID, subject, o)
	p.design.Cases = []evalCase{{Setup: o.Setup, Tested: []string{tested.StepID}, Calls: Calls{Once: 1, Most: 1}}}
	p.origins = append(p.origins, origin.Save)
	p.warn(origin.Warnings...)
	if len(tested.Spec.Contract) == 0 {
		const warning = "step %q has no contract, so any well-formed answer within its `writes` passes"
		p.warn(fmt.Sprintf(warning, tested.StepID))
	}
	err = p.planCells(o, func(_ evalCase, b loop.Bindings) (*loop.Plan, error) { return project.PlanStep(origin, b) })
	if err != nil {
		return nil, err
	}
	if err := p.markRecorded(origin, tested, o.Variants); err != nil {
		return nil, err
	}
	if err := p.warnOfHistory(origin.Source, allRefs); err != nil {
		return nil, err
	}
	return p, nil
}

// Trials lists the trials in the order in which they will start.
func (p *Plan) Trials() []Trial { return p.design.trials() }

// Calls counts the agent calls that the trials will make.
func (p *Plan) Calls() Calls { return p.design.calls(p.Trials()) }

func newPlan(project *loop.Project, kind, name, subject string, o Options) *Plan {
	now := time.Now().UTC()
	d := design{
		Format:    designFormat,
		EvalID:    newEvalID(name, now),
		Kind:      kind,
		Subject:   subject,
		StartedAt: now.Truncate(time.Millisecond),
		Seed:      o.Seed,
		Rounds:    cmp.Or(o.Trials, defaultTrials),
		StopEarly: o.StopEarly,
	}
	d.limit(o.Limits)
	return &Plan{Subject: subject, design: d, project: project}
}

func newEvalID(name string, now time.Time) string {
	name = strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '_' {
			return c
		}
		return '-'
	}, strings.ToLower(name))
	name = strings.Trim(name[:min(len(name), 60)], "-")
	var suffix [3]byte
	_, _ = rand.Read(suffix[:]) // It never fails.
	return fmt.Sprintf("%s-%s-%x", cmp.Or(name, "eval"), now.Format("20060102150405"), suffix)
}

// planCells plans every case with every variant on every executor. It reports each fault once.
func (p *Plan) planCells(o Options, plan func(evalCase, loop.Bindings) (*loop.Plan, error)) error {
	executors := o.Executors
	if len(executors) == 0 {
		executors = []string{""}
	}
	if err := p.checkOptions(o.Variants, executors); err != nil {
		return err
	}
	o.Dir = cmp.Or(o.Dir, p.project.Dir)
	var faults []error
	reported := map[string]bool{}
	for _, executorID := range executors {
		for _, v := range o.Variants {
			for _, c := range p.design.Cases {
				planned, err := plan(c, o.bindings(c.Tested, v, executorID))
				if err == nil {
					p.warn(planned.Warnings...)
					err = p.checkBudget(planned)
				}
				next := cell{Case: c.Name, Variant: v.Name, Executor: executorID}
				if err != nil && !reported[err.Error()] {
					reported[err.Error()] = true
					faults = append(faults, fmt.Errorf("%s: %w", next, err))
				}
				p.design.Cells = append(p.design.Cells, next)
				p.loops = append(p.loops, planned)
			}
		}
	}
	return errors.Join(faults...)
}

func (p *Plan) checkOptions(variants []Variant, executors []string) error {
	for i, v := range variants {
		switch {
		case v.Name == "":
			return errors.New("each variant needs a name")
		case slices.ContainsFunc(variants[:i], func(other Variant) bool { return other.Name == v.Name }):
			return fmt.Errorf("two variants are named %q; give one several skills as %s=a,b", v.Name, v.Name)
		case v.isRecorded() && len(v.Skills) > 1:
			return fmt.Errorf("variant %q: `recorded` stands for all of a step's skills, "+
				"so it takes no others beside it; name each skill", v.Name)
		}
	}
	for i, id := range executors {
		if slices.Contains(executors[:i], id) {
			return fmt.Errorf("executor %q is named twice", id)
		}
	}
	cells, rounds := len(variants)*len(executors)*len(p.design.Cases), p.design.Rounds
	switch {
	case rounds < 1:
		return errors.New("the number of trials must be at least 1")
	case p.design.StopEarly && len(variants) < 2:
		return errors.New("--stop-early ends at a verdict, and one variant gets none; add a second")
	case cells > maxCells:
		return fmt.Errorf("cases, variants and executors make %d combinations, over the limit of %d", cells, maxCells)
	case rounds > maxTrials/cells:
		return fmt.Errorf("%d trials for each of %d combinations are over the limit of %d in one eval",
			rounds, cells, maxTrials)
	}
	return nil
}

// bindings gives the tested steps a variant's skills and, unless executorID is empty, that executor.
func (o Options) bindings(tested []string, v Variant, executorID string) loop.Bindings {
	b := loop.Bindings{Executors: map[string]string{}, Skills: map[string][]string{}, Offer: map[string][]string{}}
	maps.Copy(b.Executors, o.Bindings)
	for _, stepID := range tested {
		if executorID != "" {
			b.Executors[stepID] = executorID
		}
		if !v.isRecorded() {
			b.Skills[stepID], b.Offer[stepID] = v.bindings(o.Dir)
		}
	}
	return b
}

// checkBudget refuses a budget in a unit that one of a loop's executors does not report.
func (p *Plan) checkBudget(planned *loop.Plan) error {
	for _, s := range planned.Steps {
		if ex := p.project.Executor(s.Resolved); ex != nil {
			if err := checkReports(p.design.Budget, s.Resolved, ex.Capabilities()); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkReports(b journal.Budget, executorID string, can executor.Capabilities) error {
	lacksCost := b.USD > 0 && !can.Cost
	switch {
	case !can.Tokens && (b.Tokens > 0 || lacksCost):
		return fmt.Errorf("the budget cannot be held: executor %q reports neither tokens nor cost, "+
			"so budget time", executorID)
	case lacksCost:
		return fmt.Errorf("the budget in usd cannot be held: executor %q reports no cost; "+
			"give it `prices` in vernier.config.json, or budget tokens", executorID)
	}
	return nil
}

func (p *Plan) warn(warnings ...string) {
	for _, w := range warnings {
		p.Warnings = appendNew(p.Warnings, w)
	}
}

// Start pins every tree, loop and skill in the eval's folder. It runs no trial.
// The caller closes the eval. If Start fails, it leaves nothing behind.
func (p *Plan) Start() (*Eval, error) { return p.startIn(folder(p.project, p.design.EvalID)) }

// makeFolder makes a new folder under the project's root.
func makeFolder(project *loop.Project, dir string) error {
	if err := project.MakeRoot(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	// Unlike MkdirAll, Mkdir fails for a plan that has been started before, whose folder must stay.
	return os.Mkdir(dir, 0o700)
}

func (p *Plan) startIn(dir string) (*Eval, error) {
	e := &Eval{design: p.design, dir: dir, project: p.project}
	if err := makeFolder(p.project, dir); err != nil {
		return nil, fmt.Errorf("cannot make the eval's folder: %w", err)
	}
	if err := p.pin(e); err != nil {
		return nil, errors.Join(err, e.Close(), os.RemoveAll(e.dir))
	}
	return e, nil
}

func (p *Plan) pin(e *Eval) (err error) {
	if e.lock, err = journal.Acquire(e.dir); err != nil {
		return err
	}
	if err := os.Mkdir(e.registerDir(), 0o700); err != nil {
		return err
	}
	e.design.Warnings = p.Warnings
	things := p.toWithhold()
	for i, store := range p.origins {
		if err := store(e.originDir(i)); err != nil {
			return err
		}
		if err := withhold(e.originDir(i), things); err != nil {
			return err
		}
	}
	for i, planned := range p.loops {
		p.withoutAnswers(planned)
		bound, err := planned.Pin(e.cellDir(i))
		if err != nil {
			return err
		}
		c := &e.design.Cells[i]
		c.Skills = []Skill{}
		for _, stepID := range e.design.caseOf(Trial{Case: c.Case}).Tested {
			for _, pin := range bound[stepID].Skills {
				c.Skills = appendNew(c.Skills, Skill{Name: pin.Name, Digest: pin.Digest})
			}
			for _, pin := range bound[stepID].Offered {
				c.Skills = appendNew(c.Skills, Skill{Name: pin.Name, Digest: pin.Digest, Offered: true})
			}
		}
	}
	if err := e.saveDesign(); err != nil {
		return err
	}
	return e.saveReport(e.Report())
}

// appendNew adds an item to a list that lacks it.
func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
