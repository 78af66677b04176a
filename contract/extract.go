package contract

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
)

// Extract finds the JSON in an answer, which may be bare, in a code fence or in prose, and conforms it.
//
// Of several values it takes the last that has a field of the schema, preferring one that stands on
// its own lines or ends the answer. It judges only that one: an earlier draft or a quoted example
// never passes for a final answer that is wrong.
func (s *Schema) Extract(text string) (json.RawMessage, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF"))
	if text == "" {
		return nil, errors.New("the answer is empty, but must be JSON")
	}
	if json.Valid([]byte(text)) {
		return s.Conform([]byte(text))
	}
	types, fields := typesOf(s.root()), properties(s.root())
	allows := func(name string) bool { return len(types) == 0 || slices.Contains(types, name) }
	best, bestRank := "", -1
	for start, end := range values(text) {
		value, rank := text[start:end], 0
		switch {
		case value[0] == '[' && !allows("array"), value[0] == '{' && !allows("object"):
		case len(fields) > 0 && !mentions(value, func(name string) bool { return fields[name] != nil }):
			rank = 1
		case end == len(text) || standsAlone(text, start, end):
			rank = 3
		default:
			rank = 2
		}
		if rank >= bestRank {
			best, bestRank = value, rank
		}
	}
	if fenced := lastFence(text); bestRank <= 0 && json.Valid([]byte(fenced)) {
		best = fenced
	}
	if best == "" {
		return nil, errors.New("the answer holds no JSON")
	}
	return s.Conform([]byte(best))
}

// values yields the outermost objects and arrays in text, in linear time.
// A value that starts well and then breaks is yielded too, so that its error can be shown.
func values(text string) func(yield func(start, end int) bool) {
	return func(yield func(start, end int) bool) {
		unclosed := 0 // a search for a closing bracket has failed as far as here
		for at := 0; at < len(text); {
			if !opens(text, at) {
				at++
				continue
			}
			var value json.RawMessage
			var syntax *json.SyntaxError
			err := json.NewDecoder(strings.NewReader(text[at:])).Decode(&value)
			end := at + len(value)
			if errors.Is(err, io.ErrUnexpectedEOF) {
				end = len(text)
			} else if errors.As(err, &syntax) {
				end = at + max(int(syntax.Offset)-1, 1)
				// Brackets that break before any key or string are prose.
				if !strings.HasPrefix(strings.TrimLeft(text[at:end], "[{ \t\r\n"), `"`) {
					at = end
					continue
				}
				if at >= unclosed {
					if stop, closed := closing(text, at); closed {
						end = max(end, stop)
					} else {
						unclosed = stop
					}
				}
			}
			if !yield(at, end) {
				return
			}
			at = max(end, at+1)
		}
	}
}

// opens reports whether JSON may start here, as against code, an index or a check box.
func opens(text string, at int) bool {
	switch text[at] {
	case '{':
		rest := strings.TrimLeft(text[at+1:], " \t\r\n")
		return rest != "" && (rest[0] == '"' || rest[0] == '}')
	case '[':
		indexes := at > 0 && (text[at-1]|0x20 >= 'a' && text[at-1]|0x20 <= 'z' || text[at-1] == ']') &&
			!strings.HasSuffix(text[:at], "```json")
		return !indexes && !strings.HasPrefix(text[at:], "[ ]")
	}
	return false
}

// closing finds the end of a broken value, so that no part of it is taken for the whole.
func closing(text string, at int) (end int, closed bool) {
	depth, quoted := 0, false
	for ; at < len(text); at++ {
		switch c := text[at]; {
		case strings.HasPrefix(text[at:], "\n```"):
			return at, false
		case c == '\\':
			at++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return at + 1, true
			}
		}
	}
	return len(text), false
}

func mentions(value string, known func(string) bool) bool {
	for piece := range strings.SplitSeq(value, `"`) {
		if known(piece) {
			return true
		}
	}
	return false
}

func standsAlone(text string, start, end int) bool {
	before, after := strings.TrimRight(text[:start], " \t"), strings.TrimLeft(text[end:], " \t\r")
	return strings.HasPrefix(after, "```") ||
		strings.HasPrefix(after, "\n") && (before == "" || strings.HasSuffix(before, "\n"))
}

// lastFence returns what the last code fence holds. Only there can a lone string or number be told from prose.
func lastFence(text string) string {
	text = text[:max(strings.LastIndex(text, "```"), 0)]
	open := strings.LastIndex(text, "```")
	if open < 0 {
		return ""
	}
	_, body, _ := strings.Cut(text[open:], "\n")
	return strings.TrimSpace(body)
}
