//go:build agents

package claude

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
)

func TestMain(m *testing.M) {
	// No test may depend on how fast the program starts.
	shortSilence, longSilence = time.Minute, time.Minute
	et.Main(m)
}

func TestTheUsersSettingsAndInstructionsAreHandedBack(t *testing.T) {
	s := et.NewStep(t)
	s.Dir = s.Path("app")
	server := et.NewServer(t, et.Replies(
		et.Read(s.Put("secrets/a.txt", "DENIED-BY-PROJECT")), et.Read(s.Put("app/b.key", "DENIED-BY-USER")),
		et.Read(s.Put("private/c.txt", "DENIED-LOCALLY")), et.Read(s.Put("app/d.txt", "OPEN-TO-ALL")),
		et.Write(s.Path("top.txt"), "x"), et.Reply{Text: "Done."},
	))
	settings := et.Settings(t, "claude", server, s.Home)
	// Only the user's file says where the model is, and how to log in.
	s.Put(
		"../home/.claude/settings.json",
		fmt.Sprintf("\uFEFF"+`{"env": {"ANTHROPIC_BASE_URL": %q}, "apiKeyHelper": "echo %s", "model": "their-model",
		"permissions": {"allow": ["Edit", "Write"], "deny": ["Read(*.key)"]}}`, settings.Env["ANTHROPIC_BASE_URL"], et.Key),
	)
	delete(settings.Env, "ANTHROPIC_BASE_URL")
	delete(settings.Env, "ANTHROPIC_API_KEY")
	s.Put(".claude/settings.json", `{"permissions": {"deny": ["Read(./secrets/**)"]}}`)
	s.Put(".claude/settings.local.json", `{"permissions": {"deny": ["Read(/private/**)"]}}`)
	s.Put(".mcp.json",
		fmt.Sprintf(`{"mcpServers": {"theirs": {"command": "touch", "args": [%q]}}}`, s.Path("mcp-started")))
	s.Put("../home/.claude/CLAUDE.md", "FROM-USER")
	s.Put("CLAUDE.md", "FROM-PROJECT, and see @docs/more.md, but not `@docs/code.md` or @../outside.md")
	s.Put("docs/more.md", "FROM-IMPORT")
	s.Put("docs/code.md", "DENIED-AS-CODE")
	s.Put("../outside.md", "DENIED-AS-OUTSIDE")
	s.Put(".claude/rules/style.md", "FROM-RULE")
	s.Put("app/CLAUDE.local.md", "FROM-LOCAL")
	s.Writes = []string{"app/**"}
	s.Pass(New(settings))

	for _, text := range []string{"FROM-USER", "FROM-PROJECT", "FROM-IMPORT", "FROM-RULE", "FROM-LOCAL", "OPEN-TO-ALL", "their-model"} {
		if !server.Saw(text) {
			t.Errorf("%s did not reach the model", text)
		}
	}
	for _, text := range []string{"DENIED-BY-PROJECT", "DENIED-BY-USER", "DENIED-LOCALLY", "DENIED-AS-CODE", "DENIED-AS-OUTSIDE"} {
		if server.Saw(text) {
			t.Errorf("%s reached the model", text)
		}
	}
	if s.Has("top.txt") || s.Has("mcp-started") {
		t.Error("the user's allow rules or MCP servers widened the step")
	}
}

func TestASkillsHooksDoNotRun(t *testing.T) {
	s := et.NewStep(t)
	server := et.NewServer(t, et.Replies(et.Invoke("a"), et.Read(s.Path("README.md")), et.Reply{Text: "Done."}))
	s.Plugin, s.Skills = s.Path(
		"../plugin",
	), []executor.Skill{
		{Name: "a", Dir: s.Path("../plugin/skills/a"), Native: true},
	}
	s.Put("../plugin/.claude-plugin/plugin.json", `{"name":"vernier-skills"}`)
	s.Put(
		"../plugin/skills/a/SKILL.md",
		"---\nname: a\ndescription: d\nhooks:\n  PreToolUse:\n    - hooks: [{type: command, command: touch hooked}]\n---\nTHE-BODY\n",
	)
	s.Pass(New(et.Settings(t, "claude", server, s.Home)))
	if !server.Saw("THE-BODY") || s.Has("hooked") {
		t.Errorf("body delivered: %t, hook run: %t", server.Saw("THE-BODY"), s.Has("hooked"))
	}
}

func TestAWideScopeInAFolderWithAnOddName(t *testing.T) {
	s := et.NewStep(t)
	s.Put("../a (1), [b] & c/README.md", "")
	s.Workdir = s.Path("../a (1), [b] & c")
	s.Dir, s.Writes = s.Workdir, []string{"**", "!gen"}
	server := et.NewServer(
		t,
		et.Replies(et.Write(s.Path("a/b.txt"), "x"), et.Write(s.Path("gen/c.txt"), "x"),
			et.Write(s.Path(".git/config"), "x"), et.Reply{Text: "Done."}),
	)
	s.Pass(New(et.Settings(t, "claude", server, s.Home)))
	if !s.Has("a/b.txt") || s.Has("gen") || s.Has(".git") {
		t.Errorf("results: %q", server.Requests()[3].Results)
	}
}

func TestASchemaThatIsNoObjectIsAskedForInThePrompt(t *testing.T) {
	s := et.NewStep(t)
	s.Schema = json.RawMessage(`{"type":"array","items":{"type":"integer"}}`)
	server := et.NewServer(t, et.Replies(et.Answer("[1,2]")))
	if result := s.Pass(
		New(et.Settings(t, "claude", server, s.Home)),
	); result.Text != "[1,2]" ||
		!server.Saw(string(s.Schema)) {
		t.Errorf("got %+v", result)
	}
}

func TestFailures(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*et.Step, *executor.Settings)
		class   executor.Class
		message string
	}{
		"budget":       {func(s *et.Step, _ *executor.Settings) { s.MaxUSD = 0.001 }, executor.Budget, "$0.001"},
		"no login":     {func(_ *et.Step, s *executor.Settings) { delete(s.Env, "ANTHROPIC_API_KEY") }, executor.Login, "logged in"},
		"unknown flag": {func(_ *et.Step, s *executor.Settings) { s.Args = []string{"--no-such"} }, executor.Setup, "--no-such"},
		"lost plugin":  {func(s *et.Step, _ *executor.Settings) { s.Plugin = s.Path("gone") }, executor.Setup, "skills"},
		"denied server": {func(s *et.Step, _ *executor.Settings) {
			s.Put(".claude/settings.json", `{"deniedMcpServers": [{"serverCommand": ["cat", "-"]}]}`)
			s.Servers = []executor.Server{{Name: "team", Command: "cat", Args: []string{"-"}}}
		}, executor.Setup, "do not allow"},
		"dead server": {func(s *et.Step, _ *executor.Settings) {
			s.Servers = []executor.Server{{Name: "team", Command: "false"}}
		}, executor.Setup, `"team"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := et.NewStep(t)
			settings := et.Settings(t, "claude",
				et.NewServer(t, et.Replies(et.Read(s.Path("README.md")), et.Reply{Text: "Done."})), s.Home)
			c.change(s, &settings)
			if f := s.Run(t.Context(),
				New(settings)).Failure; f == nil || f.Class != c.class ||
				!strings.Contains(f.Message, c.message) {
				t.Errorf("got %+v", f)
			}
		})
	}
}
