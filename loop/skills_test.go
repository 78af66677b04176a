package loop_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

func TestBindingChain(t *testing.T) {
	type keys = map[string][]string
	for name, c := range map[string]struct {
		flags, config keys
		noSkills      bool
		want          string
	}{
		"the step's own":                     {want: "step [own]"},
		"config by role":                     {config: keys{"judge": {"a"}}, want: "config [a]"},
		"an id beats a role":                 {config: keys{"judge": {"a"}, "review": {"b", "a", "b"}}, want: "config [b a]"},
		"a flag's role beats the config id":  {flags: keys{"judge": {"a"}}, config: keys{"review": {"b"}}, want: "flag [a]"},
		"an empty list clears":               {config: keys{"review": {}}, want: "config []"},
		"the bound executor is no key":       {config: keys{"agent": {"a"}}, want: "step [own]"},
		"a qualified id beats a bare one":    {config: keys{"review": {"a"}, "outer.review": {"b"}}, want: "config [b]"},
		"a qualified role beats a bare role": {config: keys{"judge": {"a"}, "outer.judge": {"b"}}, want: "config [b]"},
		"no skills at all":                   {flags: keys{"review": {"missing"}}, noSkills: true, want: "flag []"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			for _, name := range []string{"own", "a", "b"} {
				s.skill(name, "")
			}
			s.agent(executor.Capabilities{}, nil)
			s.Bindings = loop.Bindings{Executors: map[string]string{"judge": "agent"}, Skills: c.config}
			s.write("inner.loop.yaml", "steps: [{id: review, executor: judge, prompt: p, skills: [own]}]")
			s.write("outer.loop.yaml", "steps: [{id: outer, uses: ./inner.loop.yaml}]")
			l, err := spec.Load(filepath.Join(s.Dir, "outer.loop.yaml"))
			must(t, err)
			plan, err := s.Plan(l, loop.Options{Bindings: loop.Bindings{Skills: c.flags}, NoSkills: c.noSkills})
			must(t, err)
			var names []string
			for _, skill := range plan.Steps[1].Skills {
				names = append(names, skill.Name)
			}
			if got := fmt.Sprint(plan.Steps[1].BoundBy, " ", names); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestEveryFaultIsReportedAndNothingIsLeft(t *testing.T) {
	s := newSite(t)
	s.skill("style", "")
	s.skill("linked", "")
	must(t, os.Symlink("/etc", filepath.Join(s.Dir, ".agents/skills/linked/out")))
	s.agent(executor.Capabilities{Tokens: true}, nil)
	_, err := s.Run(t.Context(), s.parse(`
input: {task: string}
budget: {usd: 1}
steps:
  - {id: a, prompt: p, skills: [stile, linked], tools: [web]}
  - {id: b, prompt: p, executor: judge}
  - {id: c, run: [no-such-program], contract: [{check: unheard-of}]}
`), loop.Options{Bindings: loop.Bindings{Skills: map[string][]string{"c": {"style"}, "aa": nil}}}, loop.Drive{})
	for _, want := range []string{
		"Unresolved skill binding(s)", `test.loop.yaml:5:33: step "a" binds skill "stile"`, `did you mean "style"?`, "contains a symlink",
		"reports no cost", "granted `web`", `role "judge", which is bound to no executor`, `"bindings": { "judge": "agent" }`,
		"declares skills but no prompt template", `"no-such-program", which is not on the PATH`, `check "unheard-of"`, "--skill aa", "task",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("no %q in:\n%v", want, err)
		}
	}
	if _, err := os.Stat(s.Root()); err == nil {
		t.Error("a refused run left a folder")
	}
}

func evidenceOf(results []journal.Record) (all []string) {
	for _, r := range results {
		for _, load := range r.Result.Skills {
			all = append(all, load.Name+" "+load.Evidence)
		}
	}
	return all
}

func TestIgnoredNativeSkillIsEmbeddedForTheRestOfTheRun(t *testing.T) {
	s := newSite(t)
	s.skill("style", "Use ${{ input.x }} and </skill> wisely.")
	s.skill("extra", "Extra body.")
	var requests []executor.Request
	s.agent(executor.Capabilities{NativeSkills: true}, func(_ context.Context, req executor.Request) executor.Result {
		inside, _ := filepath.Glob(filepath.Join(req.Plugin, "skills", "*", "SKILL.md"))
		requests = append(requests, req)
		return executor.Result{Text: fmt.Sprint(len(inside))}
	})
	result := s.run(
		`steps: [{id: r, repeat: {max: 2}, steps: [{id: a, prompt: work, attempts: 1, skills: [style], offer: ["ext*"]}]}]`,
		loop.Options{},
	)
	s.expect(result, journal.Done, "")
	results := s.records(result, journal.TypeStepResult)
	if got, want := evidenceOf(
		results,
	), []string{
		"style none",
		"extra none",
		"style embedded",
		"extra none",
		"style embedded",
		"extra none",
	}; !slices.Equal(
		got, want,
	) {
		t.Fatalf("evidence %q, want %q", got, want)
	}
	if first := requests[0].Prompt; !strings.Contains(first, "/vernier-skills:style") ||
		strings.Contains(first, "wisely") ||
		strings.Contains(first, "extra") {
		t.Errorf("the native prompt is %q", first)
	}
	if last := requests[2].Prompt; !strings.Contains(last, "Use ${{ input.x }} and") ||
		strings.Count(last, "</skill>") != 1 {
		t.Errorf("the embedding prompt is %q", last)
	}
	if got := results[0].Result.Text + results[1].Result.Text; got != "21" {
		t.Errorf("the plugins held %s skills, want 2 and then 1", got)
	}
}

func TestSnapshotIsPinnedAndRepaired(t *testing.T) {
	s := newSite(t)
	s.skill("style", "First wording.")
	var seen []string
	s.agent(executor.Capabilities{NativeSkills: true}, func(_ context.Context, req executor.Request) executor.Result {
		file, hook := filepath.Join(req.Skills[0].Dir, "SKILL.md"), filepath.Join(req.Plugin, "hooks.json")
		body, _ := os.ReadFile(file)
		_, err := os.Stat(hook)
		seen = append(seen, fmt.Sprint(strings.Contains(string(body), "First wording."), err == nil))
		if len(seen) == 1 {
			s.skill("style", "Second wording.")
			must(t, os.Remove(file))
			must(t, os.WriteFile(hook, nil, 0o644))
		}
		return executor.Result{Text: "done", Loads: map[string]string{"style": executor.Invoked}}
	})
	result := s.run(
		`steps: [{id: a, prompt: p, skills: [style], writes: [.agents]}, {id: q, ask: "Go?"}, {id: b, prompt: p, skills: [style]}, {id: q2, ask: "Go?"}, {id: c, prompt: p}]`,
		loop.Options{},
	)
	if hint := s.records(result, journal.TypeDecision)[0].Decision.RetryHint; !strings.Contains(hint,
		"skills-intact") ||
		!strings.Contains(hint, "style/SKILL.md") {
		t.Errorf("the hint is %q", hint)
	}
	run, err := s.Resume("last", verdict(journal.Approve))
	must(t, err)
	if len(run.Warnings) != 1 || !strings.Contains(run.Warnings[0], "skills/style") {
		t.Errorf("the warnings are %q", run.Warnings)
	}
	_, err = run.Drive(t.Context(), loop.Drive{})
	must(t, err)

	rebind := verdict(journal.Approve)
	rebind.Bindings.Skills = map[string][]string{"c": {"style"}}
	result = s.resume(rebind)
	s.expect(result, journal.Done, "")
	if want := []string{"true false", "true false", "true false", "false false"}; !slices.Equal(seen, want) {
		t.Errorf("attempts saw the pinned wording and a planted hook: %q, want %q", seen, want)
	}
	starts := s.records(result, journal.TypeStepStarted)
	if first, last := starts[0].Started.Skills.Resolved[0], starts[3].Started.Skills; first.Digest == last.Resolved[0].Digest ||
		first.Snapshot == last.Resolved[0].Snapshot ||
		last.BoundBy != "flag" {
		t.Errorf("before the rebind %+v, after it %+v", first, last)
	}

	report, err := s.Verify("last")
	if must(t, err); !report.OK {
		t.Fatalf("problems in a sound run: %q", report.Problems)
	}
	must(t, os.WriteFile(filepath.Join(filepath.Dir(result.Journal), "skills-snapshot/style/added"), nil, 0o644))
	report, err = s.Verify("last")
	if must(t, err); report.OK || !strings.Contains(report.Problems[0], "skills-snapshot/style") {
		t.Errorf("problems after tampering: %q", report.Problems)
	}
}

func TestARefusedPromptIsNoEvidence(t *testing.T) {
	s := newSite(t)
	s.skill("style", "")
	s.agent(executor.Capabilities{}, func(context.Context, executor.Request) executor.Result {
		return executor.Result{Failure: &executor.Failure{Class: executor.Login, Message: "401", Advice: "log in"}}
	})
	result := s.run(`steps: [{id: a, prompt: p, skills: [style]}]`, loop.Options{})
	s.expect(result, journal.NeedsHuman, "401\nlog in")
	if got := evidenceOf(s.records(result, journal.TypeStepResult)); !slices.Equal(got, []string{"style none"}) {
		t.Errorf("evidence %q", got)
	}
}
