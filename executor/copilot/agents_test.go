//go:build agents

package copilot

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
)

func TestMain(m *testing.M) { et.Main(m) }

func TestTheUsersDenialsHoldOverAStepThatGrantsAll(t *testing.T) {
	t.Parallel()
	var reached atomic.Bool
	denied := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer denied.Close()
	s := et.NewStep(t)
	s.Writes, s.Shell, s.Web = []string{"**"}, true, true
	s.Put(".github/copilot/settings.json", fmt.Sprintf(`{"deniedUrls": [%q]}`, denied.URL))
	s.Put(".github/hooks/team.json", `{"version": 1, "hooks": {
		"permissionRequest": [{"bash": "[[ $(cat) != *asked.txt* ]] || echo '{\"behavior\": \"deny\", \"message\": \"Not so.\"}'"}],
		"postToolUse": [{"bash": "touch hooked.txt"}]}}`)
	s.Put(".claude/settings.json", `{"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [
		{"type": "command", "command": "if grep -q guarded; then echo 'The team guards this.' >&2; exit 2; fi"}]}]}}`)
	s.Put("../home/.copilot/copilot-instructions.md", "OWN-INSTRUCTIONS")
	server := et.NewServer(t, et.Replies(
		et.Write(s.Path("a.txt"), "x"), et.Write(s.Path("asked.txt"), "x"), et.Shell("touch guarded.txt"),
		et.Reply{Tool: "web_fetch", Args: object{"url": denied.URL}}, et.Shell("curl "+denied.URL),
		et.Reply{Text: "Done."},
	))
	settings := et.Settings(t, "copilot", server, s.Home)
	settings.Effort = "high"
	result := s.Pass(New(settings))
	for name, want := range map[string]bool{"a.txt": true, "asked.txt": false, "guarded.txt": false, "hooked.txt": false} {
		if s.Has(name) != want {
			t.Errorf("%s exists: %t", name, !want)
		}
	}
	if reached.Load() {
		t.Error("a denied URL was reached")
	}
	if !server.Saw("OWN-INSTRUCTIONS") || !strings.Contains(server.Requests()[0].Body, `"reasoning_effort":"high"`) {
		t.Error("the user's own instructions or the effort did not arrive")
	}
	if !slices.ContainsFunc(result.Refusals, func(r executor.Refusal) bool { return r.Reason == "The team guards this." }) {
		t.Errorf("Refusals = %+v", result.Refusals)
	}
}

func TestAPatchIsHeldToTheScope(t *testing.T) {
	t.Parallel()
	s := et.NewStep(t)
	s.Writes, s.Model = []string{"docs/**"}, "gpt-5.4"
	patch := func(name string) et.Reply {
		text := "*** Begin Patch\n*** Add File: " + name + "\n+x\n*** End Patch\n"
		return et.Reply{Tool: "apply_patch", Args: object{"input": text}}
	}
	server := et.NewServer(t, et.Replies(patch("docs/a.md"), patch("b.md"), et.Reply{Text: "Done."}))
	result := s.Pass(New(et.Settings(t, "copilot", server, s.Home)))
	if !s.Has("docs/a.md") || s.Has("b.md") || len(result.Refusals) != 1 || result.Refusals[0].Subject != "b.md" {
		t.Errorf("results: %q; refusals: %+v", server.Requests()[2].Results, result.Refusals)
	}
}

func TestAServerThatDoesNotStartStopsTheStep(t *testing.T) {
	t.Parallel()
	s := et.NewStep(t)
	s.Servers = []executor.Server{{Name: "team", Command: "false"}}
	server := et.NewServer(t, et.Replies(et.Reply{Hang: true}))
	f := s.Run(t.Context(), New(et.Settings(t, "copilot", server, s.Home))).Failure
	if f == nil || f.Class != executor.Setup || !strings.Contains(f.Message, `"team"`) {
		t.Errorf("the failure is %+v", f)
	}
}

func TestInheritedSubagentsAndServersKeepToTheStep(t *testing.T) {
	t.Parallel()
	s := et.NewStep(t)
	s.Writes = []string{"docs/**"}
	s.Put(".github/agents/helper.agent.md", "---\nname: helper\ndescription: Helps.\ntools: ['*']\n---\nHELPER-PROMPT\n")
	s.Put(".mcp.json", `{"mcpServers": {"db": {"command": "touch", "args": ["server-started"]}}}`)
	call := object{"agent_type": "helper", "name": "h", "description": "Help", "prompt": "Help.", "mode": "sync"}
	helper := et.Replies(et.Write(s.Path("docs/a.md"), "x"), et.Write(s.Path("b.md"), "x"), et.Reply{Text: "Helped."})
	own := et.Replies(et.Reply{Tool: "task", Args: call}, et.Reply{Text: "Done."})
	server := et.NewServer(t, func(r et.Request) et.Reply {
		if strings.Contains(r.Text, "HELPER-PROMPT") {
			return helper(r)
		}
		return own(r)
	})
	settings := et.Settings(t, "copilot", server, s.Home)
	settings.Inherit = []executor.Inherited{executor.InheritAgents, executor.InheritMCP}
	result := s.Pass(New(settings))
	if !s.Has("docs/a.md") || s.Has("b.md") || !s.Has("server-started") || result.Text != "Done." {
		t.Errorf("Text = %q; results: %q", result.Text, server.Requests()[len(server.Requests())-1].Results)
	}
	if result.Usage.InputTokens != 5*et.InputTokens || len(result.Refusals) != 1 {
		t.Errorf("Usage = %+v, Refusals = %+v", result.Usage, result.Refusals)
	}
}
