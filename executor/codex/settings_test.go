package codex

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// The digests are those that `codex app-server` lists for these hooks.
func TestHookDigestsAreTheProgramsOwn(t *testing.T) {
	for event, c := range map[string]struct{ more, digest string }{
		"PreToolUse":       {`, "timeout": 5, "statusMessage": "s"`, "8f4024921fce"},
		"PostToolUse":      {`, "async": true, "additionalContextLimit": 7, "commandWindows": "x"`, "4c276a10e0d7"},
		"PreModelRequest":  {"", "0035d46fd66b"},
		"UserPromptSubmit": {"", "8c941e1b103d"},
		"Stop":             {"", "e342cbbf7b44"},
		"SessionEnd":       {"", "3789786c7132"},
		"Interrupt":        {`, "timeout": 30`, "bdae5e43c866"},
	} {
		var config table
		handler := `{"type": "command", "command": "echo <é> && true"` + c.more + `}`
		adapter.Decode([]byte(`{"hooks": {"`+event+`": [{"matcher": "Bash", "hooks": [`+handler+`]}]}}`), &config)
		if got := hooksIn(config, "")[0].hash(); !strings.HasPrefix(got, "sha256:"+c.digest) {
			t.Errorf("%s: got %s, want %s", event, got, c.digest)
		}
	}
}

func put(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestPinKeepsNoCredentialAndNoPath(t *testing.T) {
	home, source, into := t.TempDir(), t.TempDir(), t.TempDir()
	put(t, home+"/config.toml", "projects.'"+source+"'.trust_level = 'trusted'")
	put(t, source+"/.codex/config.toml", "[mcp_servers.team.env]\nACCESS = 'opaque-value'")
	put(t, source+"/.codex/rules/team.rules", "# THE-RULES")
	if err := New(executor.Settings{Env: map[string]string{"CODEX_HOME": home}}).Pin(source, into); err != nil {
		t.Fatal(err)
	}
	stored, _ := os.ReadFile(into + "/project.json")
	for text, want := range map[string]bool{"THE-RULES": true, ".codex/config.toml": true, "opaque": false, source: false} {
		if bytes.Contains(stored, []byte(text)) != want {
			t.Errorf("holding %q should be %t: %s", text, want, stored)
		}
	}
}

func TestTheHookDeliversEachFoldersInstructionsOnce(t *testing.T) {
	w := ownHook{Commands: []string{"make *"}, Dir: t.TempDir(), SourceDir: t.TempDir(), Names: []string{"AGENTS.md"}}
	put(t, w.Dir+"/lib/AGENTS.md", "OF-LIB")
	put(t, w.Dir+"/lib/deep/a.go", "")
	put(t, w.SourceDir+"/lib/deep/AGENTS.md", "IGNORED-BY-GIT")
	state := t.TempDir()
	for _, c := range []struct{ command, want string }{
		{"make all", ""},
		{"sed -n 1,9p lib/a.go", "OF-LIB"},
		{"cat '" + w.Dir + "/lib/deep/a.go'", "IGNORED-BY-GIT"},
		{"rg x lib/deep | head", ""},
		{"sed -n 1p -i lib/a.go", "run only: make *"},
		{"find . -delete", "run only: make *"},
		{"git diff --output=a", "run only: make *"},
	} {
		var out strings.Builder
		input := `{"tool_name": "Bash", "tool_input": {"command": "` + c.command + `"}}`
		if err := w.run(state, strings.NewReader(input), &out); err != nil {
			out.WriteString(err.Error())
		}
		if got := out.String(); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.command, got, c.want)
		}
	}
}

func TestTheCodeOfAnErrorDecides(t *testing.T) {
	for _, c := range []struct {
		info, message string
		want          executor.Class
	}{
		{`"usage_limit_exceeded"`, "Unheard of words.", executor.RateLimit},
		{`"usage_limit_exceeded"`, "Quota exceeded. Check your plan and billing details.", executor.Setup},
		{`"project_spend_limit_exceeded"`, "Too many requests.", executor.Setup},
		{`"context_window_exceeded"`, "Start a new thread.", executor.Overflow},
		{`"cyber_policy"`, "This was flagged.", executor.Declined},
		{`{"response_too_many_failed_attempts":{"http_status_code":502}}`, "It gave up.", executor.Outage},
		{`"other"`, "Not logged in.", executor.Login},
	} {
		r := &record{Turn: &adapter.Turn{}, errorInfo: []byte(c.info)}
		if got := r.failure(c.message).Class; got != c.want {
			t.Errorf("%s, %q: got %s, want %s", c.info, c.message, got, c.want)
		}
	}
}

func TestACommandMayCommitButNotChangeWhatGitRuns(t *testing.T) {
	root := adapter.Real(t.TempDir())
	for _, folder := range []string{"main/.git", "main/.git/modules/libs/a"} {
		for _, name := range []string{"HEAD", "config", "hooks/pre-commit"} {
			put(t, filepath.Join(root, folder, name), "")
		}
	}
	put(t, root+"/main/libs/a/.git", "gitdir: ../../.git/modules/libs/a\n")
	put(t, root+"/main/.git/worktrees/linked/HEAD", "")
	put(t, root+"/main/.git/worktrees/linked/commondir", "../..\n")
	put(t, root+"/linked/.git", "gitdir: ../main/.git/worktrees/linked\n")
	for _, top := range []string{"main", "linked", "main/libs/a"} {
		b := &sandbox{access: map[string]string{}}
		b.allowCommits(filepath.Join(root, top))
		for name, want := range map[string]bool{
			"modules/libs/a/objects": true, "modules/libs/a/config": false, "modules/libs/a/hooks/post-commit": false,
			"config": false, "hooks/post-commit": false,
		} {
			if got := b.writable(filepath.Join(root, "main/.git", name)); got != want {
				t.Errorf("from %s, %s is writable: %t", top, name, got)
			}
		}
	}
}
