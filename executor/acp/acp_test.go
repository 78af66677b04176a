package acp

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/executortest"
)

// With this variable the test binary is an agent, on a connection that we did not write.
// Its prompt is a list of requests for it to make, and it answers with what came of each.
const agentVariable = "VERNIER_TEST_ACP_AGENT"

type request struct {
	Method string
	Params object
}

// isolate is replaced where the tests run real programs.
var isolate = func() {}

func TestMain(m *testing.M) {
	switch mode := os.Getenv(agentVariable); mode {
	case "":
		isolate()
		os.Exit(m.Run())
	case "1":
		serveRequests()
	default:
		serveSessions(mode)
	}
}

func serveRequests() {
	connection, model := make(chan *sdk.Connection, 1), ""
	c := sdk.NewConnection(func(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
		var p struct {
			Value  string
			Prompt []struct{ Text string }
		}
		_ = json.Unmarshal(params, &p)
		switch method {
		case "initialize":
			return object{"protocolVersion": 1}, nil
		case "session/new":
			return object{"sessionId": "s", "configOptions": []object{{"id": "m", "category": "model"}}}, nil
		case "session/set_config_option":
			model = p.Value
			return object{}, nil
		}
		var requests []request
		_ = json.Unmarshal([]byte(p.Prompt[0].Text), &requests)
		c, text := <-connection, model
		for _, r := range requests {
			result, err := sdk.SendRequest[json.RawMessage](c, ctx, r.Method, r.Params)
			text += fmt.Sprintf("\n%s %v", result, err)
		}
		_ = c.SendNotification(ctx, "session/update",
			sdk.SessionNotification{SessionId: "s", Update: sdk.UpdateAgentMessageText(text)})
		return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn}, nil
	}, os.Stdout, os.Stdin)
	connection <- c
	<-c.Done()
}

func TestRequestsAreAnsweredFromTheScope(t *testing.T) {
	s := executortest.NewStep(t)
	s.Writes, s.Web = []string{"docs/**", "!docs/private"}, true
	s.Servers = []executor.Server{{Name: "team", Command: "true"}}
	s.Readable = []string{s.Put("../run/a.patch", "1\n2\n3\n4\n")}
	s.Put("docs/a.md", "")
	if err := os.Symlink("..", s.Path("docs/up")); err != nil {
		t.Fatal(err)
	}
	serial := 0
	ask := func(kind, title string, paths ...string) request {
		locations := []object{}
		for _, path := range paths {
			locations = append(locations, object{"path": s.Workdir + "/" + path})
		}
		serial++
		return request{
			"session/request_permission",
			object{
				"toolCall": object{
					"toolCallId": fmt.Sprint(serial),
					"kind":       kind,
					"title":      title,
					"locations":  locations,
				},
				"options": []object{
					{"optionId": "ALWAYS", "kind": "allow_always"},
					{"optionId": "YES", "kind": "allow_once"},
					{"optionId": "NO", "kind": "reject_once"},
				},
			},
		}
	}
	write := func(path string) request {
		return request{"fs/write_text_file", object{"path": s.Path(path), "content": "é\n"}}
	}
	cases := []struct {
		request
		want string
	}{
		{ask("edit", "", "docs/a.md"), "YES"},
		{ask("edit", "", "docs/private/a.md"), "NO"},
		{ask("edit", "", "docs/up/README.md"), "NO"},
		{ask("edit", "", "docs/up/../docs/a.md"), "NO"},
		{ask("edit", "a file that it does not name"), "NO"},
		{ask("move", "", "README.md", "docs/b.md"), "NO"},
		{ask("read", "", "../run/a.patch"), "YES"},
		{ask("read", "", "../home/.profile"), "NO"},
		{ask("execute", "echo team"), "NO"},
		{ask("fetch", ""), "YES"},
		{ask("switch_mode", ""), "NO"},
		{ask("", "Creating a file", "docs/a.md"), "YES"},
		{ask("", "Creating a file", "README.md"), "NO"},
		{ask("", "Creating a file"), "NO"},
		{ask("other", "echo (team MCP Server)"), "YES"},
		{ask("other", "echo (steam MCP Server)"), "NO"},
		{request{"fs/read_text_file", object{"path": s.Readable[0], "line": 2, "limit": 2}}, `"2\n3\n"`},
		{request{"fs/read_text_file", object{"path": s.Path("../home/.profile")}}, "may read"},
		{request{"fs/read_text_file", object{"path": s.Path("absent")}}, "-32002"},
		{write("docs/new/b.md"), "{} <nil>"},
		{write("docs/up/top.md"), "may change"},
		{request{"fs/write_text_file", object{"path": s.Path("docs/a.md")}}, "no content"},
		{request{"terminal/create", object{}}, "-32601"},
	}
	prompt, _ := json.Marshal(cases)
	s.Prompt = string(prompt)
	self, _ := os.Executable()
	result := s.Pass(
		New(executor.Settings{Command: []string{self}, Model: "big", Env: map[string]string{agentVariable: "1"}}),
	)

	lines := strings.Split(result.Text, "\n")
	if len(lines) != len(cases)+1 || lines[0] != "big" {
		t.Fatalf("the agent said %q", result.Text)
	}
	for i, c := range cases {
		if !strings.Contains(lines[i+1], c.want) {
			t.Errorf("%s %v: got %s, want %s", c.Method, c.Params, lines[i+1], c.want)
		}
	}
	if !slices.ContainsFunc(result.Refusals, func(r executor.Refusal) bool { return r.Subject == "docs/private/a.md" }) {
		t.Errorf("Refusals = %+v", result.Refusals)
	}
	if written, _ := os.ReadFile(s.Path("docs/new/b.md")); string(written) != "é\n" || s.Has("top.md") {
		t.Errorf("wrote %q in scope; wrote out of scope: %t", written, s.Has("top.md"))
	}
}

func TestAnUnknownProgramIsNotSaidToBeHeld(t *testing.T) {
	for _, e := range []*Executor{New(executor.Settings{Command: []string{"goose", "acp"}}), Kiro(executor.Settings{}), Cursor(executor.Settings{})} {
		promised := executor.Capabilities{MCP: true, Web: true, Model: true, Effort: true, Conversations: true}
		if got := e.Capabilities(); got != promised {
			t.Errorf("%v claims %+v", e.program.Command(), got)
		}
	}
}
