package acp

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/source"
)

// maxFile is the largest file that an agent can read through vernier.
const maxFile = 4 << 20

// report is what one message says about a tool call.
type report struct {
	ToolCallID, Kind, Status string
	Title, Content           adapter.Value
	Locations                []struct{ Path string }
	RawInput                 adapter.Subject
	// Gemini CLI names a server's tool here. Its title has the model's arguments, and not the server.
	Meta struct {
		Gemini struct{ MCP serverTool } `json:"gemini-cli"`
	} `json:"_meta"`
}

// serverTool is a tool of an MCP server.
type serverTool struct {
	Server string `json:"server_name"`
	Tool   string `json:"tool_name"`
}

// toolCall is what all the messages about a call have said.
type toolCall struct {
	kind, title, command string
	paths                []string
	announced            bool
	// of is empty unless the agent has said which server's tool it is.
	of serverTool
}

func (c *toolCall) subject() string {
	return cmp.Or(c.command, strings.Join(c.paths, ", "), c.title)
}

func (s *session) merge(r *report) *toolCall {
	call := s.calls[r.ToolCallID]
	if call == nil {
		call = &toolCall{}
		s.Answer.Reset()
		if len(s.calls) >= adapter.MaxCalls {
			clear(s.calls)
		}
		s.calls[r.ToolCallID] = call
	}
	call.kind = cmp.Or(r.Kind, call.kind)
	call.title = cmp.Or(r.Title.String(), call.title)
	call.of = cmp.Or(r.Meta.Gemini.MCP, call.of)
	call.command = cmp.Or(r.RawInput.Command.Whole(), call.command)
	paths := []string{r.RawInput.FilePath.String(), r.RawInput.CamelFilePath.String(), r.RawInput.Path.String()}
	var contents []struct{ Path string }
	adapter.Decode(r.Content, &contents)
	for _, place := range append(r.Locations, contents...) {
		paths = append(paths, place.Path)
	}
	if paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" }); len(paths) > 0 {
		call.paths = slices.Compact(paths)
	}
	return call
}

func (s *session) toolUpdate(r *report) {
	call := s.merge(r)
	s.Working()
	if !call.announced && r.Status != "pending" {
		call.announced = true
		s.Using(call.kind, call.subject())
	}
	if r.Status == "completed" && call.kind == "read" {
		for _, path := range call.paths {
			s.Read(path)
		}
	}
	if r.Status == "completed" && call.kind == "execute" {
		var contents []struct{ Content struct{ Text adapter.Value } }
		adapter.Decode(r.Content, &contents)
		for _, item := range contents {
			s.Ran(cmp.Or(call.command, call.title), item.Content.Text)
		}
	}
	if r.Status == "completed" || r.Status == "failed" {
		delete(s.calls, r.ToolCallID)
	}
}

// serve answers a request of the agent.
func (s *session) serve(method string, params adapter.Value) (object, *rpcError) {
	var p struct {
		ToolCall    report
		Options     []option
		Path        string
		Line, Limit int
		Content     adapter.Value
	}
	adapter.Decode(params, &p)
	result, err := object{}, error(nil)
	switch method {
	case "session/request_permission":
		result["outcome"] = s.decide(s.merge(&p.ToolCall), p.Options)
	case "fs/read_text_file":
		result["content"], err = s.readFile(p.Path, p.Line, p.Limit)
	case "fs/write_text_file":
		err = s.writeFile(p.Path, p.Content)
	default:
		return nil, &rpcError{methodNotFound, "Method not found"}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &rpcError{notFound, "Resource not found: " + p.Path}
	} else if err != nil {
		return nil, &rpcError{invalidParams, err.Error()}
	}
	return result, nil
}

// option is one of the answers that an agent offers when it asks for a permission.
type option struct{ OptionID, Kind string }

