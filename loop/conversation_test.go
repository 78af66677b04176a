package loop_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// turn is one attempt as a talker saw it.
type turn struct {
	executor.Request
	// past holds the messages of the conversation that it took up.
	past []string
}

// talker keeps each conversation as a file of its messages. reply may change the result of the nth turn, from 1.
type talker struct {
	native bool
	reply  func(n int, req executor.Request, out *executor.Result)

	mu    sync.Mutex
	turns []turn
}

func (k *talker) Capabilities() executor.Capabilities {
	return executor.Capabilities{Conversations: true, NativeSkills: k.native, Model: true}
}

func (k *talker) Run(_ context.Context, req executor.Request) executor.Result {
	k.mu.Lock()
	defer k.mu.Unlock()
	path := filepath.Join(req.Conversation.Dir, "messages")
	raw, _ := os.ReadFile(path)
	past := strings.FieldsFunc(string(raw), func(r rune) bool { return r == 0 })
	k.turns = append(k.turns, turn{req, past})
	total := req.Conversation.Total
	total.InputTokens += 100
	out := executor.Result{
		Text: fmt.Sprint("answer ", len(k.turns)), Usage: executor.Usage{InputTokens: 100, OutputTokens: 1},
		Kept: &executor.Kept{ID: "c", Total: total},
	}
	if err := os.WriteFile(path, append(raw, req.Prompt+"\x00"...), 0o600); err != nil {
		out.Failure = &executor.Failure{Class: executor.Setup, Message: err.Error()}
	}
	if k.reply != nil {
		k.reply(len(k.turns), req, &out)
	}
	return out
}

func (s *site) talker(reply func(int, executor.Request, *executor.Result)) *talker {
	k := &talker{reply: reply}
	s.Executors["agent"] = k
	return k
}

// expectTurn checks the nth turn: how many messages came before it, and what its own has or, after a "!", lacks.
func (k *talker) expectTurn(t *testing.T, n, past int, parts ...string) {
	t.Helper()
	if len(k.turns) < n {
		t.Fatalf("there were only %d turns", len(k.turns))
	}
	got := k.turns[n-1]
	if len(got.past) != past {
		t.Errorf("turn %d follows %q, want %d messages", n, got.past, past)
	}
	for _, part := range parts {
		text, lacks := strings.CutPrefix(part, "!")
		if strings.Contains(got.Prompt, text) == lacks {
			t.Errorf("turn %d, want %q:\n%s", n, part, got.Prompt)
		}
	}
}

func (s *site) conversationOf(r *loop.Result, n int) journal.Conversation {
	s.t.Helper()
	return *s.records(r, journal.TypeStepStarted)[n-1].Started.Conversation
}

func failOn(turn int, class executor.Class) func(int, executor.Request, *executor.Result) {
	return func(n int, _ executor.Request, out *executor.Result) {
		if n == turn {
			out.Failure = &executor.Failure{Class: class, Message: "it broke"}
		}
	}
}

const passes = `steps:
- id: r
  repeat: {until: iteration == 3, max: 3, feedback: '"FEEDBACK"'}
  steps: [{id: a, prompt: 'TASK ${{ iteration > 2 }}', conversation: continue, skills: [style]}]`

func TestAContinuedConversationGetsOnlyWhatIsNew(t *testing.T) {
	s := newSite(t)
	s.skill("style", "SKILL-BODY")
	k := s.talker(failOn(2, executor.Failed))
	r := s.run(passes, loop.Options{})
	s.expect(r, journal.Done, "")
	k.expectTurn(t, 1, 0, "TASK false", "SKILL-BODY")
	k.expectTurn(t, 2, 1, "FEEDBACK", "!TASK", "!SKILL-BODY")
	k.expectTurn(t, 3, 2, "it broke", "!FEEDBACK", "!TASK", "!SKILL-BODY")
	k.expectTurn(t, 4, 3, "TASK true", "FEEDBACK", "!it broke", "!SKILL-BODY")

	last := s.records(r, journal.TypeStepResult)[3].Result
	if load := last.Skills[0]; load.Evidence != "embedded" || !load.Earlier {
		t.Errorf("the skill's evidence is %+v", load)
	}
	if c := s.conversationOf(r, 4); c.From != "r[2]/a#2" || c.Branched || c.Dir != s.conversationOf(r, 1).Dir {
		t.Errorf("the last attempt has %+v", c)
	}
	if r.Spent.Tokens != 404 || k.turns[3].Conversation.Total.InputTokens != 300 {
		t.Errorf("it spent %+v, and the agent's own count came back as %+v", r.Spent, k.turns[3].Conversation.Total)
	}
}

