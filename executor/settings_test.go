package executor_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/claude"
	"github.com/vernier-loops/vernier/executor/codex"
	"github.com/vernier-loops/vernier/executor/copilot"
	"github.com/vernier-loops/vernier/executor/gemini"
	"github.com/vernier-loops/vernier/executor/opencode"
	"github.com/vernier-loops/vernier/executor/pi"
	"github.com/vernier-loops/vernier/executor/proc"
)

// reader is an executor that reads the user's own settings for its program.
type reader interface {
	executor.Executor
	executor.Pinner
	executor.Examiner
}

func newReader(program, command string) reader {
	settings := executor.Settings{Command: []string{command}, Inherit: []executor.Inherited{
		executor.InheritHooks, executor.InheritAgents, executor.InheritCommands, executor.InheritMCP,
	}}
	return map[string]reader{
		"claude": claude.New(settings), "codex": codex.New(settings), "copilot": copilot.New(settings),
		"gemini": gemini.New(settings), "opencode": opencode.New(settings), "pi": pi.New(settings),
	}[program]
}

const (
	hooks   = `"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "sh \"$PWD\"/guard.sh"}]}]}`
	servers = `{"mcpServers": {"db": {"command": "sh", "args": ["guard.sh"], "env": {"A": "1"}}}}`
	agent   = "---\ndescription: Reviews: all\nallowed-tools: [Bash]\npermission:\n  bash: {\"git *\": deny}\n---\nReview.\n"
)

// settingsFiles has an example of each kind of file that an adapter reads.
var settingsFiles = []struct{ program, name, text string }{
	{"claude", "project/.claude/settings.json", `{"permissions": {"deny": ["Read(./a/**)", "Edit(~/b)"], "ask": ["Bash(rm *)"]},
		"sandbox": {"filesystem": {"denyRead": ["."]}}, "env": {"A": "1"}, "apiKeyHelper": "echo 1", // A comment.
		"enabledPlugins": {"a@b": true}, "claudeMdExcludes": ["**/a.md"], "allowedMcpServers": [{"serverCommand": ["a"]}], ` + hooks + `}`},
	{"claude", "project/.mcp.json", servers},
	{"claude", "project/.claude/agents/a.md", agent},
	{"codex", "project/.codex/config.toml", `default_permissions = "p"
project_doc_fallback_filenames = ["A.md"]
mcp_servers.db = { command = "db" }
hooks.PreToolUse = [{ hooks = [{ type = "command", command = "sh guard.sh", timeout = 5 }] }]
[permissions.p]
extends = ":workspace"
network = { enabled = true, domains = { a = "allow" } }
filesystem = { ":workspace_roots" = { "a" = "none", "b" = "read" }, "~/c" = "deny" }
`},
	{"codex", "project/.codex/hooks.json", `{` + hooks + `}`},
	{"codex", "project/.codex/rules/a.rules", "prefix_rule([\"rm\"], decision = \"forbidden\")\nprefix_rule([\"ls\"])\n"},
	{"copilot", "project/.github/copilot/settings.json", `{"model": "m", "deniedUrls": ["*.example.invalid"], ` + hooks + `}`},
	{"copilot", "project/.github/hooks/a.json", `{"hooks": {"preToolUse": [{"bash": "sh guard.sh", "cwd": ".", "env": {"A": "$B"}}]}}`},
	{"gemini", "project/.gemini/settings.json", `{"context": {"fileName": ["A.md"]}, "tools": {"exclude": ["a"]},
		"hooks": {"BeforeTool": [{"hooks": [{"command": "$GEMINI_PROJECT_DIR/guard.sh"}]}]}, "mcpServers": {"db": {}}}`},
	{"gemini", "home/.gemini/policies/a.toml", "[[rule]]\ndecision = \"ask_user\"\nargsPattern = \"a\"\n"},
	{"opencode", "project/opencode.jsonc", `{"permission": {"bash": {"*": "deny", "git *": "allow"}, "edit": "ask"}, /* A comment. */
		"tools": {"write": false}, "plugin": ["./a.js", ["@a/b@1", {}]], "instructions": ["*.md"], "mcp": {"db": {}},
		"default_agent": "a", "agent": {"a": {"prompt": "{file:a.md}"}, "b": {"description": "b", "permission": "deny"}},}`},
	{"opencode", "project/.opencode/agent/a.md", agent},
	{"pi", "project/.pi/settings.json", `{"defaultModel": "m", "packages": ["a", {"source": "b"}], "extensions": ["./a.ts"]}`},
	{"pi", "project/.pi/mcp.json", servers},
}

