package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/eval/internal/suite"
	"github.com/vernier-loops/vernier/internal/hidden"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// PlanSuite plans an eval of a suite's file, or of a skill's own evals.
// For those, ref is the skill's name, its folder or its evals/evals.json.
func PlanSuite(project *loop.Project, ref string, o Options) (*Plan, error) {
	o.Dir = cmp.Or(o.Dir, project.Dir)
	if o.LoadLoop == nil {
		o.LoadLoop = spec.Load
	}
	path, err := findSuite(project, ref, o.Dir)
	if err != nil {
		return nil, err
	}
	file := suite.Source{Path: path, Name: source.Show(project.Dir, o.Dir, path)}
	file.Text, err = source.Read(path, suite.MaxFile)
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, fmt.Errorf("%s has no evals of its own: %s does not exist", ref, file.Name)
	case err != nil:
		return nil, err
	case filepath.Base(path) == "evals.json":
		return planSkillEvals(project, file, o)
	case o.Shell:
		return nil, errors.New("--shell is for a skill's evals.json; in a suite, each loop says what its steps may do")
	}
	return planSuiteFile(project, file, o)
}

// findSuite returns the path of the file that ref stands for. A skill's may not exist.
func findSuite(project *loop.Project, ref, dir string) (string, error) {
	path := ref
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, ref)
	}
	if info, err := os.Stat(path); err != nil {
		skill, err := project.Library().Find(ref)
		if err != nil {
			return "", fmt.Errorf("%q is no suite file and no skill; "+
				"to measure a step of a run, name both, as in `vernier eval last implement`", ref)
		}
		path = skill.Dir
	} else if !info.IsDir() {
		return path, nil
	}
	if filepath.Base(path) != "evals" {
		path = filepath.Join(path, "evals")
	}
	return filepath.Join(path, "evals.json"), nil
}

// task is the loop of a case, and its input.
type task struct {
	loop  *spec.Loop
	input json.RawMessage
	// checked is the loop with the steps of the case's check, if it has one.
	checked *spec.Loop
	// builtIn says that the loop is vernier's own, of which the user has no file.
	builtIn bool
}

// planTasks plans the cells of cases that each run a whole loop. tasks has those by the case's name.
func (p *Plan) planTasks(o Options, tasks map[string]task) error {
	return p.planCells(o, func(c evalCase, b loop.Bindings) (*loop.Plan, error) {
		t := tasks[c.Name]
		if p.design.Kind == kindSkill && c.Judge == "" {
			// Code checks all of this case, though the judge may grade others.
			delete(b.Executors, "judge")
			delete(b.Executors, suite.JudgeStep)
		}
		options := loop.Options{Input: t.input, Bindings: b}
		// The loop as it was written comes first, as its faults point into the user's file.
		planned, err := p.project.Plan(t.loop, options)
		if t.builtIn {
			dropPositionsIn(t.loop.Steps[0].Pos.File, err)
		}
		if err != nil || t.checked == nil {
			return planned, err
		}
		return hidden.Project(p.project).Plan(t.checked, options)
	})
}

// dropPositionsIn takes the position off each of a plan's faults that points into a file.
func dropPositionsIn(file string, err error) {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		for _, err := range joined.Unwrap() {
			dropPositionsIn(file, err)
		}
	} else if fault, ok := errors.AsType[*source.Fault](err); ok && fault.File == file {
		fault.Pos = source.Pos{}
	}
}

func planSuiteFile(project *loop.Project, file suite.Source, o Options) (*Plan, error) {
	s, err := suite.Parse(file.Name, file.Text)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(file.Path)
	if len(o.Variants) == 0 {
		o.Dir = dir
		for _, v := range s.Variants {
			o.Variants = append(o.Variants, Variant(v))
		}
	}
	if len(o.Variants) == 0 {
		return nil, fmt.Errorf("%s has no `variants`; add them, or pass --variant none= --variant new=house-style",
			file.Name)
	}
	if len(o.Executors) == 0 {
		o.Executors = s.Executors
	}
	o.Trials = cmp.Or(o.Trials, s.Trials)
	name, _, _ := strings.Cut(filepath.Base(file.Path), ".")
	p := newPlan(project, kindSuite, name, "suite "+file.Name, o)
	p.suiteFile = file.Path
	tasks, starts, err := p.addCases(s.Cases, dir, o)
	if err != nil {
		return nil, err
	}
	if err := p.planTasks(o, tasks); err != nil {
		return nil, err
	}
	if err := errors.Join(p.checkExpectedSkills(s.Cases), p.warnOfHistories(starts)); err != nil {
		return nil, err
	}
	return p, nil
}

