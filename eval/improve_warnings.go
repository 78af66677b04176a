package eval

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/vernier-loops/vernier/eval/internal/edit"
	"github.com/vernier-loops/vernier/eval/internal/search"
	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/skills"
)

// identify gives each case, and the search, a key by which a later search knows it.
func (p *ImprovementPlan) identify() error {
	digest, err := skills.Digest(p.skill.Dir)
	if err != nil {
		return err
	}
	text, err := edit.Read(p.suite.suiteFile)
	if err != nil {
		return err
	}
	s, all := &p.state, sha256.New()
	fmt.Fprintln(all, digest, s.Place, s.Search.Plan, s.Suite.Seed, p.author.Steps[0].Resolved, string(text))
	s.CaseKeys = map[string]string{}
	for i, c := range s.Suite.Cases {
		planned := p.suite.loops[i]
		s.CaseKeys[c.Name] = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, c.Name, string(planned.Input))))
		fmt.Fprintln(all, s.CaseKeys[c.Name], c.Setup, planned.Loop.Bundle().Digest())
		for _, step := range planned.Steps {
			fmt.Fprintln(all, step.Resolved)
		}
	}
	s.Key = fmt.Sprintf("%x", all.Sum(nil))
	return nil
}

// warnOfWeakCases says what will make the verdict hard to get, or worth less.
func (p *ImprovementPlan) warnOfWeakCases() {
	d, split := &p.suite.design, p.state.Search.Plan
	if n := len(split.Test.Cases); n < 2*search.FewestTestCases {
		const warning = "with %d test cases, only an edit that improves at least %d of them can be found better"
		p.suite.warn(fmt.Sprintf(warning, n, search.FewestTestCases))
	}
	first := map[string]string{}
	for i, c := range d.Cases {
		planned := p.suite.loops[i]
		task := fmt.Sprintln(c.Origin, c.Setup, planned.Loop.Bundle().Digest(), string(planned.Input))
		if other, repeated := first[task]; repeated {
			const warning = "cases %q and %q are the same task, and the verdict counts them as two"
			p.suite.warn(fmt.Sprintf(warning, other, c.Name))
			break
		}
		first[task] = c.Name
	}
	if d.Trigger == "" {
		return
	}
	for _, part := range []search.Part{split.Training, split.Validation, split.Test} {
		kinds := map[bool]bool{}
		for _, name := range part.Cases {
			kinds[d.caseOf(Trial{Case: name}).shouldLoad(d.Trigger)] = true
		}
		if len(kinds) < 2 {
			p.suite.warn("a part of the cases has only controls, or none, so it cannot tell a good trigger " +
				"from one that always or never fires; give the suite at least four cases of each kind")
		}
	}
	for _, s := range p.suite.loops[0].Steps {
		ex := p.suite.project.Executor(s.Resolved)
		if slices.Contains(d.Cases[0].Tested, s.StepID) && !ex.Capabilities().NativeSkills && !ex.Capabilities().MCP {
			const warning = "executor %q is offered skills as files, " +
				"so a load is seen only if it reports what it reads; a `command` executor does not"
			p.suite.warn(fmt.Sprintf(warning, s.Resolved))
		}
	}
}

// lookAtEarlierSearches finds one to go on with, and warns of those that have used the same test cases.
func (p *ImprovementPlan) lookAtEarlierSearches() {
	var used []string
	searches := 0
	for _, earlier := range storedSearches(p.suite.project) {
		if earlier.Key == p.state.Key && !earlier.Ended {
			p.Unfinished = earlier.Suite.EvalID
		}
		again := slices.DeleteFunc(p.state.testKeys(), func(key string) bool {
			return !slices.Contains(earlier.testKeys(), key)
		})
		if earlier.Skill == p.state.Skill && earlier.hasBegunTest() && len(again) > 0 {
			used = append(used, again...)
			searches++
		}
	}
	if searches == 0 {
		return
	}
	p.state.JudgedBefore = searches
	slices.Sort(used)
	const warning = "%d of the %d test cases have judged this skill before, in %s; " +
		"each further search is one more chance of a false `better`, and only new cases are free of that"
	times := amount.Count(searches, "earlier test")
	p.suite.warn(fmt.Sprintf(warning, len(slices.Compact(used)), len(p.state.testKeys()), times))
}
