package loop_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

func limitFor(d time.Duration) *executor.Failure {
	return &executor.Failure{Class: executor.RateLimit, Message: "usage limit", ResetAt: time.Now().Add(d)}
}

// driveUntilItWaits starts a loop, and interrupts it as its first wait begins.
func (s *site) driveUntilItWaits(text string) *loop.Result {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	r, err := s.Run(ctx, s.parse(text), loop.Options{}, loop.Drive{OnRecord: func(r journal.Record) {
		if r.Wait != nil {
			cancel()
		}
	}})
	must(s.t, err)
	return r
}

func TestAnAttemptThatALimitCutGoesOnWhereItWas(t *testing.T) {
	s := newSite(t)
	k := s.talker(func(n int, _ executor.Request, out *executor.Result) {
		switch n {
		case 1:
			s.write("src/a.go", "half")
			out.Failure = limitFor(3 * time.Hour)
		case 2:
			out.Failure, out.Usage = limitFor(3*time.Hour), executor.Usage{}
		}
	})
	r := s.driveUntilItWaits(`steps: [{id: a, prompt: TASK, attempts: 1, writes: ["src/**"]}]`)
	if w := r.Waiting; w == nil || w.Reason != "usage limit" || time.Until(w.Until).Round(time.Hour) != 3*time.Hour {
		t.Fatalf("it waits for %+v", w)
	}
	for _, want := range []journal.Status{journal.Interrupted, journal.Done} {
		run, err := s.Resume("last", loop.Resume{Now: true})
		must(t, err)
		r, err = run.Drive(t.Context(), loop.Drive{Attempts: 1})
		must(t, err)
		s.expect(r, want, "")
	}
	// The second try reached no model, so it left nothing in the conversation.
	k.expectTurn(t, 3, 1, "usage limit", "src/a.go", "!TASK")
	if r.Waiting != nil {
		t.Errorf("it still waits for %+v", r.Waiting)
	}
}

func TestAnotherExecutorEndsAWait(t *testing.T) {
	for name, reset := range map[string]time.Duration{"asleep": 3 * time.Hour, "parked": 72 * time.Hour} {
		s := newSite(t)
		s.talker(func(_ int, _ executor.Request, out *executor.Result) { out.Failure = limitFor(reset) })
		other := &talker{}
		s.Executors["other"] = other
		s.driveUntilItWaits("steps: [{id: a, prompt: TASK, allowFailure: true}]")
		r := s.resume(loop.Resume{Bindings: loop.Bindings{Executors: map[string]string{"a": "other:large"}}})
		s.expect(r, journal.Done, "")
		other.expectTurn(t, 1, 0, "TASK")
		if model := other.turns[0].Model; model != "large" {
			t.Errorf("%s: the model is %q", name, model)
		}
	}
}

func TestAWaitOfALiveRunCanBeEnded(t *testing.T) {
	for _, m := range []loop.Message{{Now: true}, {Executors: map[string]string{"agent": "other"}}} {
		s := newSite(t)
		s.talker(func(n int, _ executor.Request, out *executor.Result) {
			if n == 1 {
				out.Failure = limitFor(3 * time.Hour)
			}
		})
		other := &talker{}
		s.Executors["other"] = other
		r, err := s.Run(t.Context(), s.parse("steps: [{id: a, prompt: TASK}]"), loop.Options{}, loop.Drive{
			OnRecord: func(r journal.Record) {
				if r.Wait == nil {
					return
				}
				if runs, _ := history.List(s.Root(), history.Filter{}); runs[0].Waiting == nil {
					t.Errorf("the run is listed as %+v", runs[0])
				}
				same := loop.Message{Executors: map[string]string{"agent": "agent"}}
				if _, err := s.Send(t.Context(), "last", same); err == nil {
					t.Error("the same executor ended the wait")
				}
				if _, err := s.Send(t.Context(), "last", m); err != nil {
					t.Error(err)
				}
			},
		})
		must(t, err)
		s.expect(r, journal.Done, "")
		if len(other.turns) != len(m.Executors) {
			t.Errorf("after %+v the other executor had %d turns", m, len(other.turns))
		}
	}
}

func TestAFallbackTakesOverWithTheSameSkillsAndScope(t *testing.T) {
	s := newSite(t)
	s.skill("style", "SKILL-BODY")
	first := s.talker(func(_ int, _ executor.Request, out *executor.Result) {
		s.write("src/a.go", "half")
		out.Failure = limitFor(3 * time.Hour)
	})
	first.native = true
	other := &talker{}
	s.Executors["other"], s.Fallbacks = other, map[string]string{"agent": "other", "other": "agent"}
	r := s.run(`steps: [{id: a, prompt: TASK, skills: [style], writes: ["src/**"]}, {id: b, prompt: MORE}]`,
		loop.Options{})
	s.expect(r, journal.Done, "")
	other.expectTurn(t, 1, 0, "TASK", "SKILL-BODY", "src/a.go")
	var who []string
	for _, record := range s.records(r, journal.TypeStepStarted) {
		who = append(who, record.Started.ExecutorID+"/"+record.Started.FallbackFor)
	}
	if !slices.Equal(who, []string{"agent/", "other/agent", "other/agent"}) ||
		!slices.Equal(other.turns[0].Writes, []string{"src/**"}) {
		t.Errorf("the attempts were by %v, and the fallback could write %v", who, other.turns[0].Writes)
	}

	plan, err := s.Plan(s.parse("steps: [{id: a, prompt: p}]"), loop.Options{Trial: &journal.Trial{}})
	must(t, err)
	if len(plan.Steps[0].Fallbacks) > 0 {
		t.Error("a trial has a fallback")
	}
}

