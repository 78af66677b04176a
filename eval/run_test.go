package eval

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// scripted is an agent with native skills that never loads one. Each call costs a dollar, unless cost says.
type scripted struct {
	calls  atomic.Int32
	answer func(call int, req executor.Request) executor.Result
	cost   func(call int) float64
}

func (*scripted) Capabilities() executor.Capabilities {
	return executor.Capabilities{NativeSkills: true, Cost: true, Tokens: true}
}

func (s *scripted) Run(_ context.Context, req executor.Request) executor.Result {
	result := executor.Result{Text: "good"}
	call, cost := int(s.calls.Add(1)), 1.0
	if s.cost != nil {
		cost = s.cost(call)
	}
	if s.answer != nil {
		result = s.answer(call, req)
	}
	if result.Failure == nil {
		result.Usage = executor.Usage{InputTokens: 100, CostUSD: &cost}
	}
	return result
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// project has a skill, and one run of a step that an eval can take.
func project(t testing.TB, dir string, agent *scripted, timeout time.Duration) *loop.Project {
	t.Setenv("VERNIER_HOME", "")
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	check(t, os.MkdirAll(filepath.Join(dir, ".agents/skills/style"), 0o755))
	check(
		t,
		os.WriteFile(filepath.Join(dir, ".agents/skills/style/SKILL.md"),
			[]byte("---\nname: style\ndescription: Use when writing.\n---\nIndent with tabs.\n"), 0o644),
	)
	p := &loop.Project{Dir: dir, Executors: map[string]executor.Executor{"agent": agent}}
	l, err := spec.Build(spec.Definition{ID: "fix", Dir: dir, Steps: []spec.StepDefinition{
		{
			ID:       "draft",
			Prompt:   "Write it.",
			Timeout:  timeout,
			Writes:   []string{"**"},
			Contract: []spec.CheckDefinition{{Assert: `steps.draft.text == "good"`}},
		},
	}})
	check(t, err)
	_, err = p.Run(t.Context(), l, loop.Options{}, loop.Drive{})
	check(t, err)
	agent.calls.Store(0)
	return p
}

func create(t testing.TB, p *loop.Project, o Options) *Eval {
	o.Variants = []Variant{{Name: "none"}, {Name: "new", Skills: []string{"style"}}}
	plan, err := PlanStep(p, "last", "draft", o)
	check(t, err)
	e, err := plan.Start()
	check(t, err)
	t.Cleanup(func() { _ = e.Close() })
	return e
}

func run(t *testing.T, e *Eval) *Report {
	r, err := e.Run(t.Context(), Watch{})
	check(t, err)
	return r
}

func TestATrialNeverFallsBackToEmbedding(t *testing.T) {
	agent := &scripted{}
	p := project(t, t.TempDir(), agent, 0)
	agent.answer = func(_ int, req executor.Request) executor.Result {
		if strings.Contains(req.Prompt, "Indent with tabs") {
			t.Error("the skill was embedded")
		}
		return executor.Result{Text: "good"}
	}
	v := run(t, create(t, p, Options{Trials: 3})).Variants[1]
	if v.Passed != 3 || v.Loaded.Count != 0 || v.LoadedRight.Of != 3 || v.Mean.CostUSD != 1 || agent.calls.Load() != 6 {
		t.Errorf("after %d calls: %+v", agent.calls.Load(), v)
	}
}

func TestABudgetStopsAnEvalUntilItIsRaised(t *testing.T) {
	agent := &scripted{}
	p := project(t, t.TempDir(), agent, 0)
	e := create(t, p, Options{Trials: 4, Limits: Limits{Concurrency: 4, Budget: loop.Budget{USD: new(3.0)}}})
	if r := run(t, e); r.Status != journal.Stopped || r.Spent.CostUSD != 3 || !strings.Contains(r.Summary, "of $3") {
		t.Errorf("%s, %s, %+v", r.Status, r.Summary, r.Spent)
	}
	if v := e.Report().Variants[1]; !v.Provisional {
		t.Errorf("with trials left, the verdict is not provisional: %+v", v)
	}
	check(t, e.Close())
	resume := func(l Limits) *Report {
		e, err := Resume(t.Context(), p, "last", l)
		check(t, err)
		defer e.Close()
		return run(t, e)
	}
	resume(Limits{})
	if agent.calls.Load() != 3 {
		t.Errorf("a plain resume made it %d calls", agent.calls.Load())
	}
	if r := resume(Limits{Budget: loop.Budget{USD: new(20.0)}}); r.Status != journal.Done || agent.calls.Load() != 8 {
		t.Errorf("%s after %d calls", r.Status, agent.calls.Load())
	}
}

func TestAProgramsMistakesAreRefusedAndLoseNothing(t *testing.T) {
	p := project(t, t.TempDir(), &scripted{}, 0)
	two := []Variant{{Name: "none"}, {Name: "new", Skills: []string{"style"}}}
	for want, o := range map[string]Options{
		"at least 1":   {Variants: two, Trials: -1},
		"needs a name": {Variants: []Variant{{}}},
	} {
		if _, err := PlanStep(p, "last", "draft", o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
	plan, err := PlanStep(p, "last", "draft", Options{Variants: two, Trials: 1})
	check(t, err)
	e, err := plan.Start()
	check(t, err)
	run(t, e)
	check(t, e.Close())
	if _, err := plan.Start(); err == nil {
		t.Error("a plan started twice")
	}
	if _, err := e.Run(t.Context(), Watch{}); err == nil {
		t.Error("a closed eval ran")
	}
	if r, err := ReadReport(p, "last"); err != nil || r.Status != journal.Done {
		t.Errorf("the stored report is now %+v, %v", r, err)
	}
}

func TestAnOutageIsNoFailure(t *testing.T) {
	agent := &scripted{}
	p := project(t, t.TempDir(), agent, 3*time.Second)
	agent.answer = func(_ int, req executor.Request) executor.Result {
		if strings.Contains(req.Prompt, "style") {
			return executor.Result{
				Failure: &executor.Failure{Class: executor.Outage, Message: "overloaded", RetryAfter: time.Hour},
			}
		}
		return executor.Result{Text: "bad"}
	}
	r := run(t, create(t, p, Options{Trials: 1}))
	if none, v := r.Variants[0], r.Variants[1]; none.Trials != 1 || none.Passed != 0 || v.Trials != 0 ||
		v.Unscored != 1 ||
		v.Outages == 0 ||
		v.Verdict != NoData {
		t.Errorf("%+v\n%+v", none, v)
	}
}
