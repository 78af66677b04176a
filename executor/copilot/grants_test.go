package copilot

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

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
