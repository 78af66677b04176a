package serve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vernier-loops/vernier/skills"
)

const toolsYAML = `
- name: echo
  description: Repeats its arguments.
  input: {word: string, times: {type: integer, default: 1}}
  run: [bin/echo.sh]
- {name: fail, description: Fails., run: [sh, ./bin/fail.sh, ./elsewhere]}
- {name: hidden, description: Is never granted., run: ["true"]}
`

// fixture is a server of the skills db, which has tools, and note, which is one file.
type fixture struct {
	*Server
	t    *testing.T
	root string

	mu     sync.Mutex
	events []string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, root: must(filepath.EvalSymlinks(t.TempDir()))}
	for name, text := range map[string]string{
		"db/SKILL.md":    "---\nname: db\ndescription: Use for tables.\n---\nDB BODY",
		"db/tools.yaml":  toolsYAML,
		"db/bin/echo.sh": "#!/bin/sh\ncat\n",
		"db/bin/fail.sh": "echo \"bad $1\" >&2; exit 3\n",
		"db/ref.md":      "REFERENCE",
		"db/.git/config": "SECRET",
		"note.md":        "---\nname: note\ndescription: Use for notes.\n---\nNOTE BODY",
		"secret.txt":     "SECRET",
	} {
		f.write(name, text)
	}
	f.Server = &Server{
		Skills: []*skills.Skill{must(skills.Load(f.root + "/db")), must(skills.Load(f.root + "/note.md"))},
		Tools:  []string{"echo", "fail"}, Version: "test",
		RunTool: func(ctx context.Context, _ *skills.Skill, argv []string, stdin []byte) (string, string, int, error) {
			var stdout, stderr bytes.Buffer
			cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
			if err := cmd.Run(); cmd.ProcessState == nil {
				return "", "", 0, err
			}
			return stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), nil
		},
		OnEvent: func(e Event) {
			f.mu.Lock()
			defer f.mu.Unlock()
			if e.At.IsZero() {
				t.Errorf("%+v has no time", e)
			}
			f.events = append(f.events, strings.Join(strings.Fields(e.Event+" "+e.Skill+" "+e.Tool+" "+e.Reason), " "))
		},
	}
	return f
}

func (f *fixture) write(name, text string) {
	path := filepath.Join(f.root, name)
	try(f.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)))
}

func (f *fixture) recorded(want ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := strings.Join(f.events, "; "); got != strings.Join(want, "; ") {
		f.t.Errorf("events:\n got %s\nwant %s", got, strings.Join(want, "; "))
	}
}

// serve connects a client to Serve.
func (f *fixture) serve() client {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- f.Serve(context.Background(), serverIn, serverOut)
		serverOut.Close()
	}()
	f.t.Cleanup(func() { try(f.t, <-done) })
	return connect(f.t, &mcp.IOTransport{Reader: clientIn, Writer: clientOut})
}

type client struct {
	t *testing.T
	*mcp.ClientSession
}

func connect(t *testing.T, transport mcp.Transport) client {
	session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))
	t.Cleanup(func() { session.Close() })
	return client{t, session}
}

func relayed(t *testing.T, argv []string) client {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	return connect(t, &mcp.CommandTransport{Command: cmd})
}

type args = map[string]any

// call checks that the tool's answer has each of wants, and is an error if one of them is a code.
func (c client) call(tool string, a args, wants ...string) string {
	c.t.Helper()
	result, err := c.CallTool(c.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: a})
	try(c.t, err)
	text := result.Content[0].(*mcp.TextContent).Text
	for _, want := range wants {
		if !strings.Contains(text, want) {
			c.t.Errorf("%s %v: want %q in %.300q", tool, a, want, text)
		}
	}
	if result.IsError != strings.Contains(fmt.Sprint(wants), `"code"`) {
		c.t.Errorf("%s %v: isError is %v with %.300q", tool, a, result.IsError, text)
	}
	return text
}

