// Package transcript is what an agent said and did, in one form for every program.
//
// A run stores each program's raw events, and does not record which program an executor stood for. So each adapter
// registers a Reader, as image formats do, and a line goes to the first one that recognises it.
package transcript

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// Kind says what an entry is.
type Kind string

// The kinds of entry.
const (
	Text     Kind = "text"
	Thinking Kind = "thinking"
	Call     Kind = "call"
	Result   Kind = "result"
	Note     Kind = "note"
	Error    Kind = "error"
)

// Entry is one thing that an agent said or did.
type Entry struct {
	Kind Kind `json:"kind"`
	// ID joins a result to its call. A call may come again under one id, and may then say more.
	ID      string `json:"id,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Subject string `json:"subject,omitempty"`
	Text    string `json:"text,omitempty"`
	Failed  bool   `json:"failed,omitempty"`
	// Part marks a piece of a streamed text, which goes on from the piece before.
	Part bool `json:"part,omitempty"`
}

// A Reader gives the entries of one event, and none for another program's event.
// The event is a JSON object, and eventType is its "type", if it has one.
type Reader func(eventType string, event []byte) []Entry

var readers []Reader

// Register adds a program's reader. It must be called from an init function.
func Register(r Reader) { readers = append(readers, r) }

// entriesOf reads one line of any program's events.
func entriesOf(line []byte) []Entry {
	if len(line) == 0 {
		return nil
	}
	var event struct{ Type string }
	var syntax *json.SyntaxError
	if line[0] != '{' || errors.As(json.Unmarshal(line, &event), &syntax) {
		return []Entry{{Kind: Note, Text: string(line)}}
	}
	for _, read := range readers {
		if entries := slices.DeleteFunc(read(event.Type, line), Entry.empty); len(entries) > 0 {
			return entries
		}
	}
	return nil
}

func (e Entry) empty() bool { return e.Text == "" && e.Kind != Call && e.Kind != Result }

// subjectKeys are the arguments that say what a call is about, the most telling first.
var subjectKeys = []string{
	"command", "skill", "pattern", "file_path", "filePath", "path", "url", "query", "name", "description",
}

// NewCall describes a call of a tool, whose arguments are JSON.
func NewCall(id, tool string, arguments []byte) Entry {
	value := decode(arguments)
	call := Entry{Kind: Call, ID: id, Tool: Brief(tool), Text: indent(value)}
	named, _ := value.(map[string]any)
	for _, key := range subjectKeys {
		subject, _ := named[key].(string)
		if call.Subject = Brief(subject); call.Subject != "" {
			break
		}
	}
	return call
}

// NewResult describes what came of a call.
func NewResult(id, text string, failed bool) Entry {
	return Entry{Kind: Result, ID: id, Text: text, Failed: failed}
}

// ModelNote names the model, if it is known.
func ModelNote(model string) []Entry {
	if model == "" {
		return nil
	}
	return []Entry{{Kind: Note, Text: "Model: " + model}}
}

// RetryNote says that the program repeats a failed call of its model.
func RetryNote(cause string) []Entry {
	return []Entry{{Kind: Note, Text: "The agent tries its model again: " + cause}}
}

// Brief returns the first 200 characters of a text, with one space wherever it has white space.
func Brief(text string) string {
	const limit = 200
	var line []rune
	for word := range strings.FieldsSeq(text) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		for _, r := range word {
			if len(line) >= limit {
				return string(line[:limit-1]) + "…"
			}
			line = append(line, r)
		}
	}
	return string(line)
}

// Words returns the words of a JSON string or of content blocks, and any other value as JSON.
func Words(raw []byte) string { return words(decode(raw)) }

// Indent returns JSON as a person reads it.
func Indent(raw []byte) string { return indent(decode(raw)) }

func words(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case []any:
		parts := make([]string, len(value))
		for i, block := range value {
			parts[i] = words(block)
		}
		return strings.Join(parts, "\n")
	case map[string]any:
		switch {
		case value["type"] == "image":
			return "[an image]"
		case value["type"] == "text":
			text, _ := value["text"].(string)
			return text
		case value["content"] != nil:
			return words(value["content"])
		}
	}
	return indent(value)
}

// decode returns nil for a field that was absent.
func decode(raw []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func indent(value any) string {
	if value == nil {
		return ""
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	// What was decoded can be encoded.
	_ = encoder.Encode(value)
	return strings.TrimSpace(out.String())
}
