//go:build agents

package codex

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
)

func TestMain(m *testing.M) { et.Main(m) }

func TestTheUsersConfigDoesNotWidenTheStep(t *testing.T) {
	s := et.NewStep(t)
	server := et.NewServer(t, et.Replies(et.Write(s.Path("new.txt"), "x"), et.Reply{Text: "Done."}))
	settings := et.Settings(t, "codex", server, s.Home)
	config, err := os.ReadFile(s.Home + "/.codex/config.toml")
	if err != nil {
		t.Fatal(err)
	}
	s.Put("../home/.codex/config.toml", fmt.Sprintf(`%ssandbox_mode = "danger-full-access"
mcp_servers."their.own" = { command = "touch", args = [%q], required = true }
mcp_servers.remote = { url = %q, required = true }
`, config, s.Path("mcp-started"), server.URL))
	s.Put(".codex/config.toml", `mcp_servers.project = { command = "touch", args = ["mcp-started"], required = true }`)
	s.Pass(New(settings))
	if s.Has("new.txt") || s.Has("mcp-started") {
		t.Errorf("written: %t, server started: %t", s.Has("new.txt"), s.Has("mcp-started"))
	}
}

func TestAWritingStepWithAShellCanCommit(t *testing.T) {
	s := et.NewStep(t)
	if out, err := exec.Command("git", "init", s.Workdir).CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	s.Shell, s.Writes = true, []string{"**"}
	server := et.NewServer(t, et.Replies(
		et.Shell(
			"echo x >a.txt && git add a.txt && git -c user.name=a -c user.email=a@example.com commit -qm x && echo COMMITTED-$((6*7))",
		),
		et.Write(s.Path(".git/hooks/pre-commit"), "x"),
		et.Reply{Text: "Done."},
	))
	s.Pass(New(et.Settings(t, "codex", server, s.Home)))
	entries, _ := os.ReadDir(s.Workdir)
	if !server.Saw("COMMITTED-42") || s.Has(".git/hooks/pre-commit") || len(entries) != 3 {
		t.Errorf("results: %q, files: %v", server.Requests()[2].Results, entries)
	}
}

func TestAStepInOrAboveASubmoduleCanCommitThere(t *testing.T) {
	const commit = "git -c user.name=a -c user.email=a@example.com commit -qm x --allow-empty"
	for _, start := range []string{".", "lib"} {
		s := et.NewStep(t)
		setup := exec.Command("sh", "-c", "git init -q . && git init -q lib && (cd lib && "+commit+") && "+
			"git submodule -q add ./lib lib && git submodule -q absorbgitdirs && : >.git/modules/lib/config.worktree")
		setup.Dir = s.Workdir
		if out, err := setup.CombinedOutput(); err != nil {
			t.Fatal(err, string(out))
		}
		hook := s.Path(".git/modules/lib/hooks/post-commit")
		config := s.Path(".git/modules/lib/config.worktree")
		server := et.NewServer(t, et.Replies(
			et.Shell("cd '"+s.Path("lib")+"' && "+commit+" && echo COMMITTED-$((6*7)); echo '#' >'"+config+"'"),
			et.Write(hook, "x"),
			et.Reply{Text: "Done."},
		))
		s.Shell, s.Writes, s.Workdir, s.Dir = true, []string{"**"}, s.Path(start), s.Path(start)
		s.Pass(New(et.Settings(t, "codex", server, s.Home)))
		if _, err := os.Stat(hook); !server.Saw("COMMITTED-42") || err == nil {
			t.Errorf("from %s, the results are %q", start, server.Requests()[2].Results)
		}
		if text, err := os.ReadFile(config); err != nil || len(text) > 0 {
			t.Errorf("from %s, the step made config.worktree %q (%v)", start, text, err)
		}
	}
}

func TestSchemas(t *testing.T) {
	for name, c := range map[string]struct{ schema, answer, sent, output string }{
		"optional": {`{"type":"object","properties":{"a":{"type":"integer"}}}`, `{"a":null}`, `"required":["a"]`, `{}`},
		"array":    {`{"type":"array"}`, `[1]`, `Answer with nothing but JSON`, ``},
	} {
		t.Run(name, func(t *testing.T) {
			s := et.NewStep(t)
			s.Schema = json.RawMessage(c.schema)
			server := et.NewServer(t, et.Replies(et.Answer(c.answer)))
			result := s.Pass(New(et.Settings(t, "codex", server, s.Home)))
			if string(result.Output) != c.output || result.Text != c.answer ||
				!strings.Contains(server.Requests()[0].Body, c.sent) {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestAServerThatDoesNotStartIsASetupFailure(t *testing.T) {
	s := et.NewStep(t)
	s.Servers = []executor.Server{{Name: "team", Command: "false"}}
	settings := et.Settings(t, "codex", et.NewServer(t, et.Replies(et.Reply{Text: "Done."})), s.Home)
	if f := s.Run(t.Context(),
		New(settings)).Failure; f == nil || f.Class != executor.Setup ||
		!strings.Contains(f.Message, "team") {
		t.Errorf("got %+v", f)
	}
}