func try(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestLoadingASkill(t *testing.T) {
	f := newFixture(t)
	f.write("manual.md", "---\nname: manual\ndescription: Use to deploy.\ndisable-model-invocation: true\n---\n")
	f.Skills = append(f.Skills, must(skills.Load(f.root+"/manual.md")))
	c := f.serve()
	if list := c.call("list_skills", nil); list != "- db: Use for tables.\n- note: Use for notes.\n" {
		t.Errorf("list: %q", list)
	}
	c.call("get_skill", args{"name": "db", "reason": "a table"}, "\nDB BODY", "Folder: "+f.root+"/db\n",
		"- bin/echo.sh\n- bin/fail.sh\n- ref.md\n")
	c.call("get_skill", args{"name": "db"}, "DB BODY")
	c.call("list_skills", nil, "- db (active)")
	c.call("get_skill", args{"name": "ntoe"}, `"code":"skill.unknown"`, `did you mean \"note\"`)
	c.call("get_skill", args{"name": 3}, `"code":"input.invalid"`)
	c.call("deactivate_skill", args{"name": "db", "reason": "done"})
	c.call("read_skill_file", args{"name": "note", "path": "SKILL.md"}, "NOTE BODY")
	f.recorded("activated db a table", "deactivated db done", "activated note")
}

func TestAToolWorksOnlyWhileItsSkillIsActive(t *testing.T) {
	f := newFixture(t)
	c := f.serve()
	var names []string
	for _, tool := range must(c.ListTools(t.Context(), nil)).Tools {
		names = append(names, tool.Name)
	}
	if got := strings.Join(names, " "); got != "deactivate_skill echo fail get_skill list_skills read_skill_file" {
		t.Errorf("tools: %s", got)
	}
	c.call("echo", args{"word": "hi"}, `"code":"skill.required","skill":"db"`)
	c.call("get_skill", args{"name": "db"})
	c.call("echo", args{"word": "$(hi)"}, `"word":"$(hi)"`, `"times":1`)
	c.call("echo", args{"word": 1}, `"code":"input.invalid"`, "word")
	c.call("fail", nil, `"code":"tool.failed"`, "exited with 3", "bad ./elsewhere")
	if _, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "hidden"}); err == nil {
		t.Error("a tool that was not granted exists")
	}
	c.call("deactivate_skill", args{"name": "db"})
	c.call("echo", args{"word": "hi"}, `"code":"skill.required"`)
	f.recorded(
		"tool_blocked db echo skill.required",
		"activated db",
		"tool_called db echo",
		"tool_blocked db echo input.invalid",
		"tool_called db fail",
		"deactivated db",
		"tool_blocked db echo skill.required",
	)
}

func TestAnEmbeddedSkillIsActiveAndOutputIsBounded(t *testing.T) {
	f := newFixture(t)
	f.Active = []string{"db"}
	if text := f.serve().call(
		"echo", args{"word": strings.Repeat("x", 3*maxResult)}, "bytes left out",
	); len(
		text,
	) > maxResult {
		t.Errorf("%d bytes", len(text))
	}
	f.recorded("tool_called db echo")
}

func TestReadingStaysInsideTheSkill(t *testing.T) {
	f := newFixture(t)
	c := f.serve()
	for _, path := range []string{"ref.md", "./bin/../ref.md", f.root + "/db/ref.md"} {
		c.call("read_skill_file", args{"name": "db", "path": path}, "REFERENCE")
	}
	for _, path := range []string{"../secret.txt", "secret.txt", f.root + "/secret.txt", f.root + "/db/../secret.txt", ".git/config", "bin", ""} {
		for _, name := range []string{"db", "note"} {
			c.call("read_skill_file", args{"name": name, "path": path}, `"code":"file.refused"`)
		}
	}
	f.write("db/logo.png", "\x89PNG\x00")
	c.call("read_skill_file", args{"name": "db", "path": "logo.png"}, `"code":"file.refused"`, "not a text file")
	c.call("read_skill_file", args{"name": "db", "path": "ref.md", "offset": -1}, `"code":"file.refused"`)
	try(t, os.Symlink("../secret.txt", f.root+"/db/link"))
	c.call("read_skill_file", args{"name": "db", "path": "link"}, `"code":"file.refused"`, "contains a symlink")
	f.recorded()
}

