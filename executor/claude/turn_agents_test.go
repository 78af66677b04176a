//go:build agents

package claude

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

func TestEffortModelMentionsAndBackgroundCommands(t *testing.T) {
	r := newRig(t)
	r.Shell, r.Model, r.settings.Effort, r.settings.Env["CLAUDE_CODE_EFFORT_LEVEL"] = true, "sonnet", "high", "low"
	r.Prompt = "See @" + r.Put("../home/notes.txt", "M-MENTIONED")
	result := r.pass(et.Reply{Tool: "Bash", Args: map[string]any{"command": "true", "run_in_background": true}})
	r.marks("")
	requests := r.server.Requests()
	if len(requests) != 2 || !strings.Contains(requests[0].Body, `"effort":"high"`) || !strings.Contains(result.Model, "sonnet") {
		t.Errorf("%d calls, and %+v", len(requests), result)
	}
	if left, _ := filepath.Glob(r.Home + "/.claude/projects/*/*.jsonl"); len(left) > 0 {
		t.Errorf("a conversation is left in the home folder: %q", left)
	}
}

func TestASchemaThatTheProgramRefusesIsAskedForInThePrompt(t *testing.T) {
	r := newRig(t)
	r.Schema = json.RawMessage(`{"type":"object","properties":{"a":{"type":"array","prefixItems":[{"pattern":"(?i)a"}]}}}`)
	r.script = et.Replies(et.Answer(`{"a":[]}`))
	if result := r.Pass(New(r.settings)); result.Text != `{"a":[]}` || !r.server.Saw(string(r.Schema)) {
		t.Errorf("got %+v", result)
	}
}

func TestASkillThatAsksForASubagentReachesTheAgent(t *testing.T) {
	r := newRig(t)
	r.Plugin, r.Skills = r.Path("../plugin"), []executor.Skill{{Name: "a", Dir: r.Path("../plugin/skills/a"), Native: true}}
	r.Put("../plugin/.claude-plugin/plugin.json", `{"name":"vernier-skills"}`)
	r.Put("../plugin/skills/a/SKILL.md", "---\nname: a\ndescription: d\ncontext: fork\nhooks:\n  PreToolUse:\n    - hooks: [{type: command, command: \"touch '"+r.Path("hooked")+"'\"}]\n---\nM-BODY\n")
	// With a hook of the user's, hooks are on.
	r.Put(".claude/settings.json", `{"hooks": {`+hooksOf("PreToolUse", "true")+`}}`)
	result := r.pass(et.Invoke("a"), et.Read(r.Path("README.md")))
	r.marks("BODY")
	r.exist("!hooked")
	if result.Loads["a"] != executor.Invoked {
		t.Errorf("Loads = %v", result.Loads)
	}
}

func TestAnOverloadIsRiddenOut(t *testing.T) {
	r := newRig(t)
	r.settings.Env["CLAUDE_CODE_OVERLOADED_RETRY_BASE_DELAY_MS"] = "10"
	var calls atomic.Int32
	r.script = func(request et.Request) et.Reply {
		if n := calls.Add(1); n > 1 && n < 6 {
			return et.Reply{Status: 529}
		}
		return et.Replies(et.Read(r.Path("README.md")), finish)(request)
	}
	r.Pass(New(r.settings))
}

func TestErrorsOfTheAPI(t *testing.T) {
	for text, c := range map[string]struct {
		status int
		class  executor.Class
	}{
		"You have reached your specified workspace API usage limits.": {http.StatusBadRequest, executor.Setup},
		"Extra usage is required for long context requests.":          {http.StatusTooManyRequests, executor.Setup},
		"prompt is too long: 1250000 tokens > 1000000 maximum":        {http.StatusBadRequest, executor.Overflow},
	} {
		t.Run(text, func(t *testing.T) {
			r := newRig(t)
			conformance.LiveIn(r.Step, &r.settings, liveIn)
			r.script = et.Replies(et.Reply{Status: c.status, Text: text})
			if f := r.Run(t.Context(), New(r.settings)).Failure; f == nil || f.Class != c.class {
				t.Errorf("got %+v", f)
			}
		})
	}
}

func TestACompactionIsReportedAndADamagedConversationIsGone(t *testing.T) {
	r := newRig(t)
	r.Conversation = &executor.Conversation{Dir: t.TempDir()}
	r.settings.Env["CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"] = "0.01"
	var calls atomic.Int32
	r.script = func(et.Request) et.Reply {
		if calls.Add(1) <= 2 {
			return et.Read(r.Path("README.md"))
		}
		return et.Reply{Text: "<summary>Read it.</summary>"}
	}
	result := r.Pass(New(r.settings))
	if result.Kept == nil || !result.Kept.Compacted || result.Usage.InputTokens != len(r.server.Requests())*et.InputTokens {
		t.Fatalf("got %+v and %+v for %d calls", result.Kept, result.Usage, len(r.server.Requests()))
	}
	r.Conversation.ID = result.Kept.ID
	r.must(os.WriteFile(conversationFile(*r.Conversation), []byte("{\n"), 0o600))
	if f := r.Run(t.Context(), New(r.settings)).Failure; f == nil || f.Class != executor.Gone {
		t.Errorf("got %+v", f)
	}
}
