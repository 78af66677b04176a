package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// OfFile drafts an eval of a suite's file, or of a skill's evals/evals.json, for
// which the skill's folder or name may stand.
func OfFile(c *config.Config, ref string, r Request) (*Draft, error) {
	path := ref
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.Dir, ref)
	}
	info, err := os.Stat(path)
	if err != nil {
		skill, findErr := c.Project.Library().Find(ref)
		if findErr != nil {
			return nil, fmt.Errorf(
				"%q is no suite file and no skill; to measure a step of a run, name both, as in `vernier eval last implement`",
				ref,
			)
		}
		path = skill.Dir
	}
	if err != nil || info.IsDir() {
		if filepath.Base(path) != "evals" {
			path = filepath.Join(path, "evals")
		}
		path = filepath.Join(path, "evals.json")
	}
	text, err := source.Read(path, maxFile)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s has no evals of its own: %s does not exist", ref, c.Show(path))
	} else if err != nil {
		return nil, err
	}
	if filepath.Base(path) == "evals.json" {
		return ofSkill(c, path, text, r)
	}
	if r.Shell {
		return nil, errors.New("--shell is for a skill's evals.json; in a suite, each loop says what its steps may do")
	}
	s, err := parseSuite(c.Show(path), text)
	if err != nil {
		return nil, err
	}
	return ofSuite(c, path, s, r)
}

func ofSuite(c *config.Config, path string, s *suite, r Request) (*Draft, error) {
	p, dir, arms := c.Project, filepath.Dir(path), r.arms()
	if len(arms) == 0 {
		for _, arm := range s.variants {
			arms = append(arms, arm.from(dir))
		}
	}
	if len(arms) == 0 {
		return nil, fmt.Errorf("%s has no `variants`; add them, or pass --variant none= --variant new=house-style",
			c.Show(path))
	}
	if r.Trials = cmp.Or(r.Trials, s.trials); len(r.Executors) == 0 {
		r.Executors = s.executors
	}
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	d := newDraft(p, kindSuite, name, "suite "+c.Show(path), r)

	var faults []error
	var trees []string
	loops, inputs := map[string]*spec.Loop{}, map[string]json.RawMessage{}
	loaded := map[string]*spec.Loop{}
	for _, sc := range s.cases {
		l, known := loaded[sc.loop]
		if !known {
			var err error
			if l, err = c.Loop(beside(dir, sc.loop)); err != nil {
				faults, l = append(faults,
					sc.pos.Faultf("the loop of case %q cannot be loaded", sc.id).Hintf("%v", err)), nil
			}
			loaded[sc.loop] = l
		}
		if l == nil {
			continue
		}
		kase := Case{
			Name:    sc.id,
			Setup:   cmp.Or(r.Setup, sc.setup),
			Skill:   sc.skill,
			Control: sc.control,
			Calls:   callsOf(slices.Concat(l.Steps, l.Finally)),
		}
		tree, err := sc.folder(p, dir)
		if !slices.Contains(trees, tree) {
			trees = append(trees, tree)
			d.origins = append(d.origins,
				func(dir string) error { _, err := p.OriginOf(tree, dir, tree != p.Dir); return err })
		}
		kase.Origin, loops[sc.id], inputs[sc.id] = slices.Index(trees, tree), l, sc.input
		faults = append(faults, err, sc.findTested(p.Examine(l, loop.Options{NoSkills: true}), &kase))
		d.Cases = append(d.Cases, kase)
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	err := d.cross(arms, r, func(kase *Case, b loop.Bindings) (*loop.Plan, error) {
		return p.Plan(loops[kase.Name], loop.Options{Input: inputs[kase.Name], Bindings: b})
	})
	if err != nil {
		return nil, err
	}
	return d, d.checkExpected(s.cases)
}

// beside makes a loop's path start at the suite's folder, and leaves an id as it is.
func beside(dir, ref string) string {
	if filepath.IsAbs(ref) ||
		!strings.Contains(ref, "/") && !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(ref)) {
		return ref
	}
	return filepath.Join(dir, ref)
}

func (sc suiteCase) folder(p *loop.Project, dir string) (string, error) {
	if sc.tree == "" {
		return p.Dir, nil
	}
	tree := sc.tree
	if !filepath.IsAbs(tree) {
		tree = filepath.Join(dir, tree)
	}
	if info, err := os.Stat(tree); err != nil || !info.IsDir() {
		return tree, sc.pos.Faultf(
			"the `tree` of case %q, %s, is not a folder", sc.id, tree,
		).Hintf(
			"a path is relative to the suite's file",
		)
	}
	return tree, nil
}

// findTested picks the steps that variants bind: those that `step` names, else the loop's first agent step.
func (sc suiteCase) findTested(pl *loop.Plan, c *Case) error {
	var keys []string
	var around []*spec.Step
	for _, s := range pl.Steps {
		around = append(around[:s.Depth], s.Spec)
		if s.Kind != spec.Agent {
			continue
		}
		keys = append(keys, s.Keys()...)
		if !slices.Contains(s.Keys(), sc.step) && (sc.step != "" || len(c.Tested) > 0) {
			continue
		}
		c.Tested = append(c.Tested, s.StepID)
		for _, block := range slices.Backward(around) {
			if block.Kind == spec.Repeat {
				if block.Until != nil {
					c.Redone = append(c.Redone, s.StepID)
				}
				break
			}
		}
	}
	slices.Sort(keys)
	switch keys = slices.Compact(keys); {
	case len(keys) == 0:
		return sc.pos.Faultf("loop %q of case %q has no agent step, so no skill can change it", pl.Loop.ID, sc.id)
	case len(c.Tested) == 0:
		return sc.pos.Faultf("loop %q of case %q has no agent step or role %q", pl.Loop.ID, sc.id, sc.step).
			Hintf("%s it has: %s", suggest.DidYouMean(sc.step, keys), strings.Join(keys, ", "))
	}
	return nil
}

// checkExpected refuses a case whose `skill` could never load.
func (d *Draft) checkExpected(cases []suiteCase) error {
	var given []string
	for _, pl := range d.plans {
		for _, s := range pl.Steps {
			for _, skill := range slices.Concat(s.Skills, s.Offered) {
				if !slices.Contains(given, skill.Name) {
					given = append(given, skill.Name)
				}
			}
		}
	}
	var faults []error
	known := d.project.Library().Names()
	for _, sc := range cases {
		switch {
		case sc.skill == "" || slices.Contains(given, sc.skill):
		case slices.Contains(known, sc.skill):
			d.warn(fmt.Sprintf("case %q expects skill %q, which no variant has", sc.id, sc.skill))
		default:
			faults = append(
				faults,
				sc.pos.Faultf(
					"case %q expects skill %q, which was not found", sc.id, sc.skill,
				).Hintf(
					"%s",
					suggest.DidYouMean(sc.skill, append(given, known...)),
				),
			)
		}
	}
	return errors.Join(faults...)
}
