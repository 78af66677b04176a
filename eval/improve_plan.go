package eval

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/eval/internal/author"
	"github.com/vernier-loops/vernier/eval/internal/edit"
	"github.com/vernier-loops/vernier/eval/internal/search"
	"github.com/vernier-loops/vernier/eval/internal/suite"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/skills"
)

// defaultCap is the most trials of a search, unless the user says.
const defaultCap = 400

// ImprovementPlan is a search for a better version of a skill that has been checked, and of which nothing is written.
type ImprovementPlan struct {
	// Unfinished is the id of an earlier search with the same skill, cases and options that has not ended, if any.
	Unfinished string

	state improvementState
	// suite has one cell for each case of the search, and skill is the one to improve.
	suite  *Plan
	skill  *skills.Skill
	author *loop.Plan
}

// PlanImprovement plans a search for a better version of a skill, given by name or path. The cases are those of
// a suite's file or, if that is "", the skill's own evals. The role `author` makes the edits.
// o.Trials caps the whole search, and o.Seed splits the cases. o may name no variants, and one executor.
func PlanImprovement(project *loop.Project, skill, suiteFile string, o Options) (*ImprovementPlan, error) {
	switch {
	case len(o.Variants) > 0 || o.StopEarly:
		return nil, errors.New("a search takes no variants, and does not stop early")
	case len(o.Executors) > 1:
		return nil, errors.New("a search improves a skill for one executor; name only one")
	case o.Trials > maxTrials:
		return nil, fmt.Errorf("%d trials are over the limit of %d", o.Trials, maxTrials)
	}
	o.Dir = cmp.Or(o.Dir, project.Dir)
	refs, _ := Variant{Skills: []string{skill}}.bindings(o.Dir)
	if len(refs) == 0 {
		return nil, fmt.Errorf("%s is no skill's name; the suite says whether a skill is offered", skill)
	}
	found, err := project.Library().Find(refs[0])
	if missing, ok := errors.AsType[*skills.NotFoundError](err); ok && missing.Hint == "" {
		missing.Hint = "`vernier skills` lists those that there are, and `vernier skills new` makes one"
	}
	if err != nil {
		return nil, err
	}
	p := &ImprovementPlan{skill: found}
	if err := errors.Join(p.planSuite(project, suiteFile, o), p.planAuthor(project, o)); err != nil {
		return nil, err
	}
	d := &p.suite.design
	split, err := search.NewPlan(d.searchCases(), cmp.Or(o.Trials, defaultCap), o.Seed)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Subject, err)
	}
	p.suite.keepCases(slices.Concat(split.Training.Cases, split.Validation.Cases, split.Test.Cases))
	d.EvalID = newEvalID("improve-"+found.Name, d.StartedAt)
	if err := p.suite.checkBudget(p.author); err != nil {
		return nil, fmt.Errorf("the author: %w", err)
	}
	p.state = improvementState{Format: searchFormat, Suite: *d, Skill: found.Name, Search: search.New(split)}
	if err := errors.Join(p.locateSkill(), p.identify()); err != nil {
		return nil, err
	}
	p.warnOfWeakCases()
	p.lookAtEarlierSearches()
	p.state.Suite.Warnings = p.suite.Warnings
	return p, nil
}

// planSuite plans each case once, with today's skill on its tested steps.
func (p *ImprovementPlan) planSuite(project *loop.Project, file string, o Options) (err error) {
	o.Trials, o.Variants = 1, []Variant{{Name: recorded, Skills: []string{recorded}}}
	o.Bindings = maps.Clone(o.Bindings)
	delete(o.Bindings, author.Role)
	var warnings []string
	if file == "" {
		file = filepath.Join(p.skill.Dir, evalsFolder, "evals.json")
		if _, err := os.Stat(file); err != nil {
			return fmt.Errorf("skill %q has no evals/evals.json; name a suite with --suite, "+
				"which `vernier cases` can make from your history", p.skill.Name)
		}
	} else if warnings, err = p.followSuiteFile(project, file, &o); err != nil {
		return err
	}
	if p.suite, err = PlanSuite(project, file, o); err != nil {
		return err
	}
	// The skill may be given to the steps only below.
	p.suite.Warnings = slices.DeleteFunc(p.suite.Warnings, func(warning string) bool {
		return strings.HasSuffix(warning, fmt.Sprintf("expects skill %q, which no variant has", p.skill.Name))
	})
	p.suite.warn(warnings...)
	d := &p.suite.design
	hasControls := slices.ContainsFunc(d.Cases, func(c evalCase) bool { return c.Control })
	offered := true
	for i, planned := range p.suite.loops {
		offered = bindVersion(planned, d.Cases[i].Tested, p.skill, hasControls) && offered
	}
	if offered && hasControls {
		d.Trigger = p.skill.Name
	}
	return nil
}

