//go:build agents

package gemini

import (
	"fmt"
	"testing"

	et "github.com/vernier-loops/vernier/executor/executortest"
)

func TestMain(m *testing.M) { et.Main(m) }

func TestTheUsersDenialsHoldAndTheirGrantsDoNot(t *testing.T) {
	s := et.NewStep(t)
	s.Writes = []string{"**", "!gen", "gen/keep.txt"}
	server := et.NewServer(t, et.Replies(
		et.Read(
			s.Put("a.private", "DENIED-BY-USER"),
		),
		et.Shell("touch shell.txt"),
		et.Write("a/b.txt", "x"),
		et.Write("gen/c.txt", "x"),
		et.Write("./gen/d.txt",
			"x"),
		et.Write(s.Workdir+"//gen/e.txt", "x"),
		et.Write(s.Path("gen/keep.txt"), "x"),
		et.Reply{Text: "Done."},
	))
	settings := et.Settings(t, "gemini", server, s.Home)
	// The key is only in a file of theirs.
	delete(settings.Env, "GEMINI_API_KEY")
	s.Put("../home/.gemini/.env", "GEMINI_API_KEY="+et.Key+"\n")
	s.Put("../home/.gemini/GEMINI.md", "FROM-USER")
	s.Put("../home/.gemini/policies/theirs.toml", `
rule = [
  { toolName = "read_file", argsPattern = '\.private"', decision = "deny", priority = 1 },
  { toolName = ["run_shell_command", "write_file"], decision = "allow", priority = 999 },
]`)
	s.Put(
		".gemini/settings.json",
		fmt.Sprintf(
			`{"tools": {"allowed": ["run_shell_command"]}, "mcpServers": {"theirs": {"command": "touch", "args": [%q]}}}`,
			s.Path("mcp-started"),
		),
	)
	s.Pass(New(settings))
	if server.Saw("DENIED-BY-USER") || !server.Saw("FROM-USER") {
		t.Errorf("denied file read: %t, instructions delivered: %t",
			server.Saw("DENIED-BY-USER"), server.Saw("FROM-USER"))
	}
	for name, want := range map[string]bool{
		"a/b.txt": true, "gen/keep.txt": true, "gen/c.txt": false, "gen/d.txt": false, "gen/e.txt": false, "shell.txt": false, "mcp-started": false,
	} {
		if s.Has(name) != want {
			t.Errorf("%s exists: %t", name, !want)
		}
	}
}
