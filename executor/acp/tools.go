package acp

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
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
}

// toolCall is what all the messages about a call have said.
type toolCall struct {
	kind, title, command string
	paths                []string
	announced            bool
}

func (s *session) merge(r *report) *toolCall {
	call := s.calls[r.ToolCallID]
	if call == nil {
		call = &toolCall{}
		s.Answer.Reset()
		if len(s.calls) >= 256 {
			clear(s.calls)
		}
		s.calls[r.ToolCallID] = call
	}
	call.kind, call.title, call.command = cmp.Or(
		r.Kind, call.kind,
	), cmp.Or(
		r.Title.String(),
		call.title,
	), cmp.Or(r.RawInput.Command.String(),
		call.command)
	paths := []string{r.RawInput.FilePath.String(), r.RawInput.CamelFilePath.String(), r.RawInput.Path.String()}
	var contents []struct{ Path string }
	adapter.Decode(r.Content, &contents)
	for _, place := range append(r.Locations, contents...) {
		paths = append(paths, place.Path)
	}
	if paths = slices.DeleteFunc(paths, func(path string) bool { return path == "" }); len(paths) > 0 {
		call.paths = paths
	}
	return call
}

func (s *session) toolUpdate(r *report) {
	call := s.merge(r)
	if s.Working(); !call.announced && r.Status != "pending" {
		call.announced = true
		s.Using(call.kind, cmp.Or(call.command, strings.Join(call.paths[:min(len(call.paths), 1)], ""), call.title))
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
		Options     []struct{ OptionID, Kind string }
		Path        string
		Line, Limit int
		Content     adapter.Value
	}
	adapter.Decode(params, &p)
	result, err := object{}, error(nil)
	switch method {
	case "session/request_permission":
		// An answer for always would outlast the path that it was given for, and perhaps the step.
		want := "reject_once"
		if s.permits(s.merge(&p.ToolCall)) {
			want = "allow_once"
		}
		result["outcome"] = object{"outcome": "cancelled"}
		for _, option := range slices.Backward(p.Options) {
			if option.Kind == want {
				result["outcome"] = object{"outcome": "selected", "optionId": option.OptionID}
			}
		}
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

func (s *session) permits(call *toolCall) bool {
	all := func(may func(string) bool) bool {
		return !slices.ContainsFunc(call.paths, func(path string) bool { return !may(path) })
	}
	switch call.kind {
	case "think":
		return true
	case "read", "search":
		return all(s.mayRead)
	case "edit", "delete", "move":
		return len(call.paths) > 0 && all(s.mayWrite)
	case "execute":
		return s.Shell
	case "fetch":
		return s.Web
	case "switch_mode":
		return false
	}
	// The protocol has no kind for a tool of an MCP server. Agents put the server's name in the title.
	return slices.ContainsFunc(s.Servers,
		func(server executor.Server) bool { return strings.Contains(words(call.title), words(server.Name)) })
}

// words puts one space around each run of letters and digits, and drops the rest.
func words(text string) string {
	return " " + strings.Join(
		strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }),
		" ",
	) + " "
}

func (s *session) mayRead(path string) bool {
	path = adapter.Real(s.Abs(path))
	return s.Shell ||
		slices.ContainsFunc(append(s.Outside(), s.Dir),
			func(top string) bool { return adapter.Within(path, adapter.Real(top)) })
}

func (s *session) mayWrite(path string) bool {
	// After a link, .. does not lead where the text of the path says.
	if slices.Contains(strings.Split(strings.TrimLeft(path, "./"), "/"), "..") {
		return false
	}
	name, err := filepath.Rel(adapter.Real(s.Workdir), adapter.Real(s.Abs(path)))
	return err == nil && s.scope.Allows(name)
}

func (s *session) readFile(path string, line, limit int) (string, error) {
	if !s.mayRead(path) {
		return "", fmt.Errorf("%s is outside what this step may read", path)
	}
	raw, err := source.ReadBytes(s.Abs(path), maxFile)
	var b strings.Builder
	skip, taken := line-1, 0
	for text := range strings.Lines(string(raw)) {
		if skip--; skip < 0 && (limit <= 0 || taken < limit) {
			taken++
			b.WriteString(text)
		}
	}
	return b.String(), err
}

func (s *session) writeFile(path string, content adapter.Value) error {
	if !s.mayWrite(path) {
		return fmt.Errorf("%s is outside what this step may change: %s",
			path, cmp.Or(strings.Join(s.Writes, ", "), "nothing"))
	}
	if !strings.HasPrefix(string(content[:min(len(content), 1)]), `"`) {
		return errors.New("the request has no content")
	}
	path = adapter.Real(s.Abs(path))
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(f)
	content.CopyTo(w)
	return errors.Join(w.Flush(), f.Close())
}
