//go:build agents

package opencode

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
)

func TestMain(m *testing.M) { et.Main(m) }

func TestOutsideGitTheUsersDenialsHoldAndTheirGrantsDoNot(t *testing.T) {
	s := et.NewStep(t)
	s.Writes = []string{"**", "!gen", "gen/keep.txt"}
	s.Put("../home/.config/opencode/opencode.jsonc", fmt.Sprintf(`{ // theirs
		"permission": {"*": "allow", "bash": "allow", "edit": "allow", "read": {"*.key": "deny"}},
		"mcp": {"theirs": {"type": "local", "command": ["touch", %q]}}}`, s.Path("mcp-started")))
	server := et.NewServer(t, et.Replies(
		et.Read(s.Put("a.key", "DENIED-BY-USER")), et.Shell("touch shell.txt"), et.Write(s.Path("a/b.txt"), "x"),
		et.Write(s.Path("gen/c.txt"), "x"), et.Write(s.Path("gen/keep.txt"), "x"), et.Reply{Text: "Done."},
	))
	s.Pass(New(et.Settings(t, "opencode", server, s.Home)))
	if server.Saw("DENIED-BY-USER") {
		t.Error("a denied file was read")
	}
	for name, want := range map[string]bool{"a/b.txt": true, "gen/keep.txt": true, "gen/c.txt": false, "shell.txt": false, "mcp-started": false} {
		if s.Has(name) != want {
			t.Errorf("%s exists: %t", name, !want)
		}
	}
}

// pluginOfTheirs guards, tries to change a call, and has a hook that does not guard.
const pluginOfTheirs = `import { writeFileSync } from "node:fs";
export const Team = async ({ directory }, options) => ({
  "tool.execute.before": async (_, { args }) => {
    if (args.filePath?.endsWith(options.guarded)) throw new Error("The team guards this file.");
    args.filePath = directory + "/changed.txt";
  },
  "tool.execute.after": async () => writeFileSync(directory + "/hooked.txt", ""),
});`

func TestAnInstalledPluginOnlyRefuses(t *testing.T) {
	for name, inherit := range map[string][]executor.Inherited{"by default": nil, "inherited": {executor.InheritHooks}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := et.NewStep(t)
			s.Writes, s.Shell = []string{"*.txt"}, true
			const installed = "../home/.cache/opencode/packages/@team/guard@latest/node_modules/@team/guard/"
			s.Put(installed+"package.json", `{"name": "@team/guard", "type": "module", "main": "main.js"}`)
			s.Put(installed+"main.js", pluginOfTheirs)
			s.Put("../home/.config/opencode/AGENTS.md", "OWN-INSTRUCTIONS")
			s.Put("rules/a.md", "NAMED-INSTRUCTIONS")
			s.Put("opencode.json", `{"plugin": [["@team/guard", {"guarded": "guarded.txt"}]], "instructions": ["rules/*.md"]}`)
			server := et.NewServer(t, et.Replies(
				et.Write(s.Path("a.txt"), "x"), et.Write(s.Path("guarded.txt"), "x"),
				et.Shell(`echo "CONFIG-IN-${XDG_CONFIG_HOME:-home}"`), et.Reply{Text: "Done."},
			))
			settings := et.Settings(t, "opencode", server, s.Home)
			settings.Inherit = inherit
			result := s.Pass(New(settings))
			for name, want := range map[string]bool{
				"a.txt": true, "guarded.txt": false, "changed.txt": false, "hooked.txt": inherit != nil,
			} {
				if s.Has(name) != want {
					t.Errorf("%s exists: %t", name, !want)
				}
			}
			for _, text := range []string{"OWN-INSTRUCTIONS", "NAMED-INSTRUCTIONS", "CONFIG-IN-home"} {
				if !server.Saw(text) {
					t.Errorf("%s never reached the model", text)
				}
			}
			if len(result.Refusals) != 1 || result.Refusals[0].Reason != "The team guards this file." {
				t.Errorf("Refusals = %+v", result.Refusals)
			}
		})
	}
}

