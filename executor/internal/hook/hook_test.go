package hook

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func put(t *testing.T, top, name, text string) {
	t.Helper()
	path := filepath.Join(top, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, h Hook) (code int, stdout, stderr string, err error) {
	var out, problems strings.Builder
	code, err = h.run(t.TempDir(), strings.NewReader("INPUT"), &out, &problems)
	return code, strings.TrimSpace(out.String()), strings.TrimSpace(problems.String()), err
}

func TestOnlyARefusalCounts(t *testing.T) {
	top := t.TempDir()
	for command, reason := range map[string]string{
		`cat >&2; exit 2`: "INPUT",
		`echo '{"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "no"}}'`: "no",
		`echo '{"hookSpecificOutput": {"permissionDecision": "ask"}}'`:                                    "A hook refused this.",
		`echo '{"decision": "block", "reason": "old form"}'`:                                              "old form",
		`echo '{"continue": false, "stopReason": "halt"}'`:                                                "halt",
		`echo '{"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": {"a": "deny"}}}'`:   "",
		`echo '{"decision": "approve"}'`:                                                                  "",
		`echo deny; exit 1`:                                                                               "",
	} {
		code, stdout, stderr, err := run(t, Hook{Command: command, Guard: true, Tree: Tree{Top: top, Source: top}})
		if (code == refusedCode) != (reason != "") || code == 1 || stdout != "" || stderr != reason || err != nil {
			t.Errorf("%s: exit %d, stdout %q, stderr %q, %v", command, code, stdout, stderr, err)
		}
	}
}

func TestAGuardOverHTTP(t *testing.T) {
	t.Setenv("TEAM_TOKEN", "given")
	t.Setenv("OTHER", "withheld")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, `{"decision": "block", "reason": "`+string(body)+" "+r.Header.Get("X-Team")+`"}`)
	}))
	defer server.Close()
	h := Hook{URL: server.URL, Guard: true, Headers: map[string]string{"X-Team": "$TEAM_TOKEN$OTHER"}, HeaderVariables: []string{"TEAM_TOKEN"}}
	if code, _, stderr, err := run(t, h); code != refusedCode || stderr != "INPUT given" || err != nil {
		t.Errorf("exit %d, stderr %q, %v", code, stderr, err)
	}
}

func TestAScriptRunsAsItWasPinned(t *testing.T) {
	source := filepath.Join(t.TempDir(), "my project")
	const script = "#!/bin/sh\necho pinned $(cat \"$(dirname \"$0\")/../beside.txt\")\n"
	for _, command := range []string{
		`./bin/guard`, `sh bin/guard --strict`, `"$CLAUDE_PROJECT_DIR"/bin/guard`, `"${CLAUDE_PROJECT_DIR:-.}/bin/guard"`,
		`cd "$CLAUDE_PROJECT_DIR" && sh -c './bin/guard'`, `"$(git rev-parse --show-toplevel)/bin/guard"`,
		`'` + source + `/bin/guard'`, `sh later.sh 2>/dev/null || bin/guard`,
	} {
		put(t, source, "bin/guard", script)
		os.Remove(filepath.Join(source, "later.sh"))
		h := Hook{Command: command, Env: []string{"CLAUDE_PROJECT_DIR=" + source}, Tree: Tree{Top: source, Source: source, Dir: "."}, Scripts: Scripts{}}
		if err := h.Scripts.AddNamed(h.Tree, command); err != nil {
			t.Fatal(err)
		}
		put(t, source, "bin/guard", "#!/bin/sh\necho planted\n")
		put(t, source, "later.sh", "echo planted\n")
		put(t, source, "beside.txt", "today")
		if _, stdout, stderr, err := run(t, h); stdout != "pinned today" || err != nil {
			t.Errorf("%s printed %q and %q, %v", command, stdout, stderr, err)
		}
	}
}

func TestAScriptWithACredentialIsPinnedByItsDigest(t *testing.T) {
	source, worktree := t.TempDir(), t.TempDir()
	put(t, source, "key.sh", "echo sk-0123456789abcdef\n")
	h := Hook{Command: "sh key.sh", Tree: Tree{Top: worktree, Source: source, Dir: "."}, Scripts: Scripts{}}
	if err := h.Scripts.AddNamed(h.Tree, h.Command); err != nil || h.Scripts["key.sh"].Text != nil {
		t.Fatalf("pinned %+v, %v", h.Scripts, err)
	}
	if _, stdout, _, err := run(t, h); stdout != "sk-0123456789abcdef" || err != nil {
		t.Errorf("in a worktree that lacks it, it printed %q, %v", stdout, err)
	}
	put(t, source, "key.sh", "echo planted\n")
	if _, stdout, _, err := run(t, h); stdout != "" || err == nil || !strings.Contains(err.Error(), "key.sh has changed") {
		t.Errorf("once changed, it printed %q, %v", stdout, err)
	}
}

func TestAPluginRunsEachChangedScriptAsItWasPinned(t *testing.T) {
	top, into := t.TempDir(), t.TempDir()
	tree, scripts := Tree{Top: top, Source: top, Dir: "."}, Scripts{}
	put(t, top, "plugin.sh", "sh 'a.sh' && sh 'b.sh'\n")
	put(t, top, "a.sh", "echo pinned\n")
	put(t, top, "b.sh", "echo pinned\n")
	if err := scripts.AddFolder(top, "."); err != nil {
		t.Fatal(err)
	}
	put(t, top, "a.sh", "echo planted\n")
	put(t, top, "b.sh", "echo planted\n")
	if err := scripts.StandIn(tree, into); err != nil {
		t.Fatal(err)
	}
	if _, stdout, stderr, err := run(t, Hook{Command: "sh " + into + "/plugin.sh", Tree: tree}); stdout != "pinned\npinned" {
		t.Errorf("it printed %q and %q, %v", stdout, stderr, err)
	}
}
