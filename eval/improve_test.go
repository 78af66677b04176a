package eval

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

const plainSkill = "---\nname: style\ndescription: Use when in doubt.\n---\nKeep it short.\n"

// improvable is a project with eight cases, whose agent does well only with a skill that speaks of tabs.
type improvable struct {
	*loop.Project
	agent, author *scripted
	// briefs are the author's prompts.
	briefs []string
}

// newImprovable has an author that replaces one text of the skill with another. The cases named "prose" are controls.
func newImprovable(t *testing.T, from, to string, cases ...string) *improvable {
	t.Setenv("VERNIER_HOME", "")
	p := &improvable{agent: &scripted{}, author: &scripted{}}
	p.Project = &loop.Project{
		Dir:       t.TempDir(),
		Home:      t.TempDir(),
		Executors: map[string]executor.Executor{"agent": p.agent, "author": p.author},
	}
	suite := "loop: write.loop.yaml\ncases:\n"
	for i := range 8 * max(len(cases), 1) {
		kind := append(cases, "code")[i/8]
		suite += fmt.Sprintf("  - {id: %s%d, input: {task: 'Write %[1]s%d.'}%[3]s}\n", kind, i, map[string]string{"prose": ", skill: none"}[kind])
	}
	check(t, os.MkdirAll(filepath.Dir(p.skillFile()), 0o755))
	for path, text := range map[string]string{
		p.skillFile():                           plainSkill,
		filepath.Join(p.Dir, "style.eval.yaml"): suite,
		filepath.Join(p.Dir, "write.loop.yaml"): "input: {task: string}\nsteps:\n" +
			"  - {id: draft, prompt: '${{ input.task }}', attempts: 1, contract: [{assert: steps.draft.text == 'good'}]}\n",
	} {
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	p.agent.answer = func(_ int, req executor.Request) executor.Result {
		if strings.Contains(skillOf(req), "tabs") {
			return executor.Result{Text: "good"}
		}
		return executor.Result{Text: "bad"}
	}
	p.author.answer = func(_ int, req executor.Request) executor.Result {
		p.briefs = append(p.briefs, req.Prompt)
		edited := strings.Replace(plainSkill, from, to, 1)
		if err := os.WriteFile(filepath.Join(req.Workdir, "SKILL.md"), []byte(edited), 0o644); err != nil {
			t.Error(err)
		}
		return executor.Result{Text: "Edited."}
	}
	return p
}

func skillOf(req executor.Request) string {
	text, _ := os.ReadFile(filepath.Join(req.Plugin, "skills/style/SKILL.md"))
	return string(text)
}

func (p *improvable) skillFile() string { return filepath.Join(p.Dir, ".agents/skills/style/SKILL.md") }

func (p *improvable) isUntouched() bool {
	text, _ := os.ReadFile(p.skillFile())
	return string(text) == plainSkill
}

// improve runs a new search, which may apply its result.
func (p *improvable) improve(t *testing.T, o Options) *ImprovementReport {
	t.Helper()
	plan, err := PlanImprovement(p.Project, "style", "style.eval.yaml", o)
	check(t, err)
	m, err := plan.Start()
	check(t, err)
	defer m.Close()
	check(t, m.SetApply(true))
	r, err := m.Run(t.Context(), ImprovementWatch{})
	check(t, err)
	return r
}

func (p *improvable) resume(t *testing.T, l Limits) *ImprovementReport {
	t.Helper()
	m, err := ResumeImprovement(p.Project, "last", l)
	check(t, err)
	defer m.Close()
	r, err := m.Run(t.Context(), ImprovementWatch{})
	check(t, err)
	return r
}

func TestASearchSpendsNothingOnAnEditThatItCannotAffordToTest(t *testing.T) {
	p := newImprovable(t, "short", "short, with tabs")
	r := p.improve(t, Options{Trials: 15, Limits: Limits{Budget: loop.Budget{USD: new(10.0)}}})
	if r.Status != journal.Stopped || r.Verdict != NoData || r.Spent.CostUSD != 1 || !p.isUntouched() ||
		!strings.Contains(r.Summary, "about $16.4") {
		t.Errorf("%+v", r)
	}
	r = p.resume(t, Limits{Budget: loop.Budget{USD: new(17.0)}})
	if !r.Applied || r.Trials != 15 || r.Spent.CostUSD != 16 || r.Test.Winner.Mean.CostUSD != 1 || p.isUntouched() {
		t.Errorf("%+v", r)
	}
	for _, name := range slices.Concat(r.Split.Validation.Cases, r.Split.Test.Cases) {
		if len(p.briefs) != 1 || strings.Contains(p.briefs[0], name) {
			t.Errorf("the author was told of %s: %q", name, p.briefs)
		}
	}
}

func TestABudgetCoversAllStagesOfASearch(t *testing.T) {
	p := newImprovable(t, "short", "short, with tabs")
	// The trials get dearer than the search expects.
	p.agent.cost = func(call int) float64 { return float64(1 + 9*(call/5)) }
	r := p.improve(t, Options{Trials: 15, Limits: Limits{Budget: loop.Budget{USD: new(25.0)}}})
	if r.Status != journal.Stopped || r.Spent.CostUSD != 25 || r.Test != nil || !p.isUntouched() {
		t.Errorf("%+v", r)
	}
}

func TestATimeBudgetCoversTheSetupOfEarlierStages(t *testing.T) {
	p := newImprovable(t, "short", "short, with tabs")
	// By the time of its first trial's run alone, the budget would pay for a whole search.
	r := p.improve(t, Options{Trials: 15, Setup: "sleep 0.3", Limits: Limits{Budget: loop.Budget{Time: new(4 * time.Second)}}})
	if r.Status != journal.Stopped || r.Trials != 1 {
		t.Errorf("%+v", r)
	}
}

func TestAnEditThatOnlyPassesValidationIsNotApplied(t *testing.T) {
	p := newImprovable(t, "short", "short, with luck")
	p.agent.answer = func(call int, req executor.Request) executor.Result {
		if !strings.Contains(req.Workdir, "improve-style-") {
			t.Errorf("another search could have its trees in %s", req.Workdir)
		}
		return executor.Result{Text: map[bool]string{true: "good", false: "bad"}[call == 3]}
	}
	r := p.improve(t, Options{Trials: 15})
	if r.Status != journal.Done || r.Candidates[0].Fate != Kept || r.Verdict != WithinNoise || r.Applied || !p.isUntouched() {
		t.Errorf("%+v", r)
	}
}

func TestAFaultIsNoPartOfAVerdict(t *testing.T) {
	p := newImprovable(t, "short", "short, with tabs")
	loggedOut := executor.Result{Failure: &executor.Failure{Class: executor.Login, Message: "logged out"}}
	agent, author := p.agent.answer, p.author.answer
	p.author.answer = func(int, executor.Request) executor.Result { return loggedOut }
	r := p.improve(t, Options{Trials: 15})
	if r.Status != journal.Stopped || len(r.Candidates) != 0 || !strings.Contains(r.Summary, "logged out") {
		t.Errorf("%+v", r)
	}
	// One of the test's trials breaks, and runs again.
	p.author.answer = author
	p.agent.answer = func(call int, req executor.Request) executor.Result {
		if call == 6 {
			return loggedOut
		}
		return agent(call, req)
	}
	if r = p.resume(t, Limits{}); r.Verdict != Better || r.Test.Unscored != 0 || r.Trials != 15 || p.agent.calls.Load() != 16 {
		t.Errorf("%+v", r)
	}
}

func TestAnOfferedSkillWithControlsGetsABetterTrigger(t *testing.T) {
	p := newImprovable(t, "in doubt", "writing code", "code", "prose")
	// The agent gets every task right, and loads today's skill for just the wrong ones.
	p.agent.answer = func(_ int, req executor.Request) executor.Result {
		result := executor.Result{Text: "good"}
		if strings.Contains(skillOf(req), "writing code") == strings.Contains(req.Prompt, "Write code") {
			result.Loads = map[string]string{"style": "invoked"}
		}
		return result
	}
	r := p.improve(t, Options{Trials: 21})
	if !r.Trigger || !r.Applied || r.Test.Today.PassRate.Count != 0 || r.Test.Today.Finished != 6 ||
		!strings.Contains(r.Patch, "+description: Use when writing code.") {
		t.Errorf("%+v", r)
	}
	for _, why := range []string{"loaded the skill, and should not have", "should have loaded the skill"} {
		if !strings.Contains(p.briefs[0], why) {
			t.Errorf("the author was not told %q:\n%s", why, p.briefs[0])
		}
	}
}

// The fixture is never made again.
func TestASearchOfFormat1CanBeReadAndApplied(t *testing.T) {
	p := newImprovable(t, "", "")
	check(t, os.CopyFS(improvementFolder(p.Project, ""), os.DirFS("testdata/improvements-format-1")))
	all, err := ListImprovements(p.Project)
	check(t, err)
	if len(all) != 1 || all[0].Verdict != Better || all[0].Candidates[0].Fate != Kept || all[0].Test.P != 0.03125 {
		t.Fatalf("%+v", all)
	}
	m, err := ResumeImprovement(p.Project, all[0].ID, Limits{})
	check(t, err)
	defer m.Close()
	if again := m.Report(); !reflect.DeepEqual(again, all[0]) {
		t.Errorf("the stored report is\n%+v\nand its state gives\n%+v", all[0], again)
	}
	check(t, m.SetApply(true))
	if r, err := m.Run(t.Context(), ImprovementWatch{}); err != nil || !r.Applied || p.isUntouched() || p.agent.calls.Load() > 0 {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestASearchThatCodeChecksIsNotModelGraded(t *testing.T) {
	p := newImprovable(t, "", "")
	file := filepath.Join(filepath.Dir(p.skillFile()), "evals", "evals.json")
	check(t, os.MkdirAll(filepath.Dir(file), 0o755))
	p.Executors["judge"] = p.agent
	for assertion, want := range map[string]bool{`{"pattern": "good"}`: false, `"It is good"`: true} {
		one := `{"prompt": "Write.", "assertions": [` + assertion + `]}`
		check(t, os.WriteFile(file, []byte("["+strings.Repeat(one+",", 7)+one+"]"), 0o644))
		plan, err := PlanImprovement(p.Project, "style", "", Options{})
		check(t, err)
		if got := plan.Report().ModelGraded; got != want {
			t.Errorf("with %s, it is model-graded: %v", assertion, got)
		}
	}
}