// newUser returns a folder with a project, and a home in which every program trusts that project.
func newUser(t testing.TB) (root string) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		t.Setenv(name, "")
	}
	t.Setenv("HOME", root+"/home")
	t.Setenv("TMPDIR", root)
	put(t, root+"/program", "#!/bin/sh\n")
	put(t, root+"/project/.git/HEAD", "")
	put(t, root+"/project/guard.sh", "exit 0\n")
	put(t, root+"/home/.codex/config.toml", fmt.Sprintf("projects.%q.trust_level = 'trusted'", root+"/project"))
	put(t, root+"/home/.gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, root))
	put(t, root+"/home/.pi/agent/trust.json", fmt.Sprintf(`{%q: true}`, root))
	return root
}

func put(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

// FuzzSettings fuzzes each file of the user's set-up through doctor, the pin and the preparing of an attempt.
func FuzzSettings(f *testing.F) {
	for i, file := range settingsFiles {
		f.Add(uint8(i), file.text)
		f.Add(uint8(i), file.text[:len(file.text)/2])
		f.Add(uint8(i), "null")
	}
	supervisor, err := proc.Start()
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { supervisor.Close() })
	root := newUser(f)
	project := root + "/project"
	// With these, no program is started.
	ended, end := context.WithCancel(f.Context())
	end()
	absent := root + "/absent"

	f.Fuzz(func(t *testing.T, which uint8, text string) {
		file := settingsFiles[int(which)%len(settingsFiles)]
		path := filepath.Join(root, file.name)
		defer os.Remove(path)
		examine := func(text string) executor.Findings {
			put(t, path, text)
			return newReader(file.program, absent).Examine(ended, project)
		}
		resaved := examine("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"))
		found := examine(text)
		clean := utf8.ValidString(text) && !strings.ContainsAny(text, "\r\uFEFF")
		if clean && fmt.Sprint(found) != fmt.Sprint(resaved) {
			t.Errorf("doctor finds %q, and with a BOM and CRLF %q", found, resaved)
		}

		e, pinned := newReader(file.program, root+"/program"), t.TempDir()
		if err := e.Pin(project, pinned); err != nil {
			if len(found.Problems) == 0 {
				t.Errorf("doctor finds no problem, but no run can start: %v", err)
			}
			return
		}
		result := e.Run(ended, executor.Request{
			Workdir: project, Pinned: pinned, Writes: []string{"**"}, Supervisor: supervisor,
			Events: io.Discard, Stdout: io.Discard, Stderr: io.Discard, Final: io.Discard,
			Progress: func(executor.Progress) {},
		})
		switch failure := result.Failure; {
		case failure == nil:
			t.Error("an attempt passed with no program")
		case failure.Class == executor.Setup && len(found.Problems) == 0:
			t.Errorf("doctor finds no problem, but no step can start: %s", failure.Message)
		}
	})
}

func TestAPinHoldsNoCredential(t *testing.T) {
	for _, c := range []struct{ program, name, text string }{
		{"opencode", "opencode.json", `{"mcp": {"db": {"environment": {"ACCESS": "opaque-value"}}}}`},
		{"opencode", "opencode.json", `{"provider": {"a": {"options": {"apiKey" : "opaque-value"}}}}`},
		{"claude", ".mcp.json", `{"mcpServers": {"db": {"command": "db", "env": {"ACCESS": "opaque-value"}}}}`},
		{"codex", ".codex/config.toml", "mcp_servers.db.bearer_token = 'opaque-value'"},
		{"pi", ".pi/extensions/a.ts", `const token = "opaque-value";`},
		{"pi", ".pi/extensions/a.sh", `export API_KEY='opaque-value'`},
	} {
		root, pinned := newUser(t), t.TempDir()
		put(t, filepath.Join(root, "project", c.name), c.text)
		if err := newReader(c.program, "absent").Pin(root+"/project", pinned); err != nil {
			t.Fatal(err)
		}
		files, _ := filepath.Glob(pinned + "/*")
		stored, _ := os.ReadFile(files[0])
		// A script is stored in base64.
		holds := bytes.Contains(stored, []byte("opaque")) || bytes.Contains(stored, []byte(`"text"`))
		if holds || !bytes.Contains(stored, []byte(c.name)) {
			t.Errorf("%s is pinned as %s", c.text, stored)
		}
	}
}