// followSuiteFile takes from a suite the first variant that has the skill, and the first executor.
func (p *ImprovementPlan) followSuiteFile(project *loop.Project, file string, o *Options) ([]string, error) {
	path, err := findSuite(project, file, o.Dir)
	if err != nil {
		return nil, fmt.Errorf("there is no suite %s", file)
	}
	if filepath.Base(path) == "evals.json" {
		return nil, nil
	}
	text, err := source.Read(path, suite.MaxFile)
	if err != nil {
		return nil, err
	}
	s, err := suite.Parse(source.Show(project.Dir, o.Dir, path), text)
	if err != nil {
		return nil, err
	}
	library := project.Library()
	isSkill := func(ref string) bool {
		// A variant's faults are reported if it is planned.
		matches, _ := library.Match(ref)
		return slices.ContainsFunc(matches, func(m *skills.Skill) bool { return m.Name == p.skill.Name })
	}
	for _, v := range s.Variants {
		refs, offered := Variant(v).bindings(filepath.Dir(path))
		if !slices.ContainsFunc(slices.Concat(refs, offered), isSkill) {
			continue
		}
		for _, ref := range offered {
			refs = append(refs, suite.OfferPrefix+ref)
		}
		o.Variants = []Variant{{Name: v.Name, Skills: refs}}
		break
	}
	if len(o.Executors) > 0 || len(s.Executors) < 2 {
		return nil, nil
	}
	o.Executors = s.Executors[:1]
	const warning = "of the suite's executors, the search uses only %q; --executor picks another"
	return []string{fmt.Sprintf(warning, s.Executors[0])}, nil
}

// bindVersion puts a version of a skill on a loop's tested steps, in place of the skill of that name. A step
// that has none gets it beside its own, offered or bound. It reports whether every such step is offered it.
func bindVersion(planned *loop.Plan, tested []string, skill *skills.Skill, offer bool) (offered bool) {
	offered = true
	given := loop.BoundSkill{Name: skill.Name, OK: true, Skill: skill}
	isSkill := func(b loop.BoundSkill) bool { return b.Name == skill.Name }
	for _, s := range planned.Steps {
		asBound, asOffered := slices.IndexFunc(s.Skills, isSkill), slices.IndexFunc(s.Offered, isSkill)
		switch {
		case !slices.Contains(tested, s.StepID):
		case asBound >= 0:
			s.Skills[asBound], offered = given, false
		case asOffered >= 0:
			s.Offered[asOffered] = given
		case offer:
			s.Offered, s.OfferedBy = append(s.Offered, given), stored.ByFlag
		default:
			s.Skills, s.BoundBy, offered = append(s.Skills, given), stored.ByFlag, false
		}
	}
	return offered
}

func (p *ImprovementPlan) planAuthor(project *loop.Project, o Options) error {
	l, err := author.Loop(project.Dir)
	if err != nil {
		return err
	}
	var options loop.Options
	if options.Input, err = author.Input(""); err != nil {
		return err
	}
	if id, ok := o.Bindings[author.Role]; ok {
		options.Bindings.Executors = map[string]string{author.Role: id}
	}
	p.author, err = project.Plan(l, options)
	if err != nil && p.author.Steps[0].Resolved == "" {
		// The plan's own fault would point into a loop file that the user does not have.
		return errors.New("the role `author` makes the edits, and is bound to no executor; " +
			`pass --executor author=ID, or add "bindings": { "author": "ID" } to vernier.config.json`)
	}
	return err
}

