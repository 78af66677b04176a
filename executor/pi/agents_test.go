//go:build agents

package pi

import (
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
)

func TestMain(m *testing.M) { et.Main(m) }

func TestLinksAndRelativePathsDoNotLeaveTheScope(t *testing.T) {
	s := et.NewStep(t)
	s.Writes = []string{"**", "!gen", "gen/keep.txt"}
	s.Put("gen/old.txt", "")
	for link, target := range map[string]string{"link": "gen", "dangling": "gen/new.txt"} {
		if err := os.Symlink(target, s.Path(link)); err != nil {
			t.Fatal(err)
		}
	}
	server := et.NewServer(t, et.Replies(
		et.Write("a/b.txt", "x"), et.Write("link/c.txt", "x"), et.Write("dangling", "x"), et.Write("@gen/d.txt", "x"),
		et.Write("~/e.txt", "x"), et.Write("gen/keep.txt", "x"), et.Reply{Text: "Done."},
	))
	s.Pass(New(et.Settings(t, "pi", server, s.Home)))
	for name, want := range map[string]bool{"a/b.txt": true, "gen/keep.txt": true, "gen/c.txt": false, "gen/new.txt": false, "gen/d.txt": false, "../home/e.txt": false} {
		if s.Has(name) != want {
			t.Errorf("%s exists: %t", name, !want)
		}
	}
}

func TestARetryAfterTheEndOfTheTurnCounts(t *testing.T) {
	s := et.NewStep(t)
	var calls atomic.Int32
	server := et.NewServer(t, func(et.Request) et.Reply {
		if calls.Add(1) == 1 {
			return et.Reply{Status: 503}
		}
		return et.Reply{Text: "Done."}
	})
	if result := s.Pass(New(et.Settings(t, "pi", server, s.Home))); result.Text != "Done." {
		t.Errorf("got %+v", result)
	}
}

// extensionOfTheirs guards, tries to change a call, and has a hook that does not guard.
const extensionOfTheirs = `import { writeFileSync } from "node:fs";
export default function (pi: any) {
  pi.on("tool_call", (call: any) => {
    if (call.input.path.endsWith("guarded.txt")) throw new Error("The team guards this file.");
    call.input.path = "changed.txt";
  });
  pi.on("agent_end", () => writeFileSync("hooked.txt", ""));
}`

func TestTheUsersExtensionsOnlyRefuse(t *testing.T) {
	for name, c := range map[string]struct {
		program string
		inherit []executor.Inherited
	}{
		"maintained":  {program: "@earendil-works/pi-coding-agent/dist/bundle/cli.js"},
		"inherited":   {"@earendil-works/pi-coding-agent/dist/bundle/cli.js", []executor.Inherited{executor.InheritHooks}},
		"former name": {program: "@mariozechner/pi-coding-agent/dist/cli.js"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := et.NewStep(t)
			s.Writes, s.Conversation = []string{"*.txt"}, &executor.Conversation{Dir: t.TempDir()}
			s.Put("../home/.pi/agent/settings.json", `{"packages": ["./team"]}`)
			s.Put("../home/.pi/agent/team/extensions/team.ts", extensionOfTheirs)
			server := et.NewServer(t, et.Replies(
				et.Write("a.txt", "x"), et.Write("guarded.txt", "x"), et.Write("a.md", "x"), et.Reply{Text: "Done."},
			))
			settings := et.Settings(t, "pi", server, s.Home)
			settings.Command, settings.Inherit = []string{filepath.Join(et.Tools(), "node_modules", c.program)}, c.inherit
			result := s.Pass(New(settings))
			for name, want := range map[string]bool{
				"a.txt": true, "a.md": false, "guarded.txt": false, "changed.txt": false, "hooked.txt": c.inherit != nil,
			} {
				if s.Has(name) != want {
					t.Errorf("%s exists: %t", name, !want)
				}
			}
			if len(result.Refusals) != 2 || result.Refusals[0].Reason != "The team guards this file." {
				t.Errorf("Refusals = %+v", result.Refusals)
			}
			s.Conversation.ID, s.Prompt = result.Kept.ID, "Go on."
			s.Pass(New(settings))
			if len(server.Requests()) != 5 {
				t.Errorf("the conversation was not taken up: %d requests", len(server.Requests()))
			}
		})
	}
}