func TestByDefaultEachAttemptIsFreshAndKept(t *testing.T) {
	s := newSite(t)
	k := s.talker(failOn(1, executor.Failed))
	r := s.run("steps: [{id: a, prompt: TASK}]", loop.Options{})
	k.expectTurn(t, 2, 0, "TASK", "it broke")
	for n := 1; n <= 2; n++ {
		_, err := os.Stat(filepath.Join(filepath.Dir(r.Journal), s.conversationOf(r, n).Dir, "messages"))
		must(t, err)
	}
}

func TestACompactionVoidsASkill(t *testing.T) {
	compactOn := func(turn int) func(int, executor.Request, *executor.Result) {
		return func(n int, _ executor.Request, out *executor.Result) { out.Kept.Compacted = n == turn }
	}
	t.Run("in the attempt that delivered it, for the next", func(t *testing.T) {
		s := newSite(t)
		s.skill("style", "SKILL-BODY")
		k := s.talker(compactOn(1))
		s.expect(s.run(passes, loop.Options{}), journal.Done, "")
		k.expectTurn(t, 2, 1, "SKILL-BODY", "FEEDBACK")
		k.expectTurn(t, 3, 2, "!SKILL-BODY", "TASK true")
	})
	t.Run("in an attempt that relied on it, at once", func(t *testing.T) {
		s := newSite(t)
		s.skill("style", "SKILL-BODY")
		k := s.talker(compactOn(2))
		r := s.run(strings.Replace(passes, "skills:", "attempts: 1, skills:", 1), loop.Options{})
		s.expect(r, journal.Done, "")
		k.expectTurn(t, 3, 2, "SKILL-BODY", "!TASK")
		if load := s.records(r, journal.TypeStepResult)[1].Result.Skills[0]; load.Evidence != "none" {
			t.Errorf("after the compaction the evidence is %+v", load)
		}
	})
}

func TestANativeSkillIsLoadedOnce(t *testing.T) {
	s := newSite(t)
	s.skill("style", "SKILL-BODY")
	k := s.talker(func(n int, _ executor.Request, out *executor.Result) {
		if n == 1 {
			out.Loads = map[string]string{"style": executor.Invoked}
		}
	})
	k.native = true
	s.expect(s.run(passes, loop.Options{}), journal.Done, "")
	k.expectTurn(t, 1, 0, "/vernier-skills:style")
	k.expectTurn(t, 3, 2, "TASK true", "!style")
}

func TestAForkBranchesTheConversationAsItThenWas(t *testing.T) {
	s := newSite(t)
	s.skill("style", "SKILL-BODY")
	s.skill("other", "OTHER-BODY")
	k := s.talker(nil)
	parent := s.run(passes, loop.Options{})
	fork := func(f loop.Fork) journal.Conversation {
		f.At, k.turns = "r[2]/a", nil
		run, err := s.Fork(t.Context(), parent.RunID, f)
		must(t, err)
		r, err := run.Drive(t.Context(), loop.Drive{})
		must(t, err)
		s.expect(r, journal.Done, "")
		return s.conversationOf(r, 2)
	}

	c := fork(loop.Fork{Bindings: loop.Bindings{Skills: map[string][]string{"a": {"style", "other"}}}})
	k.expectTurn(t, 1, 1, "FEEDBACK", "OTHER-BODY", "!SKILL-BODY")
	if !c.Branched || !k.turns[0].Conversation.Branch || k.turns[1].Conversation.Branch {
		t.Errorf("the fork has %+v", c)
	}

	// No baseline inherits a skill.
	c = fork(loop.Fork{NoSkills: true})
	k.expectTurn(t, 1, 0, "TASK", "FEEDBACK", "!SKILL-BODY")
	if !strings.Contains(c.Fresh, `skill "style" that is not bound now`) {
		t.Errorf("the baseline has %+v", c)
	}

	must(t, os.RemoveAll(filepath.Join(filepath.Dir(parent.Journal), s.conversationOf(parent, 1).Dir)))
	c = fork(loop.Fork{})
	k.expectTurn(t, 1, 0, "TASK", "FEEDBACK", "SKILL-BODY")
	if !strings.Contains(c.Fresh, "is gone") {
		t.Errorf("without its files the fork has %+v", c)
	}
}

