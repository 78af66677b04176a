// Package doctor finds out whether a project's loops can run. It calls no model, and writes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// Report is the diagnosis of a project, or of one loop in it.
type Report struct {
	OK      bool   `json:"ok"`
	Project string `json:"project"`
	Config  string `json:"config,omitempty"`
	// Files are the layers of the config.
	Files     []config.File `json:"files"`
	Executors []Executor    `json:"executors"`
	Skills    []Skill       `json:"skills"`
	Loops     []Loop        `json:"loops"`
	Notify    []Notify      `json:"notify"`
	// Secrets names the variables whose values a run would mask.
	Secrets  []string `json:"secrets"`
	Warnings []string `json:"warnings"`
	// Problems fail the report, and belong to no one loop.
	Problems []string `json:"problems"`
}

// Loop is one loop, with every step bound.
type Loop struct {
	LoopID   string `json:"loopId"`
	Source   string `json:"source"`
	Runnable bool   `json:"runnable"`
	Draft    bool   `json:"draft,omitempty"`
	// Why is what `run` would refuse it with.
	Why   string       `json:"why,omitempty"`
	Steps []*loop.Step `json:"steps"`
}

// Skill is a skill that was discovered, or that a step names by its path.
type Skill struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Origin string `json:"origin"`
	// Detail is its folder, or the rule that it breaks.
	Detail string `json:"detail"`
}

// Examine checks the loop that ref names, or every loop if ref is empty. Its
// error is for a request that makes no sense; what it finds wrong is in the report.
func Examine(ctx context.Context, c *config.Config, ref string, o loop.Options) (*Report, error) {
	r := &Report{
		Project:  c.Project.Dir,
		Config:   c.Path,
		Files:    append([]config.File{}, c.Files...),
		Skills:   []Skill{},
		Loops:    []Loop{},
		Warnings: append([]string{}, c.Warnings...),
		Problems: []string{},
	}
	if !c.LocalFileIsIgnored() {
		r.Warnings = append(r.Warnings, config.LocalFileName+" is not ignored by git; add it to .gitignore")
	}
	r.Warnings = append(r.Warnings, TreeAdvice(c, o)...)
	var err error
	if ref != "" {
		err = r.examineOne(c, ref, o)
	} else {
		err = r.examineAll(c, o)
	}
	if err != nil {
		return nil, err
	}
	if !o.NoSkills {
		r.examineSkills(c, ref == "")
	}
	r.examineExecutors(ctx, c)
	r.examineNotify(c)
	r.examineSecrets(c)
	r.OK = len(r.Problems) == 0 &&
		!slices.ContainsFunc(r.Loops, func(l Loop) bool { return !l.Runnable && (!l.Draft || ref != "") })
	return r, context.Cause(ctx)
}

func (r *Report) examineOne(c *config.Config, ref string, o loop.Options) error {
	l, err := c.Loop(ref)
	if _, unknown := errors.AsType[*config.NoLoopError](err); unknown {
		return err
	} else if err != nil {
		r.Loops = append(r.Loops, Loop{LoopID: ref, Why: err.Error(), Steps: []*loop.Step{}})
		return nil //nolint:nilerr // A broken loop is a finding.
	}
	r.add(c.Project.Examine(l, o))
	return nil
}