func (s *session) decide(call *toolCall, options []option) object {
	// An answer for always would outlast the path that it was given for, and perhaps the step.
	want := "allow_once"
	if err := s.judge(call); err != nil {
		want = "reject_once"
		s.Refused(cmp.Or(call.kind, "tool"), call.subject(), err.Error())
	}
	chosen := slices.IndexFunc(options, func(o option) bool { return o.Kind == want })
	if chosen < 0 || s.cancelled.Load() {
		return object{"outcome": "cancelled"}
	}
	return object{"outcome": "selected", "optionId": options[chosen].OptionID}
}

// judge returns the reason to refuse a call, or nil.
func (s *session) judge(call *toolCall) error {
	each := func(judge func(string) error) (err error) {
		for _, path := range call.paths {
			err = cmp.Or(err, judge(path))
		}
		return err
	}
	// The kind is optional. Without it, a call counts as the most that it could be.
	unnamed := call.kind == ""
	switch {
	case call.kind == "think":
		return nil
	case s.NoTools:
		return errors.New("this step has no tools")
	case call.kind == "read", call.kind == "search":
		return each(s.grants.Read)
	case call.kind == "execute", unnamed && call.command != "":
		return s.grants.Run(cmp.Or(call.command, s.commandInTitle(call)))
	case slices.Contains([]string{"edit", "delete", "move"}, call.kind), unnamed && len(call.paths) > 0:
		if len(call.paths) == 0 {
			return errors.New("the agent did not say which file it would change")
		}
		return each(s.grants.Write)
	case call.kind == "fetch":
		return s.grants.Fetch()
	case call.kind == "switch_mode":
		return errors.New("a step keeps the mode that it began in")
	case s.ofGrantedServer(call):
		return nil
	case unnamed && s.Shell && len(s.Commands) == 0 && slices.Equal(s.Writes, []string{"**"}):
		return nil
	case unnamed:
		return errors.New(`the agent did not say what the call does, so it needs shell: true and writes: ["**"]`)
	}
	return errors.New("the step does not grant this tool")
}

// commandInTitle is for a program that gives a command only as the call's title. An unknown program's title
// may be the model's own description, which proves nothing.
func (s *session) commandInTitle(call *toolCall) string {
	if s.configured {
		return call.title
	}
	return ""
}

// ofGrantedServer goes by a call's title unless the agent names the tool, as the protocol has no kind for one.
func (s *session) ofGrantedServer(call *toolCall) bool {
	isServer := func(name string) bool { return strings.Contains(words(call.title), words(name)) }
	isTool := isServer
	if call.of.Server != "" {
		isServer = func(name string) bool { return name == call.of.Server }
		isTool = func(name string) bool { return name == call.of.Tool }
	}
	return slices.ContainsFunc(s.Servers, func(server executor.Server) bool {
		return isServer(server.Name) && (len(server.Tools) == 0 || slices.ContainsFunc(server.Tools, isTool))
	})
}

// words puts one space around each run of letters and digits, and drops the rest.
func words(text string) string {
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return " " + strings.Join(strings.FieldsFunc(text, separates), " ") + " "
}

func (s *session) readFile(path string, line, limit int) (string, error) {
	if err := s.grants.Read(path); err != nil {
		s.Refused("read", path, err.Error())
		return "", err
	}
	raw, err := source.ReadBytes(s.Abs(path), maxFile)
	var b strings.Builder
	skip, taken := line-1, 0
	for text := range strings.Lines(string(raw)) {
		skip--
		if skip < 0 && (limit <= 0 || taken < limit) {
			taken++
			b.WriteString(text)
		}
	}
	return b.String(), err
}

func (s *session) writeFile(path string, content adapter.Value) error {
	if err := s.grants.Write(path); err != nil {
		s.Refused("edit", path, err.Error())
		return err
	}
	if !bytes.HasPrefix(content, []byte(`"`)) {
		return errors.New("the request has no content")
	}
	path = adapter.Real(s.Abs(path))
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Mode()&0o200 == 0) {
		return fmt.Errorf("%s is not a regular file that can be written", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return disk.Write(path, 0o666, func(w io.Writer) error {
		// The writer keeps its first error, which disk.Write returns.
		content.CopyTo(w)
		return nil
	})
}
