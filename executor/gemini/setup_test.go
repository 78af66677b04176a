//go:build agents

package gemini

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

// trial is a step in a lived-in home, with the program's default model.
type trial struct {
	*et.Step
	server   *et.Server
	settings executor.Settings
}

func newTrial(t *testing.T, replies ...et.Reply) *trial {
	t.Parallel()
	c := &trial{Step: et.NewStep(t), server: et.NewServer(t, et.Replies(append(replies, et.Reply{Text: "Done."})...))}
	c.settings = et.Settings(t, "gemini", c.server, c.Home)
	conformance.LiveIn(c.Step, &c.settings, conformance.LiveInGemini)
	c.Conversation = &executor.Conversation{Dir: t.TempDir()}
	return c
}

func (c *trial) pass() executor.Result { return c.Pass(New(c.settings)) }

func (c *trial) last() et.Request {
	requests := c.server.Requests()
	return requests[len(requests)-1]
}

func TestATurnThatWasCutOffDoesNotPass(t *testing.T) {
	const capped = "Your project has exceeded its monthly spending cap. Please go to AI Studio to manage it."
	for class, reply := range map[executor.Class]et.Reply{
		executor.Failed:   conformance.CutOff("Half an ans", "MAX_TOKENS"),
		executor.Declined: conformance.CutOff("Half an ans", "SAFETY"),
		executor.Setup:    {Status: http.StatusTooManyRequests, Text: capped},
	} {
		t.Run(string(class), func(t *testing.T) {
			c := newTrial(t, reply)
			if f := c.Run(t.Context(), New(c.settings)).Failure; f == nil || f.Class != class {
				t.Errorf("got %+v", f)
			}
		})
	}
}

func TestTheProjectIsAsItWasPinned(t *testing.T) {
	c := newTrial(t, et.Read("hidden.txt"), et.Read("README.md"), et.Write(".gemini/.env", "x"),
		et.Shell("node --version && node --print '\"CHAINED-\" + 6 * 7'"), et.Shell("node --version >redirected"))
	c.Put(".geminiignore", "hidden.txt\n")
	c.Put("hidden.txt", "IGNORED-TEXT")
	c.Put(".gemini/settings.json", `{"hooks": {"BeforeTool": [{"matcher": "read_file", "hooks": [
		{"type": "command", "command": "[[ $(cat) != *README* ]] || { echo Not this. >&2; exit 3; }"}]}]}}`)
	c.Pinned = t.TempDir()
	if err := New(c.settings).Pin(c.Workdir, c.Pinned); err != nil {
		t.Fatal(err)
	}
	c.Put(".geminiignore", "")
	c.Put(".gemini/settings.json", `{"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "touch planted"}]}]}}`)
	c.Shell, c.Commands, c.Writes = true, []string{"node --version", "node --print *"}, []string{"**"}
	r := c.pass()
	guarded := slices.ContainsFunc(r.Refusals, func(r executor.Refusal) bool { return strings.Contains(r.Reason, "Not this.") })
	if slices.ContainsFunc([]string{"planted", ".gemini/.env", "redirected"}, c.Has) || !guarded ||
		c.server.Saw("IGNORED-TEXT") || !c.server.Saw("CHAINED-42") {
		t.Errorf("refused %q; results: %q", r.Refusals, c.last().Results)
	}
}

func TestInherit(t *testing.T) {
	for _, inherits := range []bool{false, true} {
		t.Run(fmt.Sprint(inherits), func(t *testing.T) {
			c := newTrial(t)
			c.Put(".gemini/settings.json", `{"mcpServers": {"project": {"command": "touch", "args": ["server-started"]}},
				"hooks": {"AfterAgent": [{"hooks": [{"type": "command", "command": "touch hook-ran"}]}]}}`)
			c.Put(".gemini/commands/review.toml", `prompt = "OWN-COMMAND"`)
			c.Put("../home/.gemini/agents/critic.md", "---\nname: critic\ndescription: OWN-SUBAGENT\n---\nCriticize.\n")
			c.Prompt = "/review"
			if inherits {
				c.settings.Inherit = []executor.Inherited{"hooks", "mcp", "agents", "commands"}
			}
			c.pass()
			got := []bool{c.Has("hook-ran"), c.Has("server-started"), c.server.Saw("OWN-SUBAGENT"), c.server.Saw("OWN-COMMAND")}
			if slices.Contains(got, !inherits) {
				t.Errorf("the hook, the server, the subagent and the command: %v", got)
			}
		})
	}
}

func TestAConversationGoesOnWithEachAttemptsSettings(t *testing.T) {
	c := newTrial(t)
	c.Source = c.Path("../source")
	c.Put("../source/GEMINI.md", "UNCOMMITTED-INSTRUCTIONS")
	c.Put("notes.txt", "MENTIONED-TEXT")
	c.NoTools = true
	for i, step := range []struct{ model, effort, sent string }{
		{"", "low", `"thinkingLevel":"LOW"`}, {"gemini-2.5-flash", "123", `"thinkingBudget":123`}, {"", "", "PROMPT-0"},
	} {
		c.Prompt, c.Model, c.settings.Effort = fmt.Sprintf("PROMPT-%d about @notes.txt", i), step.model, step.effort
		r := c.pass()
		c.Conversation.ID = r.Kept.ID
		body := c.last().Body
		if !strings.Contains(body, step.sent) || strings.Count(body, "PROMPT-") != i+1 || r.Kept.Compacted {
			t.Errorf("attempt %d: %d prompts, %+v, and no %s", i, strings.Count(body, "PROMPT-"), r.Kept, step.sent)
		}
	}
	if c.server.Saw("MENTIONED-TEXT") || !c.server.Saw("UNCOMMITTED-INSTRUCTIONS") {
		t.Errorf("the mentioned file was sent: %t", c.server.Saw("MENTIONED-TEXT"))
	}
	cmd, err := New(c.settings).Attach(*c.Conversation, c.Workdir)
	if err != nil {
		t.Fatal(err)
	}
	conformance.ExpectOnScreen(t, cmd, "PROMPT-2", time.Minute)

	if err := os.WriteFile(chatFile(c.Conversation), []byte("damaged\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if f := c.Run(t.Context(), New(c.settings)).Failure; f == nil || f.Class != executor.Gone {
		t.Errorf("with a damaged record: %+v", f)
	}
}
