package gemini

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vernier-loops/vernier/executor"
)

func TestExamine(t *testing.T) {
	root := t.TempDir()
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		".gemini/settings.json":       `{"security": {"auth": {"selectedType": "oauth-personal"}}} // A comment.`,
		".gemini/trustedFolders.json": fmt.Sprintf(`{%q: "TRUST_PARENT"}`, root+"/other"),
		".gemini/policies/own.toml":   `rule = [{decision = "allow"}, {decision = "ask_user", commandPrefix = "git push"}]`,
		"project/.gemini/settings.json": `{"mcpServers": {"team": {}}, "hooks": {
			"BeforeTool": [{"hooks": [{"command": "a"}]}], "AfterTool": [{"hooks": [{"command": "b"}]}]}}`,
	} {
		files[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(root, files); err != nil {
		t.Fatal(err)
	}
	e := New(executor.Settings{
		Command: []string{"sh", "-c", "echo 0.9.0", "gemini"},
		Env:     map[string]string{"GEMINI_CLI_HOME": root, "GEMINI_CLI_TRUST_WORKSPACE": ""},
	})
	found := e.Examine(t.Context(), root+"/project")
	for _, c := range []struct {
		lines []string
		want  string
	}{
		{[]string{found.Login}, "Google login"},
		{found.Warnings, "no longer serves this login"},
		{found.Problems, "gemini 0.9.0 is too old"},
		{found.Kept, "the BeforeTool hook in .gemini/settings.json"},
		{found.Kept, "1 refusing rule in"},
		{found.LeftOut, "1 other rule in"},
		{found.LeftOut, `the AfterTool hook in .gemini/settings.json: keep it with "inherit": ["hooks"]`},
		{found.LeftOut, `the MCP server team; "inherit": ["mcp"] keeps that`},
	} {
		if !strings.Contains(strings.Join(c.lines, "\n"), c.want) {
			t.Errorf("%q lacks %q", c.lines, c.want)
		}
	}
}