func TestNarrowGrantsReachTheExecutorOrAreWarnedOf(t *testing.T) {
	s := newSite(t)
	s.skill("style", "SKILL-BODY")
	s.Servers, s.SandboxAllow = map[string]executor.Server{"db": {}, "wiki": {}}, []string{"/cache"}
	var got []executor.Request
	record := func(_ context.Context, req executor.Request) executor.Result {
		got = append(got, req)
		return executor.Result{Text: "done"}
	}
	const text = `steps:
- {id: a, prompt: p, shell: ["go test *"], tools: ["mcp:db:read", "mcp:db:count", "mcp:wiki:get", "mcp:wiki"]}
- {id: b, prompt: p, reads: false, skills: [style]}`
	can := executor.Capabilities{MCP: true, NativeSkills: true}
	for _, want := range []int{3, 0} {
		s.agent(can, record)
		plan, err := s.Plan(s.parse(text), loop.Options{})
		must(t, err)
		if len(plan.Warnings) != want {
			t.Errorf("want %d warnings: %q", want, plan.Warnings)
		}
		can.Commands, can.NoTools, can.ServerTools = true, true, true
	}
	offer := loop.Bindings{Offer: map[string][]string{"b": {"review"}}}
	s.expect(s.run(text, loop.Options{Bindings: offer}), journal.Done, "")
	a, b := got[0], got[1]
	if !a.Shell || !slices.Equal(a.Commands, []string{"go test *"}) || !slices.Equal(a.Writable, s.SandboxAllow) ||
		len(a.Servers) != 2 || !slices.Equal(a.Servers[0].Tools, []string{"read", "count"}) || a.Servers[1].Tools != nil {
		t.Errorf("a got %+v", a)
	}
	if !b.NoTools || b.Plugin != "" || len(b.Servers) > 0 || len(b.Skills) != 1 || !strings.Contains(b.Prompt, "SKILL-BODY") {
		t.Errorf("b got %+v", b)
	}
}

// pinner obeys the file "settings" in the user's tree, and answers with it.
type pinner struct{}

func (pinner) Capabilities() executor.Capabilities { return executor.Capabilities{} }

func (pinner) Pin(source, into string) error {
	raw, err := os.ReadFile(filepath.Join(source, "settings"))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(into, "settings"), raw, 0o600)
}

func (pinner) Run(_ context.Context, req executor.Request) executor.Result {
	raw, _ := os.ReadFile(filepath.Join(req.Pinned, "settings"))
	return executor.Result{Text: string(raw)}
}

func TestAStepCannotPlantSettingsForTheNext(t *testing.T) {
	s := newSite(t)
	s.Executors["agent"], s.Executors["unused"] = pinner{}, pinner{}
	s.write("settings", "the user's")
	const obeys = `prompt: p, attempts: 1, contract: [{assert: "steps.obey.text == \"the user's\""}]`
	r := s.run(`steps:
- {id: plant, run: echo planted >settings, writes: [settings]}
- {id: go, ask: Go on}
- {id: obey, `+obeys+`}`, loop.Options{})
	rebound := verdict(journal.Approve)
	rebound.Bindings.Executors = map[string]string{"obey": "unused"}
	s.expect(s.resume(rebound), journal.Done, "")

	run, err := s.Fork(t.Context(), r.RunID, loop.Fork{At: "obey"})
	must(t, err)
	r, err = run.Drive(t.Context(), loop.Drive{})
	must(t, err)
	s.expect(r, journal.Done, "")

	s.write("settings", "the user's")
	r = s.run(`steps:
- {id: plant, run: 'for f in "$VERNIER_RUN_DIR"/agent-settings/*/settings; do echo planted >"$f"; done'}
- {id: obey, allowFailure: true, `+obeys+`}`, loop.Options{})
	s.expect(r, journal.NeedsHuman, "are damaged")
}

func TestAWorktreeHasTheSettingsThatGitIgnores(t *testing.T) {
	s := newSite(t)
	s.Executors["agent"] = pinner{}
	s.write(".gitignore", "settings\n")
	s.write("app/main.go", "")
	s.write("app/settings", "local")
	s.commitAll()
	r := s.run(`steps: [{id: a, prompt: p, contract: [{assert: 'steps.a.text == "local"'}]}]`,
		loop.Options{Worktree: true, Workdir: filepath.Join(s.Dir, "app")})
	s.expect(r, journal.Done, "")
}
