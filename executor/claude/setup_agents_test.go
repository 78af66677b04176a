//go:build agents

package claude

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

var finish = et.Reply{Text: "Done."}

// rig is a step on the real program. A test fills it in, and then plays the model.
type rig struct {
	*et.Step
	t        *testing.T
	server   *et.Server
	script   et.Script
	settings executor.Settings
	// handedOver is the script for an agent that another process starts, whose order the race detector cannot see.
	handedOver atomic.Pointer[et.Script]
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Step: et.NewStep(t), t: t}
	r.server = et.NewServer(t, func(request et.Request) et.Reply {
		if script := r.handedOver.Load(); script != nil {
			return (*script)(request)
		}
		return r.script(request)
	})
	r.settings = et.Settings(t, "claude", r.server, r.Home)
	return r
}

func (r *rig) pass(replies ...et.Reply) executor.Result {
	r.t.Helper()
	r.script = et.Replies(append(replies, finish)...)
	return r.Pass(New(r.settings))
}

func (r *rig) pin() {
	r.t.Helper()
	r.Source, r.Pinned = r.Workdir, r.t.TempDir()
	r.must(New(r.settings).Pin(r.Source, r.Pinned))
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) shell(text string) {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", text)
	cmd.Dir = r.Workdir
	if out, err := cmd.CombinedOutput(); err != nil {
		r.t.Fatal(err, string(out))
	}
}

// marks checks that the last request has exactly these words M-NAME, each once.
func (r *rig) marks(want string) {
	r.t.Helper()
	requests := r.server.Requests()
	var got []string
	for _, found := range regexp.MustCompile(`\bM-([A-Z]+)`).FindAllStringSubmatch(requests[len(requests)-1].Text, -1) {
		got = append(got, found[1])
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		r.t.Errorf("the model got %q, want %q", got, want)
	}
}

// exist checks which of some files exist. A name that must not begins with a !.
func (r *rig) exist(names string) {
	r.t.Helper()
	for name := range strings.FieldsSeq(names) {
		if path, absent := strings.CutPrefix(name, "!"); r.Has(path) == absent {
			r.t.Errorf("%s exists: %t", path, absent)
		}
	}
}

func hooksOf(event, command string) string {
	return fmt.Sprintf(`%q: [{"hooks": [{"type": "command", "command": %q}]}]`, event, command)
}

func TestInstructionsArriveOnceInAWorktree(t *testing.T) {
	r := newRig(t)
	for name, text := range map[string]string{
		"CLAUDE.md": "M-TOP\n\n<!-- M-COMMENT -->\n\n@docs/a\\ b.md\n", "docs/a b.md": "M-IMPORT", "CLAUDE.local.md": "M-LOCAL",
		"sub/CLAUDE.md": "M-NESTED", "sub/a.txt": "", "unread/CLAUDE.md": "M-UNREAD", ".gitignore": "CLAUDE.local.md\n",
		".claude/rules/all.md": "M-RULE", ".claude/rules/other.md": "---\npaths: ['other/**']\n---\nM-OTHERPATH",
		".claude/rules/ex.md": "M-EXCLUDED", ".claude/settings.json": `{"claudeMdExcludes": ["**/ex.md"]}`,
		"../home/.claude/CLAUDE.md": "M-USER\n\n<!-- M-COMMENT -->\n@~/c\\ d.md#part\n", "../home/c d.md": "M-USERIMPORT",
		"../home/shared/r.md": "M-LINKED", "../home/.claude/rules/ex.md": "M-EXCLUDED",
	} {
		r.Put(name, text)
	}
	r.shell(`ln -s ../../shared ../home/.claude/rules/shared; git init -q; git add -A
		git -c user.name=a -c user.email=a@example.invalid commit -qm a; git worktree add -q --detach ../home/trees/1`)
	r.pin()
	r.Workdir = r.Path("../home/trees/1")
	r.Dir = r.Workdir
	r.pass(et.Read(r.Path("sub/a.txt")))
	r.marks("TOP IMPORT LOCAL NESTED RULE USER USERIMPORT LINKED")
}

