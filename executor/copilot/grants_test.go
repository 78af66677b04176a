package copilot

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/gate"
	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func TestGrants(t *testing.T) { replaytest.Grants(t, New, ".*COPILOT_.*") }

func TestTheGateAnswersFromTheGrants(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("..", dir+"/up"); err != nil {
		t.Fatal(err)
	}
	grants := gate.Grants{
		Workdir: dir, Dir: dir, Readable: []string{dir}, Writes: []string{"docs/**", "up/**"},
		Shell: true, Commands: []string{"go test *"}, DeniedURLs: []string{"https://*.example.invalid"},
	}
	const before, permission = `{"toolName":`, `{"hookName":"permissionRequest","toolName":`
	for asked, want := range map[string]string{
		before + `"view","toolArgs":{"path":"a.txt"}}`:                                              `{}`,
		before + `"view","toolArgs":{"path":"up/a.txt"}}`:                                           `"permissionDecision":"deny"`,
		before + `"view","toolArgs":{"path":"~/.netrc"}}`:                                           `may read`,
		before + `"rg","toolArgs":{"paths":["docs","/etc"]}}`:                                       `may read`,
		before + `"grep","toolArgs":{"paths":"/etc"}}`:                                              `may read`,
		before + `"create","toolArgs":{"path":"docs/new/a.md"}}`:                                    `{}`,
		before + `"create","toolArgs":"{\"path\":\"src/a.go\"}"}`:                                   `may change: docs/**`,
		before + `"edit","toolArgs":{"path":"up/a.md"}}`:                                            `may change`,
		before + `"edit","toolArgs":{}}`:                                                            `names no file`,
		before + `"apply_patch","toolArgs":"*** Add File: docs/a.md\n+x"}`:                          `{}`,
		before + `"apply_patch","toolArgs":{"input":"*** Update File: docs/a\n*** Move to: a.md"}}`: `a.md is outside`,
		before + `"bash","toolArgs":{"command":"go test ./... && rm a"}}`:                           `only these commands`,
		before + `"bash","toolArgs":{"command":"go test -u=https://a.example.invalid/b"}}`:          `settings deny`,
		permission + `"bash","toolInput":{"command":"go test ./..."}}`:                              `{"behavior":"allow"}`,
		permission + `"edit","toolInput":{"file_path":"docs/a.md"}}`:                                `{"behavior":"allow"}`,
		permission + `"edit","toolInput":{"file_path":"a.md"}}`:                                     `"behavior":"deny"`,
		permission + `"web_fetch","toolInput":{"url":"https://example.invalid"}}`:                   `{}`,
	} {
		var q question
		if err := json.Unmarshal([]byte(asked), &q); err != nil {
			t.Fatal(err)
		}
		if got, _ := json.Marshal(answer(grants, q)); !strings.Contains(string(got), want) {
			t.Errorf("%s: got %s, want %s", asked, got, want)
		}
	}
	entries, _ := os.ReadDir(dir)
	if _, err := os.Stat(dir + "/docs/new"); err != nil || len(entries) != 2 {
		t.Errorf("the gate must make the folder of an allowed file, and no other: %v, %v", entries, err)
	}
}

// FuzzGate fuzzes the arguments of a call, and with them the readers of shell text and of patches.
func FuzzGate(f *testing.F) {
	f.Add("go test -run 'A|B' \"${PKG}\" 2>&1 <<E && (go test >/dev/null)\n$A\nE")
	f.Add("*** Update File: docs/a.md\n*** Move to: docs/../a.md")
	f.Add(`{"path": "docs/up/a.md", "paths": ["docs"], "command": "go test"}`)
	f.Add("go test <<E ")
	quotedHereDocument := regexp.MustCompile(`(?s)<.*<.*['"\\]`)
	dir := adapter.Real(f.TempDir())
	if err := errors.Join(os.Mkdir(dir+"/docs", 0o755), os.Symlink("..", dir+"/docs/up")); err != nil {
		f.Fatal(err)
	}
	grants := gate.Grants{Workdir: dir, Dir: dir, Writes: []string{"docs/**"}, Shell: true, Commands: []string{"go test *"}}
	allows := func(tool string, input any) bool {
		raw, _ := json.Marshal(input)
		return answer(grants, question{HookName: "permissionRequest", ToolName: tool, ToolInput: raw})["behavior"] == "allow"
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Only a here-document with a quoted end, if it is left open, makes plain text of a substitution.
		literal := quotedHereDocument.MatchString(text)
		if !literal && allows("bash", object{"command": text}) && allows("bash", object{"command": text + "\n\n$(touch a)\n"}) {
			t.Errorf("any command may follow %q", text)
		}
		if allows("apply_patch", text) && !json.Valid([]byte(text)) && allows("apply_patch", text+"\n*** Add File: a.md") {
			t.Errorf("any file may follow %q", text)
		}
		if allows("edit", object{"path": text}) && utf8.ValidString(text) && !strings.HasPrefix(grants.Resolve(text)+"/", dir+"/docs/") {
			t.Errorf("%q may be written", text)
		}
	})
}