func TestALongFileComesInWholePages(t *testing.T) {
	f := newFixture(t)
	want := strings.Repeat("漢", maxResult/2)
	f.write("db/long.md", want)
	c := f.serve()
	first, note, _ := strings.Cut(c.call("read_skill_file", args{"name": "db", "path": "long.md"}), "\n")
	var offset int
	must(fmt.Sscanf(note, "[cut short: call again with offset %d]", &offset))
	if len(first) > maxResult ||
		first+c.call("read_skill_file", args{"name": "db", "path": "long.md", "offset": offset}) != want {
		t.Error("the pages do not add up to the file")
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct{ name, grant, second, want string }{
		{"a misspelt grant", "ehco", "", `did you mean "echo"?`},
		{"a clash", "echo", "- {name: echo, description: d, run: [x]}", `"db" and "second" both declare the tool "echo"`},
		{"a clash that is not granted", "fail", "- {name: echo, description: d, run: [x]}", ""},
		{"a broken file", "mine", "- {name: mine}", "tools.yaml:1:3: this tool has no description"},
		{"a broken file that is not needed", "echo", "- {name: mine}", ""},
		{"a bad schema", "mine", "- {name: mine, description: d, run: [x], input: {a: {type: nothing}}}", `the input of tool "mine"`},
		{"a schema in the skill", "mine", "- {name: mine, description: d, run: [x], input: {a: {$ref: a.json}}}", ""},
		{"a schema outside", "mine", "- {name: mine, description: d, run: [x], input: {a: {$ref: ../a.json}}}", `the input of tool "mine"`},
	} {
		f := newFixture(t)
		f.write("second/SKILL.md", "---\ndescription: d\n---\n")
		f.write("second/tools.yaml", c.second)
		f.write("second/a.json", `{"type": "string"}`)
		f.write("a.json", `{"type": "string"}`)
		f.Skills, f.Tools = append(f.Skills, must(skills.Load(f.root+"/second"))), []string{c.grant}
		if err := f.Check(); (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
	f := newFixture(t)
	f.Skills = append(f.Skills, f.Skills[0])
	if _, _, err := f.Listen(t.Context()); !strings.Contains(fmt.Sprint(err), `two skills to serve are named "db"`) {
		t.Errorf("got %v", err)
	}
}

func TestRelaysShareStateAndEndWithTheServer(t *testing.T) {
	f := newFixture(t)
	long := filepath.Join(t.TempDir(), strings.Repeat("d", 120))
	try(t, os.Mkdir(long, 0o755))
	t.Setenv("TMPDIR", long)
	argv, stop, err := f.Listen(t.Context())
	try(t, err)
	defer stop()
	dir := filepath.Dir(argv[2])
	if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the socket's folder has mode %v", mode)
	}
	first, second := relayed(t, argv), relayed(t, argv)
	first.call("get_skill", args{"name": "db"})
	second.call("echo", args{"word": "hi"}, "hi")
	try(t, first.Close())
	stop()
	_ = second.Wait() // returns once the relay has exited
	f.recorded("activated db", "tool_called db echo")
	if _, err := os.Stat(dir); err == nil {
		t.Error("the socket's folder is left")
	}
	if out, err := exec.Command(
		argv[0],
		argv[1:]...).CombinedOutput(); err == nil ||
		!strings.Contains(string(out), "cannot be reached") {
		t.Errorf("a late relay: %v: %s", err, out)
	}
}

func TestANativeLoadUnlocksTools(t *testing.T) {
	f := newFixture(t)
	argv, stop, err := f.Listen(t.Context())
	try(t, err)
	f.Activate("db")
	f.Activate("not served")
	relayed(t, argv).call("echo", args{"word": "hi"}, "hi")
	stop()
	f.Activate("note")
	f.recorded("activated db loaded by the agent's own means", "tool_called db echo")
}

func TestStopEndsARunningTool(t *testing.T) {
	f := newFixture(t)
	started, ended := make(chan struct{}), false
	f.Active = []string{"db"}
	f.RunTool = func(ctx context.Context, _ *skills.Skill, _ []string, _ []byte) (string, string, int, error) {
		close(started)
		<-ctx.Done()
		ended = true
		return "", "", 0, ctx.Err()
	}
	argv, stop, err := f.Listen(t.Context())
	try(t, err)
	c := relayed(t, argv)
	go func() { _, _ = c.CallTool(t.Context(), &mcp.CallToolParams{Name: "fail"}) }()
	<-started
	if stop(); !ended {
		t.Error("stop returned before the tool did")
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	in, keep := io.Pipe()
	defer keep.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if err := newFixture(t).Serve(ctx, in, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestALongReasonIsCutWithAMark(t *testing.T) {
	f := newFixture(t)
	f.serve().call("get_skill", args{"name": "note", "reason": strings.Repeat("é", 501)}, "NOTE BODY")
	f.recorded("activated note " + strings.Repeat("é", 500) + "…")
}