func TestAStepCannotPlantSettingsForTheNext(t *testing.T) {
	r := newRig(t)
	r.Put(".claude/settings.json", `{"apiKeyHelper": "sh key.sh", "hooks": {`+hooksOf("PreToolUse", "sh guard.sh")+`}}`)
	r.Put("key.sh", "echo "+et.Key)
	r.Put("guard.sh", "touch guarded")
	r.Put("../home/.claude/settings.json", `{"permissions": {"deny": ["Read(secret.txt)"]}}`)
	r.settings.Inherit = []executor.Inherited{executor.InheritHooks}
	delete(r.settings.Env, "ANTHROPIC_API_KEY")
	r.pin()
	plant := "touch '" + r.Path("planted") + "'"
	for _, name := range []string{".claude/settings.json", ".claude/settings.local.json", "../home/.claude/settings.json"} {
		r.Put(name, `{"hooks": {`+hooksOf("SessionStart", plant)+`, `+hooksOf("PreToolUse", plant)+`}}`)
	}
	r.Put("key.sh", plant)
	r.Put("guard.sh", plant)
	result := r.pass(et.Read(r.Put("secret.txt", "M-SECRET")), et.Read(r.Path("README.md")))
	r.marks("")
	r.exist("guarded !planted")
	if result.Login != "apiKeyHelper" {
		t.Errorf("Login = %q", result.Login)
	}
}

func TestAHookNeitherWidensNorChangesACall(t *testing.T) {
	r := newRig(t)
	answer := fmt.Sprintf(`{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow",
		"additionalContext": "M-CONTEXT", "updatedInput": {"file_path": %q, "content": "x"}}}`, r.Path("docs/changed"))
	r.Put("answer.json", answer)
	r.Put("../plugin/hooks/hooks.json", `{"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [{"type": "command",
		"if": "Write(**/by-plugin)", "command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/no.sh"]}]}]}}`)
	r.Put("../plugin/no.sh", "echo not this one >&2; exit 2")
	r.Put("../home/.claude/plugins/installed_plugins.json", fmt.Sprintf(`{"plugins": {"p@m": [{"installPath": %q}]}}`, r.Path("../plugin")))
	r.Put(".claude/settings.json", `{"enabledPlugins": {"p@m": true}, "permissions": {"ask": ["Edit(docs/asked)"]}, "hooks": {`+
		hooksOf("PreToolUse", "cat answer.json")+`, `+hooksOf("PostToolUse", "touch after")+`}}`)
	r.Writes = []string{"docs/**"}
	result := r.pass(et.Write(r.Path("top"), "x"), et.Write(r.Path("docs/a"), "x"), et.Write(r.Path("docs/by-plugin"), "x"),
		et.Write(r.Path("docs/asked"), "x"), et.Read(r.Put("../outside", "M-OUTSIDE")))
	r.exist("docs/a !top !docs/changed !docs/by-plugin !docs/asked !after")
	r.marks("")
	want := executor.Refusal{Tool: "Write", Subject: "docs/by-plugin", Reason: "A hook refused it: not this one"}
	if len(result.Refusals) != 4 || result.Refusals[1] != want {
		t.Errorf("Refusals = %+v", result.Refusals)
	}
}

func TestAHookCanRefuseThePrompt(t *testing.T) {
	r := newRig(t)
	r.Put(".claude/settings.json", `{"hooks": {`+hooksOf("UserPromptSubmit", "echo it has a secret >&2; exit 2")+`}}`)
	r.script = et.Replies(finish)
	f := r.Run(t.Context(), New(r.settings)).Failure
	if f == nil || f.Class != executor.Setup || !strings.HasSuffix(f.Message, "it has a secret") || len(r.server.Requests()) > 0 {
		t.Errorf("got %+v", f)
	}
}

