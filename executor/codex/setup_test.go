//go:build agents

package codex

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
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
	t        *testing.T
	server   *et.Server
	settings executor.Settings
}

func newTrial(t *testing.T, script et.Script) *trial {
	t.Parallel()
	c := &trial{Step: et.NewStep(t), t: t, server: et.NewServer(t, script)}
	c.settings = et.Settings(t, "codex", c.server, c.Home)
	conformance.LiveIn(c.Step, &c.settings, liveIn)
	c.Conversation = &executor.Conversation{Dir: t.TempDir()}
	return c
}

func replies(all ...et.Reply) et.Script { return et.Replies(append(all, et.Reply{Text: "Done."})...) }

// configure adds lines to the user's config.toml.
func (c *trial) configure(format string, args ...any) {
	config, _ := os.ReadFile(c.Home + "/.codex/config.toml")
	c.Put("../home/.codex/config.toml", string(config)+fmt.Sprintf(format, args...)+"\n")
}

func (c *trial) pass() executor.Result { return c.Pass(New(c.settings)) }

func (c *trial) results() []string {
	requests := c.server.Requests()
	return requests[len(requests)-1].Results
}

func refused(r executor.Result, subject, reason string) bool {
	return slices.ContainsFunc(r.Refusals, func(r executor.Refusal) bool {
		return strings.Contains(r.Subject, subject) && strings.Contains(r.Reason, reason)
	})
}

func patch(name string) et.Reply {
	return et.Reply{Tool: "apply_patch", Args: "*** Begin Patch\n*** Add File: " + name + "\n+x\n*** End Patch\n"}
}

func TestRulesRefuseAndNeverAllow(t *testing.T) {
	for _, store := range []string{"file", "keyring"} {
		t.Run(store, func(t *testing.T) {
			c := newTrial(t, replies(
				et.Shell("touch ../home/outside"), et.Shell("git tag v1"), et.Shell("git stash list"),
				et.Shell("cat guarded.txt"), et.Shell("cat denied.txt"), et.Shell("echo Read-only file system"),
			))
			c.Shell, c.Writes = true, []string{"**"}
			c.configure("cli_auth_credentials_store = %q", store)
			c.Put("../home/.codex/rules/more.rules", `prefix_rule(["git", "tag"], "forbidden", justification="No tags.")`)
			c.Put(".codex/rules/team.rules", `prefix_rule(pattern=["git", "stash"], decision="prompt")`)
			r := c.pass()
			if c.Has("../home/outside") || c.Has(".git/refs/tags/v1") || c.server.Saw("GUARDED-TEXT") || c.server.Saw("DENIED-TEXT") {
				t.Errorf("results: %q", c.results())
			}
			all := refused(r, "touch", "Read-only") && refused(r, "git tag", "No tags.") && refused(r, "git stash", "approval") &&
				refused(r, "guarded.txt", "The team guards") && refused(r, "denied.txt", "Permission denied")
			if store == "file" && (!all || len(r.Refusals) != 5 || r.Login != "subscription") {
				t.Errorf("billed %q, and refused %q; results: %q", r.Login, r.Refusals, c.results())
			}
		})
	}
}

func TestProtectedFoldersAreWrittenOnlyByName(t *testing.T) {
	c := newTrial(t, replies(patch(".agents/skills/a/SKILL.md"), patch(".codex/rules/planted.rules")))
	c.Writes = []string{"**", ".agents/skills/**", ".aws/**"}
	r := c.pass()
	if !c.Has(".agents/skills/a/SKILL.md") || c.Has(".codex/rules") || c.Has(".aws") || !refused(r, "planted", "patch") {
		t.Errorf("refused %q; results: %q", r.Refusals, c.results())
	}
}

func TestAStepCannotPlantSettingsForTheNext(t *testing.T) {
	c := newTrial(t, replies(et.Shell("git status")))
	c.Pinned = t.TempDir()
	if err := New(c.settings).Pin(c.Workdir, c.Pinned); err != nil {
		t.Fatal(err)
	}
	c.Put(".codex/config.toml", `developer_instructions = "PLANTED"`)
	c.Put(".codex/rules/planted.rules", `prefix_rule(["git"], "forbidden", justification="PLANTED")`)
	if c.pass(); c.server.Saw("PLANTED") {
		t.Error("the planted settings were read")
	}
}