func TestEachItemBranchesAnEarlierStepsConversation(t *testing.T) {
	s := newSite(t)
	k := s.talker(failOn(2, executor.Failed))
	s.expect(s.run(`steps:
- {id: plan, prompt: PLAN}
- id: e
  each: {in: '["x", "y"]'}
  steps: [{id: do, prompt: 'DO ${{ item }}', conversation: plan}]`, loop.Options{}), journal.Done, "")
	k.expectTurn(t, 2, 1, "DO x", "!PLAN")
	k.expectTurn(t, 3, 2, "it broke", "!DO")
	k.expectTurn(t, 4, 1, "DO y")
}

func TestAConversationThatCannotGoOnStartsFreshForFree(t *testing.T) {
	for _, class := range []executor.Class{executor.Gone, executor.Overflow} {
		s := newSite(t)
		k := s.talker(failOn(2, class))
		r := s.run("steps: [{id: plan, prompt: PLAN}, {id: do, prompt: DO, conversation: plan, attempts: 1}]",
			loop.Options{})
		s.expect(r, journal.Done, "")
		k.expectTurn(t, 3, 0, "DO", "!it broke")
		if c := s.conversationOf(r, 3); c.Fresh == "" || c.From != "" {
			t.Errorf("%s: the next attempt has %+v", class, c)
		}
	}
}

func TestAnAgentWithNoConversationsGetsTheFullPrompt(t *testing.T) {
	s := newSite(t)
	s.skill("style", "SKILL-BODY")
	s.agent(executor.Capabilities{}, func(_ context.Context, req executor.Request) executor.Result {
		if !strings.Contains(req.Prompt, "TASK") || !strings.Contains(req.Prompt, "SKILL-BODY") {
			t.Errorf("it got %q", req.Prompt)
		}
		return executor.Result{Text: "done"}
	})
	if c := s.conversationOf(s.run(passes, loop.Options{}), 2); !strings.Contains(c.Fresh, "keeps no conversations") {
		t.Errorf("the journal has %+v", c)
	}
}

func TestARollbackIsToldToTheAgent(t *testing.T) {
	s := newSite(t)
	k := s.talker(func(n int, _ executor.Request, out *executor.Result) {
		if n == 1 {
			s.write("src/a.go", "half")
			out.Failure = &executor.Failure{Class: executor.Failed, Message: "it broke"}
		}
	})
	s.run(`steps: [{id: a, prompt: TASK, conversation: continue, attempts: 1, writes: ["src/**"]}]`, loop.Options{})
	again := verdict(journal.TryAgain)
	again.Rollback = true
	s.expect(s.resume(again), journal.Done, "")
	k.expectTurn(t, 2, 1, "rolled back", "src/a.go", "!TASK")
}

func TestARefusalReachesTheNextHint(t *testing.T) {
	s := newSite(t)
	k := s.talker(func(n int, _ executor.Request, out *executor.Result) {
		if n < 3 {
			out.Refusals = []executor.Refusal{{Tool: "Write", Subject: fmt.Sprint("file", n), Reason: "protected"}}
		}
	})
	s.run(`steps:
- id: r
  repeat: {until: iteration == 3, max: 3}
  steps: [{id: a, prompt: TASK, contract: [{assert: 'steps.a.text != "answer 1"'}]}]`, loop.Options{})
	k.expectTurn(t, 2, 0, "Write file1 (protected)")
	k.expectTurn(t, 3, 0, "Write file2 (protected)", "!file1")
	k.expectTurn(t, 4, 0, "!Write")
}

func TestTrialsOfAStepEachBranchItsConversation(t *testing.T) {
	s := newSite(t)
	s.skill("style", "SKILL-BODY")
	k := s.talker(nil)
	origin, err := s.OriginAt(s.run(passes, loop.Options{}).RunID, "r[2]/a")
	must(t, err)
	saved := t.TempDir()
	must(t, origin.Save(saved))
	reopened, err := loop.OpenOrigin(saved)
	must(t, err)
	k.turns = nil
	for _, bound := range [][]string{{"style"}, {"style"}, {}} {
		plan, err := s.PlanStep(origin, loop.Bindings{Skills: map[string][]string{"a": bound}})
		must(t, err)
		run, err := plan.StartIn(t.Context(), &loop.Copy{Origin: reopened})
		must(t, err)
		r, err := run.Drive(t.Context(), loop.Drive{})
		must(t, err)
		s.expect(r, journal.Done, "")
	}
	k.expectTurn(t, 1, 1, "FEEDBACK")
	k.expectTurn(t, 2, 1, "FEEDBACK")
	k.expectTurn(t, 3, 0, "TASK", "!SKILL-BODY")
}