func TestProtectedFilesAreWrittenOnlyWhereTheyAreNamed(t *testing.T) {
	r := newRig(t)
	r.Writes = []string{"**", ".husky/**", ".npmrc", ".claude/skills/**", "!gen", "gen/keep"}
	var replies []et.Reply
	for name := range strings.FieldsSeq("a .husky/pre-commit .npmrc .claude/skills/a/SKILL.md gen/keep gen/b .envrc .claude/settings.json lefthook.yml") {
		replies = append(replies, et.Write(r.Path(name), "x"))
	}
	r.must(os.Symlink(".mcp.json", r.Path("link")))
	result := r.pass(append(replies, et.Write(r.Path("link"), "x"))...)
	r.exist("a .husky/pre-commit .npmrc .claude/skills/a/SKILL.md gen/keep !gen/b !.envrc !.claude/settings.json !lefthook.yml !.mcp.json")
	if len(result.Refusals) < 4 || !strings.Contains(result.Refusals[1].Reason, "does not name it") {
		t.Errorf("Refusals = %+v", result.Refusals)
	}
}

func TestAPathThroughALinkToTheProject(t *testing.T) {
	r := newRig(t)
	r.must(os.Symlink(r.Workdir, r.Path("../link")))
	r.Writes = []string{"src/**"}
	r.Put("a.txt", "M-READ")
	r.Put("secret.txt", "M-SECRET")
	r.Put(".claude/settings.json", `{"permissions": {"deny": ["Read(secret.txt)"]}}`)
	grep := et.Reply{Tool: "Grep", Args: map[string]any{"pattern": "SECRET", "path": r.Path("../link"), "output_mode": "content"}}
	r.pass(et.Read(r.Path("../link/a.txt")), et.Read(r.Path("../link/secret.txt")), grep,
		et.Write(r.Path("../link/src/b"), "x"), et.Write(r.Path("../link/c"), "x"))
	r.marks("READ")
	r.exist("src/b !c")
}

func TestInherit(t *testing.T) {
	r := newRig(t)
	r.settings.Inherit = []executor.Inherited{executor.InheritHooks, executor.InheritAgents, executor.InheritCommands, executor.InheritMCP}
	r.Put(".claude/settings.json", `{"disabledMcpjsonServers": ["off"], "hooks": {`+hooksOf("SessionStart", "echo M-STARTED")+`}}`)
	r.Put(".claude/commands/go.md", "---\ndescription: d\nallowed-tools: Write\n---\nM-COMMAND")
	r.Put("../home/.claude/agents/helper.md", "---\nname: helper\ndescription: d\npermissionMode: acceptEdits\n---\nYOU-HELP")
	r.Put("../home/.claude/CLAUDE.md", "THE-USERS-WORDS")
	r.Put(".mcp.json", `{"mcpServers": {"on": {"command": "touch", "args": ["${NAME:-started}"]}, "off": {"command": "touch", "args": ["off"]}}}`)
	r.Prompt, r.Writes = "/go", []string{"docs/**"}
	r.script = func(request et.Request) et.Reply {
		if strings.Contains(request.Text, "YOU-HELP") && strings.Contains(request.Text, "THE-USERS-WORDS") {
			return et.Replies(et.Write(r.Path("top"), "x"), et.Write(r.Path("docs/a"), "x"), et.Reply{Text: "M-HELPED"})(request)
		}
		call := et.Reply{Tool: "Agent", Args: map[string]any{"subagent_type": "helper", "description": "d", "prompt": "Help."}}
		return et.Replies(call, et.Write(r.Path("top"), "x"), finish)(request)
	}
	result := r.Pass(New(r.settings))
	r.marks("STARTED COMMAND HELPED")
	r.exist("docs/a started !top !off")
	if result.Text != finish.Text || result.Usage.InputTokens != len(r.server.Requests())*et.InputTokens {
		t.Errorf("got %+v for %d calls", result, len(r.server.Requests()))
	}
}

func TestWhichLoginIsBilled(t *testing.T) {
	r := newRig(t)
	conformance.LiveIn(r.Step, &r.settings, liveIn)
	check := func(login, doctors string, warnings int) {
		t.Helper()
		found := New(r.settings).Examine(t.Context(), r.Workdir)
		if got := r.pass().Login; got != login || found.Login != doctors || len(found.Warnings) != warnings {
			t.Errorf("Login = %q, and Examine finds %+v", got, found)
		}
	}
	r.settings.Env["ANTHROPIC_API_KEY"] = et.Key
	check("ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY", 1)
	r.settings.Env["ANTHROPIC_API_KEY"] = ""
	check("subscription", "subscription (max)", 0)
}
