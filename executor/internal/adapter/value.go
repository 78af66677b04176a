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

// Notice decodes a line of stderr that vernier's own plugin in the program printed, and reports whether it is one.
func Notice(line []byte, into any) bool {
	raw, found := bytes.CutPrefix(line, []byte("vernier: "))
	return found && Decode(raw, into)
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