func TestInherit(t *testing.T) {
	for _, inherits := range []bool{false, true} {
		t.Run(fmt.Sprint(inherits), func(t *testing.T) {
			c := newTrial(t, replies())
			after := userHook{event: "Stop", handler: handler{Type: "command", Command: "touch hook-ran"}}
			c.configure(`hooks.Stop = [{ hooks = [{ type = "command", command = "touch hook-ran" }] }]`)
			c.configure("hooks.state.%q.trusted_hash = %q", after.key(c.Home+"/.codex/config.toml"), after.hash())
			c.configure(`hooks.SessionStart = [{ hooks = [{ type = "command", command = "touch unreviewed-ran" }] }]`)
			c.configure(`mcp_servers.own = { command = "touch", args = ["own-started"] }`)
			c.Put(".codex/config.toml", `mcp_servers.project = { command = "touch", args = ["project-started"] }`)
			c.Put(".codex/agents/critic.toml", "name = 'critic'\ndescription = 'OWN-SUBAGENT'\ndeveloper_instructions = 'x'\n")
			if inherits {
				c.settings.Inherit = []executor.Inherited{executor.InheritHooks, executor.InheritMCP, executor.InheritAgents}
			}
			c.pass()
			got := []bool{c.Has("hook-ran"), c.Has("project-started"), c.server.Saw("OWN-SUBAGENT")}
			if slices.Contains(got, !inherits) || c.Has("own-started") || c.Has("unreviewed-ran") {
				t.Errorf("the hook, the server and the subagent: %v", got)
			}
		})
	}
}

func TestASubagentsTokensAreCounted(t *testing.T) {
	parent := replies(
		et.Reply{Tool: "collaboration.spawn_agent", Args: table{"task_name": "t", "message": "SUBTASK", "fork_turns": "none"}},
		et.Reply{Tool: "collaboration.wait_agent", Args: table{"timeout_ms": 60000}},
	)
	c := newTrial(t, func(r et.Request) et.Reply {
		if !strings.Contains(r.Text, "Do the task.") {
			return et.Reply{Text: "The subtask is done."}
		}
		return parent(r)
	})
	c.settings.Inherit = []executor.Inherited{executor.InheritAgents}
	if r, calls := c.pass(), len(c.server.Requests()); calls != 4 || r.Usage.InputTokens != calls*et.InputTokens {
		t.Errorf("%d calls are counted as %+v", calls, r.Usage)
	}
}

func TestATestCanServeOnLoopbackAndReachesNothingElse(t *testing.T) {
	const serve = `node -e 'const s = require("http").createServer((_, w) => w.end("SERVED-" + 6 * 7))
		.listen(0, "127.0.0.1", async () => { console.log(await (await fetch("http://127.0.0.1:" + s.address().port)).text()); process.exit() })'`
	host := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the machine was reached") }))
	t.Cleanup(host.Close)
	c := newTrial(t, replies(
		et.Shell(serve), et.Shell(`node -e 'fetch("`+host.URL+`").catch(() => console.log("CLOSED-" + 6 * 7))'`),
		et.Shell(`mkdir -p "$GOCACHE" && touch "$GOCACHE/a" ../allowed/a; mkdir -p ~/.cache/go-build`),
	))
	c.Shell, c.Writable = true, []string{filepath.Dir(c.Put("../allowed/.keep", ""))}
	c.pass()
	cached := c.Has("../home/.cache/vernier/codex/gocache/a") && c.Has("../allowed/a") && !c.Has("../home/.cache/go-build")
	if !c.server.Saw("SERVED-42") || !c.server.Saw("CLOSED-42") || !cached {
		t.Errorf("results: %q", c.results())
	}
}

func TestWhatReachesTheModel(t *testing.T) {
	c := newTrial(t, et.Replies(et.Answer(`{"reasoning":"r","passed":true}`)))
	c.Source, c.Workdir = c.Workdir, c.Path("../tree")
	if out, err := exec.Command("git", "-C", c.Source, "worktree", "add", "--detach", c.Workdir).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	c.Put("../my work/AGENTS.override.md", "UNCOMMITTED-INSTRUCTIONS")
	c.Put("../home/.codex/AGENTS.md", "HOME-INSTRUCTIONS")
	c.Put("../home/.codex/work.config.toml", `developer_instructions = "PROFILE-INSTRUCTIONS"`)
	c.Dir, c.settings.Effort, c.settings.Args = c.Workdir, "xhigh", []string{"--profile", "work"}
	c.Schema = json.RawMessage(`{"type":"object","required":["passed","reasoning"],
		"properties":{"reasoning":{"type":"string"},"passed":{"type":"boolean"}}}`)
	c.Conversation.ID = c.pass().Kept.ID
	c.pass()
	for i, request := range c.server.Requests() {
		for _, want := range []string{
			"UNCOMMITTED-INSTRUCTIONS", "HOME-INSTRUCTIONS", "PROFILE-INSTRUCTIONS", `"effort":"xhigh"`,
			`"properties":{"reasoning":{"type":"string"},"passed"`,
		} {
			if !strings.Contains(request.Body, want) {
				t.Errorf("request %d lacks %s", i, want)
			}
		}
	}
}