func (d *design) searchCases() (cases []search.Case) {
	for _, c := range d.Cases {
		cases = append(cases, search.Case{Name: c.Name, Control: d.Trigger != "" && !c.shouldLoad(d.Trigger)})
	}
	return cases
}

// keepCases drops all but the named cases from a plan that has one cell for each.
func (p *Plan) keepCases(names []string) {
	all := *p
	p.design.Cases, p.design.Cells, p.loops, p.origins = nil, nil, nil, nil
	var origins []int
	for i, c := range all.design.Cases {
		if !slices.Contains(names, c.Name) {
			continue
		}
		if !slices.Contains(origins, c.Origin) {
			origins = append(origins, c.Origin)
			p.origins = append(p.origins, all.origins[c.Origin])
		}
		c.Origin = slices.Index(origins, c.Origin)
		p.design.Cases = append(p.design.Cases, c)
		p.design.Cells = append(p.design.Cells, all.design.Cells[i])
		p.loops = append(p.loops, all.loops[i])
	}
	if 10*len(names) < 9*len(all.design.Cases) {
		const warning = "the cap on trials pays for only %d of the %d cases; --trials raises it"
		p.warn(fmt.Sprintf(warning, len(names), len(all.design.Cases)))
	}
}

// locateSkill notes where a better version would be written.
func (p *ImprovementPlan) locateSkill() error {
	if slices.Contains([]string{"builtin", "registry", "plugin"}, p.skill.Origin) {
		p.state.NotOwn = p.skill.Origin
		return nil
	}
	info, err := os.Stat(p.skill.Dir)
	if err != nil {
		return err
	}
	p.state.Place = edit.Place{Path: p.skill.Dir, OneFile: !info.IsDir()}
	inside, err := filepath.Rel(disk.RealPath(p.suite.project.Dir), p.skill.Dir)
	if err == nil && filepath.IsLocal(inside) {
		p.state.Place.Path = inside
	}
	return nil
}

// Report describes the search before its first trial.
func (p *ImprovementPlan) Report() *ImprovementReport { return p.state.report(nil) }

// CheckApply says why a better version could not be written over the skill, if it could not.
func (p *ImprovementPlan) CheckApply() error { return p.state.checkApply() }

// Start pins the skill, the loops and the trees in the search's folder. It runs no trial.
// The caller closes the search. If Start fails, it leaves nothing behind.
func (p *ImprovementPlan) Start() (*Improvement, error) {
	project := p.suite.project
	m := &Improvement{state: p.state, dir: improvementFolder(project, p.state.Suite.EvalID), project: project}
	if err := makeFolder(project, m.dir); err != nil {
		return nil, fmt.Errorf("cannot make the search's folder: %w", err)
	}
	if err := p.pin(m); err != nil {
		return nil, errors.Join(err, m.Close(), disk.RemoveAll(m.dir))
	}
	return m, nil
}

func (p *ImprovementPlan) pin(m *Improvement) (err error) {
	if m.lock, err = journal.Acquire(m.dir); err != nil {
		return err
	}
	pinned, err := p.suite.startIn(m.suite().dir)
	if err != nil {
		return err
	}
	if err := pinned.Close(); err != nil {
		return err
	}
	if _, err := p.author.Pin(m.authorDir()); err != nil {
		return err
	}
	// Pinning has left the steps with a skill whose copies lack all that scores a trial.
	var today *skills.Skill
	for _, s := range p.suite.loops[0].Steps {
		for _, b := range slices.Concat(s.Skills, s.Offered) {
			if b.Skill.Dir == p.skill.Dir {
				today = b.Skill
			}
		}
	}
	if _, err := today.Copy(m.versionDir(search.Today)); err != nil {
		return err
	}
	if err := makeWritable(m.versionDir(search.Today)); err != nil {
		return err
	}
	return m.save(m.Report())
}

func makeWritable(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		return os.Chmod(path, info.Mode()|0o200)
	})
}
