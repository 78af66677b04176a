package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

// Value is a part of an event that may be huge. It refers to the event's line
// without copying it, and so must not outlive the call that got the line.
type Value []byte

// UnmarshalJSON keeps raw as it is.
func (v *Value) UnmarshalJSON(raw []byte) error {
	*v = raw
	return nil
}

// Decode fills into from an event, and reports whether that was JSON. A field
// of an unexpected type is left empty, as programs reuse names between events.
func Decode(raw []byte, into any) bool {
	var mismatch *json.UnmarshalTypeError
	err := json.Unmarshal(raw, into)
	return err == nil || errors.As(err, &mismatch)
}

// Present reports whether there is a value other than null.
func (v Value) Present() bool { return len(v) > 0 && string(v) != "null" }

// String returns the start of a string, enough for a path, a command or an error message.
func (v Value) String() string { return v.Head(16 << 10) }

// Whole returns all of a string.
func (v Value) Whole() string { return v.Head(len(v)) }

// Head returns about the first limit bytes of a string, or "" for another kind of value.
func (v Value) Head(limit int) string {
	var b strings.Builder
	v.pieces(func(piece string) bool {
		b.WriteString(piece)
		return b.Len() < limit
	})
	return b.String()
}

// CopyTo writes a whole string to a writer that cannot fail.
func (v Value) CopyTo(w io.Writer) {
	v.pieces(func(piece string) bool {
		_, _ = io.WriteString(w, piece)
		return true
	})
}

// pieces decodes a string a little at a time, cutting only between characters.
func (v Value) pieces(yield func(string) bool) {
	if len(v) < 2 || v[0] != '"' {
		return
	}
	const size = 16 << 10
	var quoted []byte
	for rest := v[1 : len(v)-1]; len(rest) > 0; {
		end := 0
		for end < len(rest) && (end < size || end < 2*size && continues(rest[end:])) {
			switch {
			case rest[end] != '\\':
				end++
			case rest[end+1] == 'u':
				end += 6
			default:
				end += 2
			}
		}
		var piece string
		quoted = append(append(append(quoted[:0], '"'), rest[:end]...), '"')
		if json.Unmarshal(quoted, &piece) != nil || !yield(piece) {
			return
		}
		rest = rest[end:]
	}
}

// continues reports whether JSON text opens in the middle of a character.
func continues(text []byte) bool {
	lowSurrogate := len(text) >= 6 && bytes.EqualFold(text[:3], []byte(`\ud`)) && text[3]|0x20 >= 'c'
	return lowSurrogate || !utf8.RuneStart(text[0])
}

// Subject is the arguments of a tool call, as far as they say what it is about.
type Subject struct {
	FilePath      Value `json:"file_path"`
	CamelFilePath Value `json:"filePath"`
	Path          Value `json:"path"`
	Command       Value `json:"command"`
	Pattern       Value `json:"pattern"`
	Skill         Value `json:"skill"`
	URL           Value `json:"url"`
	Query         Value `json:"query"`
	// Raw is all the arguments.
	Raw Value `json:"-"`
}

// UnmarshalJSON also keeps raw as it is.
func (s *Subject) UnmarshalJSON(raw []byte) error {
	type fields Subject
	s.Raw = raw
	Decode(raw, (*fields)(s))
	return nil
}

func (s Subject) String() string {
	for _, v := range []Value{s.FilePath, s.CamelFilePath, s.Command, s.Pattern, s.Path, s.Skill, s.URL, s.Query} {
		if text := v.String(); text != "" {
			return text
		}
	}
	return ""
}

// Call is a tool call that waits for its result.
type Call struct{ Tool, Subject string }

// Calls holds the calls that may load a skill, by id.
type Calls map[string]Call

// Open remembers a call if it is about a skill. It keeps a bounded number.
func (c Calls) Open(id string, call Call) {
	if len(c) < 256 && len(id) < 1024 && (call.Tool == "Skill" || strings.Contains(call.Subject, "SKILL.md")) {
		c[id] = call
	}
}

// Close returns and forgets a call.
func (c Calls) Close(id string) Call {
	call := c[id]
	delete(c, id)
	return call
}