func (r *Report) examineAll(c *config.Config, o loop.Options) error {
	files, err := c.Loops()
	if err != nil {
		r.Problems = append(r.Problems, err.Error())
	} else if len(files) == 0 {
		r.Warnings = append(r.Warnings, "the project has no loops yet; `vernier init` adds one")
	}
	// keys holds every binding key of every loop, and whether it reaches an agent.
	keys, allLoaded := map[string]bool{}, true
	for _, f := range files {
		l, err := c.Open(f)
		if err != nil {
			allLoaded = false
			r.Loops = append(r.Loops,
				Loop{LoopID: f.ID, Source: f.Path, Draft: f.Trust == "draft", Why: err.Error(), Steps: []*loop.Step{}})
			continue
		}
		own := map[string]bool{}
		for _, s := range c.Project.Examine(l, loop.Options{NoSkills: true}).Steps {
			for _, key := range s.Keys() {
				own[key], keys[key] = true, keys[key] || s.Kind == spec.Agent
			}
		}
		// A flag's key need fit only one of the loops.
		mine := o
		mine.Bindings = loop.Bindings{
			Executors: only(own, o.Bindings.Executors),
			Skills:    only(own, o.Bindings.Skills),
			Offer:     only(own, o.Bindings.Offer),
		}
		r.add(c.Project.Examine(l, mine))
	}
	if !allLoaded {
		return nil
	}
	return r.examineKeys(c, o.Bindings, keys)
}

func only[T any](keys map[string]bool, layer map[string]T) map[string]T {
	layer = maps.Clone(layer)
	maps.DeleteFunc(layer, func(key string, _ T) bool { return !keys[key] })
	return layer
}

// examineKeys warns of a config key that reaches no agent, and refuses a flag's that reaches no step.
func (r *Report) examineKeys(c *config.Config, flags loop.Bindings, keys map[string]bool) error {
	agents := slices.DeleteFunc(slices.Sorted(maps.Keys(keys)), func(key string) bool { return !keys[key] })
	for _, key := range c.Keys {
		if !keys[key.Name] {
			warning := fmt.Sprintf("%s: `%s` has the key %q, but no loop has an agent step or role of that name. %s",
				key.Pos, key.Section, key.Name, suggest.DidYouMean(key.Name, agents))
			r.Warnings = append(r.Warnings, strings.TrimSpace(warning))
		}
	}
	var errs []error
	flagKeys := slices.Concat(slices.Sorted(maps.Keys(flags.Executors)),
		slices.Sorted(maps.Keys(flags.Skills)), slices.Sorted(maps.Keys(flags.Offer)))
	for _, key := range flagKeys {
		if _, known := keys[key]; !known {
			message := fmt.Sprintf("a flag binds %q, but no loop has a step or role of that name\n%s",
				key, suggest.DidYouMean(key, agents))
			errs = append(errs, errors.New(strings.TrimSpace(message)))
		}
	}
	return errors.Join(errs...)
}

func (r *Report) add(plan *loop.Plan) {
	l := Loop{
		LoopID:   plan.Loop.ID,
		Source:   plan.Loop.Source,
		Runnable: true,
		Draft:    plan.Loop.Trust == "draft",
		Steps:    plan.Steps,
	}
	if err := plan.Err(); err != nil {
		l.Runnable, l.Why = false, err.Error()
	}
	r.Loops = append(r.Loops, l)
	for _, warning := range plan.Warnings {
		r.Warnings = append(r.Warnings, l.LoopID+": "+warning)
	}
}

// examineSkills lists the skills that the loops bind, and with all set every other one too.
func (r *Report) examineSkills(c *config.Config, all bool) {
	seen := map[string]bool{}
	add := func(s Skill, dir string) {
		if !seen[s.Name+"\x00"+dir] {
			seen[s.Name+"\x00"+dir], r.Skills = true, append(r.Skills, s)
		}
	}
	if all {
		found, warnings, err := c.Project.Library().All()
		r.Warnings = append(r.Warnings, warnings...)
		if err != nil {
			r.Problems = append(r.Problems, err.Error())
		}
		for _, s := range found {
			if !s.Shadowed && s.OK {
				add(Skill{s.Name, true, s.Origin, s.Dir}, s.Dir)
			} else if !s.Shadowed {
				add(Skill{s.Name, false, s.Origin, s.Reason}, s.Dir)
			}
		}
	}
	for _, l := range r.Loops {
		for _, step := range l.Steps {
			for _, b := range slices.Concat(step.Skills, step.Offered) {
				if b.OK {
					add(Skill{b.Name, true, b.Skill.Origin, b.Skill.Dir}, b.Skill.Dir)
				}
			}
		}
	}
}