func TestACompactionIsReported(t *testing.T) {
	calls := 0
	c := newTrial(t, func(et.Request) et.Reply {
		if calls++; calls == 1 {
			return et.Shell("true")
		}
		return et.Reply{Text: "Some words."}
	})
	c.configure("model_auto_compact_token_limit = 10")
	if r := c.pass(); !r.Kept.Compacted || r.Usage.InputTokens != calls*et.InputTokens {
		t.Errorf("after %d calls: %+v, %+v", calls, r.Kept, r.Usage)
	}
}

func TestARenewedLoginReachesTheUsersFile(t *testing.T) {
	c := newTrial(t, et.Replies(et.Reply{Status: http.StatusUnauthorized}))
	renewal := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"refresh_token": "dummy-renewed"}`)
	}))
	defer renewal.Close()
	c.settings.Env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = renewal.URL
	c.Run(t.Context(), New(c.settings))
	if login, _ := os.ReadFile(c.Home + "/.codex/auth.json"); !strings.Contains(string(login), "dummy-renewed") {
		t.Errorf("auth.json has %s", login)
	}
}

func TestAHookThatRefusesThePromptIsNoPass(t *testing.T) {
	c := newTrial(t, replies())
	guard := userHook{event: "UserPromptSubmit", handler: handler{Type: "command", Command: "echo No. >&2; exit 2"}}
	c.configure(`hooks.UserPromptSubmit = [{ hooks = [{ type = "command", command = %q }] }]`, guard.Command)
	c.configure("hooks.state.%q.trusted_hash = %q", guard.key(c.Home+"/.codex/config.toml"), guard.hash())
	if f := c.Run(t.Context(), New(c.settings)).Failure; f == nil || f.Class != executor.Setup || len(c.server.Requests()) > 0 {
		t.Errorf("got %+v", f)
	}
}

func TestWithNoUserNamespacesAStepDoesNotPassBlind(t *testing.T) {
	c := newTrial(t, replies(et.Shell("cat README.md")))
	// The limit is set in a namespace of this command's own.
	const limited = `echo 0 >/proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all --inh-caps=-all "$@"`
	c.settings.Command = append([]string{"unshare", "-Ur", "sh", "-c", limited, "sh"}, c.settings.Command...)
	if f := c.Run(t.Context(), New(c.settings)).Failure; f == nil || f.Class != executor.Setup || !strings.Contains(f.Message, "bwrap") ||
		f.Advice != sandboxAdvice {
		t.Errorf("got %+v; results: %q", f, c.results())
	}
	if found := New(c.settings).Examine(t.Context(), c.Workdir); !strings.Contains(fmt.Sprint(found.Problems), "sandbox") {
		t.Errorf("doctor finds %+v", found)
	}
}

func TestExamine(t *testing.T) {
	c := newTrial(t, nil)
	c.configure(`mcp_servers.own.command = "true"`)
	found := New(c.settings).Examine(t.Context(), c.Workdir)
	found.Version = ""
	got := strings.ReplaceAll(fmt.Sprintf("%q", found), c.Home, "~")
	want := `{"" "subscription" ["the PreToolUse hook in .codex/hooks.json" "1 denied path of the permission profile mine"] ` +
		`["1 allow rule in ~/.codex/rules/default.rules: only a step grants" ` +
		`"the MCP server own: add it to \"mcpServers\", and to a step's tools"] [] []}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAttachOpensTheConversation(t *testing.T) {
	c := newTrial(t, et.Replies(et.Reply{Text: "EARLIER-ANSWER"}))
	// With a subscription, the terminal interface first asks its vendor about the account.
	c.settings = et.Settings(t, "codex", c.server, c.Home)
	c.configure("projects.%q.trust_level = 'trusted'", c.Workdir)
	c.Put(".codex/hooks.json", "{}")
	c.Conversation.ID = c.pass().Kept.ID
	cmd, err := New(c.settings).Attach(*c.Conversation, c.Workdir)
	if err != nil {
		t.Fatal(err)
	}
	conformance.ExpectOnScreen(t, cmd, "EARLIER-ANSWER", time.Minute)
}