// addCases adds the cases of a suite whose file is in dir, and returns their tasks and what they start from.
func (p *Plan) addCases(cases []suite.Case, dir string, o Options) (map[string]task, []suite.Start, error) {
	var faults []error
	var starts []suite.Start
	tasks, loops := map[string]task{}, map[string]*spec.Loop{}
	for _, c := range cases {
		l, tried := loops[c.Loop]
		if !tried {
			var err error
			if l, err = loopOf(c, dir, o); err != nil {
				l = nil
				faults = append(faults, c.Pos.Faultf("the loop of case %q cannot be loaded", c.ID).Hintf("%v", err))
			}
			loops[c.Loop] = l
		}
		if l == nil {
			continue
		}
		start, startErr := c.Start(dir, p.project.Dir)
		if !slices.ContainsFunc(starts, start.Same) {
			starts = append(starts, start)
			p.origins = append(p.origins, func(into string) error { return start.Store(p.project, into) })
		}
		t := task{loop: l, input: c.Input, builtIn: c.Loop == ""}
		var checkErr error
		if strings.TrimSpace(c.Check) != "" {
			t.checked, checkErr = c.WithCheck(l)
		} else if c.Loop == "" && c.Skill == "" && !c.Control {
			p.warn(fmt.Sprintf("case %q has no `loop` and no `check`, so any answer passes", c.ID))
		}
		if start.HiddenIsPast {
			p.warn(fmt.Sprintf("the git history of case %q holds its hidden files; "+
				"give it a `commit` from before %.12s", c.ID, start.Hidden.Commit))
		}
		tested, redone, stepErr := c.TestedSteps(p.project.Examine(l, loop.Options{NoSkills: true}))
		faults = append(faults, startErr, checkErr, stepErr)
		tasks[c.ID] = t
		p.design.Cases = append(p.design.Cases, evalCase{
			Name:       c.ID,
			Origin:     slices.IndexFunc(starts, start.Same),
			Setup:      cmp.Or(o.Setup, c.Setup),
			Skill:      c.Skill,
			Control:    c.Control,
			Tested:     tested,
			Redone:     redone,
			Calls:      callsOf(slices.Concat(l.Steps, l.Finally)),
			OwnHistory: start.Commit != "",
			Checked:    t.checked != nil,
		})
	}
	return tasks, starts, errors.Join(faults...)
}

func loopOf(c suite.Case, dir string, o Options) (*spec.Loop, error) {
	if c.Loop == "" {
		return suite.TaskLoop(dir)
	}
	return o.LoadLoop(c.LoopRef(dir))
}

// warnOfHistories looks once at each repository that a suite's cases start from.
func (p *Plan) warnOfHistories(starts []suite.Start) (err error) {
	revisions := map[string][]string{}
	for _, s := range starts {
		switch {
		case s.Commit != "":
			revisions[s.Folder] = append(revisions[s.Folder], s.Commit)
		case !s.Alone:
			revisions[s.Folder] = append(revisions[s.Folder], allRefs...)
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(revisions)) {
		err = errors.Join(err, p.warnOfHistory(folder, revisions[folder]))
	}
	return err
}

// checkExpectedSkills refuses a case whose `skill` does not exist, and warns of one that no variant has.
func (p *Plan) checkExpectedSkills(cases []suite.Case) error {
	var given []string
	for _, planned := range p.loops {
		for _, s := range planned.Steps {
			for _, skill := range slices.Concat(s.Skills, s.Offered) {
				given = appendNew(given, skill.Name)
			}
		}
	}
	var faults []error
	known := p.project.Library().Names()
	for _, c := range cases {
		switch {
		case c.Skill == "" || slices.Contains(given, c.Skill):
		case slices.Contains(known, c.Skill):
			p.warn(fmt.Sprintf("case %q expects skill %q, which no variant has", c.ID, c.Skill))
		default:
			fault := c.Pos.Faultf("case %q expects skill %q, which was not found", c.ID, c.Skill)
			faults = append(faults, fault.Hintf("%s", suggest.DidYouMean(c.Skill, slices.Concat(given, known))))
		}
	}
	return errors.Join(faults...)
}

// planSkillEvals plans a skill's own evals. With no variants, it compares no skill with that one.
func planSkillEvals(project *loop.Project, file suite.Source, o Options) (*Plan, error) {
	dir := filepath.Dir(filepath.Dir(file.Path))
	evals, warnings, err := suite.ParseSkillEvals(file, dir)
	if err != nil {
		return nil, err
	}
	skill, err := project.Library().Find(dir)
	if err != nil {
		return nil, fmt.Errorf("%s must lie in the evals folder of a skill: %w", file.Name, err)
	}
	o.Variants = slices.Clone(o.Variants)
	if len(o.Variants) == 0 {
		o.Variants = []Variant{{Name: "none"}, {Name: skill.Name, Skills: []string{recorded}}}
	}
	// Here `recorded` stands for the skill itself.
	for i, v := range o.Variants {
		if slices.Equal(v.Skills, []string{recorded}) {
			o.Variants[i].Skills = []string{dir}
		}
	}
	p := newPlan(project, kindSkill, skill.Name, "the evals of skill "+skill.Name, o)
	p.warn(warnings...)
	var faults []error
	tasks := map[string]task{}
	for i, e := range evals {
		name := e.ID
		l, input, err := e.Loop(dir, skill.Name, o.Shell)
		tasks[name] = task{loop: l, input: input, builtIn: true}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s, eval %s: %w", file.Name, name, err))
			continue
		}
		p.design.Cases = append(p.design.Cases, evalCase{
			Name:   name,
			Origin: i,
			Setup:  o.Setup,
			Skill:  skill.Name,
			Tested: []string{suite.TaskStep},
			Calls:  callsOf(l.Steps),
		})
		if e.Judged() {
			p.design.Cases[len(p.design.Cases)-1].Judge = suite.JudgeStep
		}
		p.origins = append(p.origins, func(into string) error { return e.StoreTree(project, dir, into) })
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	if err := p.planTasks(o, tasks); err != nil {
		return nil, err
	}
	return p, nil
}
