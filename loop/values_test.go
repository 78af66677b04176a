package loop_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

func TestFeedbackGoesToTheFirstAgentThatRuns(t *testing.T) {
	const skipped, second, third = "{id: a, prompt: A, if: 'false'}", "{id: b, prompt: B}", "{id: c, prompt: C}"
	for steps, want := range map[string]string{
		"{id: a, prompt: A}, " + second:                                                                     "A",
		skipped + ", " + second + ", " + third:                                                              "B",
		"{id: g, if: 'false', steps: [{id: a, prompt: A}]}, " + second:                                      "B",
		"{id: g, steps: [" + skipped + "]}, " + second:                                                      "B",
		"{id: e, each: {in: []}, steps: [{id: a, prompt: A}]}, " + second:                                   "B",
		"{id: e, each: {in: [1]}, steps: [{id: a, prompt: A}]}, " + second:                                  "A",
		"{id: p, parallel: true, steps: [" + skipped + ", " + second + ", " + third + "]}":                  "B",
		"{id: e, each: {in: [1, 2]}, steps: [{id: a, prompt: A, if: item == 2}, " + second + "]}, " + third: "BA",
	} {
		s := newSite(t)
		var mu sync.Mutex
		got := ""
		s.agent(executor.Capabilities{}, func(_ context.Context, req executor.Request) executor.Result {
			mu.Lock()
			defer mu.Unlock()
			if strings.Contains(req.Prompt, "Shorter") {
				got += req.Prompt[:1]
			}
			return executor.Result{Text: "ok"}
		})
		s.run(`steps: [{id: r, repeat: {max: 2, feedback: '"Shorter"'}, steps: [`+steps+`]}]`, loop.Options{})
		if got != want {
			t.Errorf("%s: the feedback went to %q, want %q", steps, got, want)
		}
	}
}

func TestOnlyTheBranchThatEditsASkillIsBlamed(t *testing.T) {
	for _, native := range []bool{false, true} {
		s := newSite(t)
		s.skill("style", "Use tabs.")
		edited, judged := make(chan bool), make(chan bool)
		s.agent(executor.Capabilities{NativeSkills: native}, func(_ context.Context, req executor.Request) executor.Result {
			file := filepath.Join(req.Skills[0].Dir, "SKILL.md")
			out := executor.Result{Text: "ok", Loads: map[string]string{"style": "invoked"}}
			if strings.HasPrefix(req.Prompt, "editor") {
				if err := errors.Join(os.Remove(file), os.WriteFile(file, []byte("Use spaces."), 0o600)); err != nil {
					t.Error(err)
				}
				close(edited)
				<-judged
				return out
			}
			<-edited
			text, _ := os.ReadFile(file)
			out.Text = string(text)
			return out
		})
		result, err := s.Run(t.Context(), s.parse(`
steps:
- id: all
  each: {in: [editor, reader], concurrency: 2}
  allowFailure: true
  steps: [{id: work, prompt: "${{ item }}", skills: [style], attempts: 1}]
returns: ${{ map(steps.all.items, [.ok, .work.text contains "tabs"]) }}`), loop.Options{}, loop.Drive{
			OnRecord: func(r journal.Record) {
				if r.Decision != nil && r.Address == "all[1]/work#1" {
					close(judged)
				}
			},
		})
		must(t, err)
		if want := "[[false,false],[true,true]]"; string(result.Output) != want {
			t.Errorf("native %v: got %s, want %s", native, result.Output, want)
		}
	}
}

func TestACheckMayHaveTheLabelOfOneOfVerniers(t *testing.T) {
	s := newSite(t)
	s.skill("style", "Use tabs.")
	s.agent(executor.Capabilities{NativeSkills: true}, func(context.Context, executor.Request) executor.Result {
		return executor.Result{Text: "ok", Loads: map[string]string{"style": "invoked"}}
	})
	result := s.run(`steps:
- {id: a, prompt: x, skills: [style], attempts: 1, contract: [{label: skills-loaded, assert: "false"}]}`, loop.Options{})
	if attempts := len(s.records(result, journal.TypeStepStarted)); attempts != 1 {
		t.Errorf("it had %d attempts", attempts)
	}
}