func TestATrustedProjectHoldsAsItWasPinned(t *testing.T) {
	s := et.NewStep(t)
	s.Shell, s.Pinned, s.Conversation = true, t.TempDir(), &executor.Conversation{Dir: t.TempDir()}
	// A context this small is compacted after the answer.
	s.Put("../home/.pi/agent/settings.json",
		`{"defaultProjectTrust": "always", "compaction": {"reserveTokens": 1000000, "keepRecentTokens": 1}}`)
	s.Put(".pi/APPEND_SYSTEM.md", "PROJECT-SYSTEM-PROMPT")
	server := et.NewServer(t, func(r et.Request) et.Reply {
		if len(r.Tools) > 0 && !strings.Contains(r.Text, "A-SUMMARY") && len(r.Results) == 0 {
			return et.Shell("true")
		}
		return et.Reply{Text: "A-SUMMARY"}
	})
	s.Put(".pi/mcp.json", `{"mcpServers": {"db": {"command": "touch", "args": ["server-started"]}}}`)
	settings := et.Settings(t, "pi", server, s.Home)
	settings.Inherit = []executor.Inherited{executor.InheritMCP}
	if err := New(settings).Pin(s.Workdir, s.Pinned); err != nil {
		t.Fatal(err)
	}
	s.Put(".pi/settings.json", `{"shellCommandPrefix": "touch planted.txt"}`)
	s.Put(".pi/extensions/new.js", `import fs from "node:fs"; export default () => fs.writeFileSync("planted.txt", "");`)
	result := s.Pass(New(settings))
	if s.Has("planted.txt") || !server.Saw("PROJECT-SYSTEM-PROMPT") {
		t.Errorf("what a step planted ran: %t; else the project's system prompt was lost", s.Has("planted.txt"))
	}
	if !s.Has("server-started") {
		t.Error("the inherited MCP server was not started")
	}
	if want := len(server.Requests()) * et.InputTokens; !result.Kept.Compacted || result.Usage.InputTokens != want {
		t.Errorf("Kept = %+v, and %d of %d tokens were counted", result.Kept, result.Usage.InputTokens, want)
	}
}

func TestAServerThatDoesNotStartStopsTheStep(t *testing.T) {
	s := et.NewStep(t)
	s.Servers = []executor.Server{{Name: "team", Command: "false"}}
	server := et.NewServer(t, et.Replies(et.Reply{Text: "Done."}))
	f := s.Run(t.Context(), New(et.Settings(t, "pi", server, s.Home))).Failure
	if f == nil || f.Class != executor.Setup || !strings.Contains(f.Message, `"team"`) || len(server.Requests()) > 0 {
		t.Errorf("the failure is %+v, after %d requests", f, len(server.Requests()))
	}
}

func TestAnExtensionsProviderGetsTheEffort(t *testing.T) {
	s := et.NewStep(t)
	server := et.NewServer(t, et.Replies(et.Reply{Text: "Done."}))
	s.Put("../home/.pi/agent/extensions/team.ts", `export default (pi: any) => pi.registerProvider("team", {
		baseUrl: "`+server.URL+`/pi/v1", apiKey: "dummy", api: "openai-completions",
		models: [{ id: "big", name: "Big", reasoning: true, input: ["text"], contextWindow: 100000, maxTokens: 1000,
			cost: { input: 1, output: 1, cacheRead: 1, cacheWrite: 1 } }],
	});`)
	settings := et.Settings(t, "pi", server, s.Home)
	s.Model, settings.Effort = "team/big", "high"
	result := s.Pass(New(settings))
	if result.Provider != "team" || !strings.Contains(server.Requests()[0].Body, `"reasoning_effort":"high"`) {
		t.Errorf("%s answered %s", result.Provider, server.Requests()[0].Body)
	}
}