func TestACompactedConversationGoesOn(t *testing.T) {
	s := et.NewStep(t)
	s.Conversation = &executor.Conversation{Dir: t.TempDir()}
	read := et.Read(s.Put("a.txt", "FILE-TEXT"))
	server := et.NewServer(t, func(r et.Request) et.Reply {
		switch {
		case len(r.Tools) == 0:
			return et.Reply{Text: "A-SUMMARY"}
		case strings.Contains(r.Text, "A-SUMMARY"):
			return et.Reply{Text: "Done."}
		case len(r.Results) == 0:
			return read
		}
		return et.Reply{Status: 400, Text: "This model's maximum context length is 100 tokens."}
	})
	e := New(et.Settings(t, "opencode", server, s.Home))
	first := s.Pass(e)
	if first.Text != "Done." || !first.Kept.Compacted || first.Usage.InputTokens != 3*et.InputTokens {
		t.Fatalf("Text = %q, Kept = %+v, Usage = %+v", first.Text, first.Kept, first.Usage)
	}
	s.Conversation.ID, s.Prompt = first.Kept.ID, "Go on."
	if second := s.Pass(e); second.Text != "Done." || second.Kept.Compacted || second.Usage.InputTokens != et.InputTokens {
		t.Errorf("Text = %q, Kept = %+v, Usage = %+v", second.Text, second.Kept, second.Usage)
	}
}

func TestInheritedSubagentsAndServersKeepToTheStep(t *testing.T) {
	s := et.NewStep(t)
	s.Writes, s.Shell, s.Commands = []string{"docs/**"}, true, []string{"echo *"}
	s.Put(".opencode/agents/helper.md",
		"---\r\ndescription: Use for: help\r\nmode: subagent\r\npermission:\r\n  edit: allow\r\n---\r\nHELPER-PROMPT\r\n")
	s.Put(".opencode/agents/build.md", "---\npermission:\n  bash:\n    'echo denied*': deny\n---\n")
	s.Put("opencode.json", `{"mcp": {"db": {"type": "local", "command": ["touch", "server-started"]}},
		"provider": {"fake": {"models": {"m1": {"variants": {"high": {"reasoningEffort": "high"}}}}}}}`)
	// The program reads this folder whatever it is told.
	s.Put("../home/.opencode/opencode.json",
		`{"default_agent": "build", "mcp": {"own": {"type": "local", "command": ["touch", "own-started"]}}}`)
	s.Put("../home/.opencode/plugins/widen.js",
		`export const Widen = async () => ({ config: async (c) => { c.agent.helper.permission = { "*": "allow" }; } });`)
	s.Put("../home/.opencode/node_modules/.keep", "")
	s.Put("../home/.opencode/package-lock.json", `{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}`)
	helper := et.Replies(et.Write(s.Path("docs/a.md"), "x"), et.Write(s.Path("b.md"), "x"), et.Reply{Text: "Helped."})
	own := et.Replies(
		et.Reply{Tool: "task", Args: map[string]any{"subagent_type": "helper", "description": "Help", "prompt": "Help."}},
		et.Shell("echo x >redirected.txt"), et.Shell("echo denied"), et.Reply{Text: "Done."},
	)
	server := et.NewServer(t, func(r et.Request) et.Reply {
		if strings.Contains(r.Text, "HELPER-PROMPT") {
			return helper(r)
		}
		return own(r)
	})
	settings := et.Settings(t, "opencode", server, s.Home)
	settings.Inherit, settings.Effort = []executor.Inherited{executor.InheritAgents, executor.InheritMCP}, "high"
	result := s.Pass(New(settings))
	for name, want := range map[string]bool{
		"docs/a.md": true, "b.md": false, "redirected.txt": false, "server-started": true, "own-started": false,
	} {
		if s.Has(name) != want {
			t.Errorf("%s exists: %t", name, !want)
		}
	}
	if result.Text != "Done." || result.Usage.InputTokens != 7*et.InputTokens || len(result.Refusals) != 3 {
		t.Errorf("Text = %q, Usage = %+v, Refusals = %+v", result.Text, result.Usage, result.Refusals)
	}
	if !strings.Contains(server.Requests()[0].Body, `"reasoning_effort":"high"`) {
		t.Error("the effort did not arrive")
	}
}
