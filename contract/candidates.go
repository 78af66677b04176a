package contract

import (
	"encoding/json"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// candidate is a part of an answer that is JSON, or was meant to be.
type candidate struct {
	start, end int
	broken     bool
}

// candidates yields the outermost objects and arrays in text, in linear time.
// A value that starts well and then breaks is yielded too, so that its error can be shown.
func candidates(text string, isField func(string) bool) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		s := scanner{text: text, isField: isField}
		for at := 0; at < len(text); {
			if !opens(text, at) {
				at++
				continue
			}
			c, isProse := s.read(at)
			if !isProse && !yield(c) {
				return
			}
			at = max(c.end, at+1)
		}
	}
}

type scanner struct {
	text    string
	isField func(string) bool
	// searched is how far a search for a closing bracket has gone in vain. No second one starts before that.
	searched int
}

// read returns the value that opens at an offset, or how far the text there is only prose.
func (s *scanner) read(at int) (c candidate, isProse bool) {
	var value json.RawMessage
	err := json.NewDecoder(strings.NewReader(s.text[at:])).Decode(&value)
	c = candidate{start: at, end: at + len(value), broken: err != nil}
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			c.end = len(s.text)
		}
		return c, false
	}
	c.end = at + max(int(syntax.Offset)-1, 1)
	sound := strings.TrimRight(s.text[at:c.end], spaces)
	loose := !strings.HasPrefix(strings.TrimLeft(sound, "[{"+spaces), `"`)
	if loose {
		length := looseStart(s.text[c.end:], strings.HasSuffix(sound, "{"))
		if length == 0 {
			return c, true
		}
		c.end += length
	}
	if at < s.searched {
		return c, false
	}
	end, closed := closing(s.text, at)
	whole := s.text[at:end]
	// In {Verdict: {"passed": true}} the outer brackets are prose, since no field is named outside the JSON.
	if !closed || loose && strings.Contains(whole, `{"`) && !namesUnquoted(whole, s.isField) {
		s.searched = end
		return c, false
	}
	c.end = max(c.end, end)
	return c, false
}

const spaces = " \t\r\n"

// looseKey matches a key as JavaScript, Python or a word processor writes it, perhaps after a comment.
var looseKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?://|#)[^\n]*\n\s*|/\*.*?\*/\s*)*\\?["'“‘]?[\pL_][\pL\pN_ -]*\\?["'”’]?\s*[:=]`)
})

// looseStart returns the length of what begins text if that is nearly JSON: a key in an object, or a quote in a list.
func looseStart(text string, inObject bool) int {
	// The bound keeps a text of nothing but brackets linear.
	const longest = 256
	if inObject {
		text = text[:min(len(text), longest)]
		// The pattern is slow, and most braces in prose or code can be ruled out without it.
		if strings.HasPrefix(text, "{") || !strings.Contains(text, ":") && !strings.Contains(text, "=") {
			return 0
		}
		return len(looseKey().FindString(text))
	}
	if first, size := utf8.DecodeRuneInString(text); strings.ContainsRune("'“‘", first) {
		return size
	}
	return 0
}

// opens reports whether JSON may start here, as against code, an index or a check box.
func opens(text string, at int) bool {
	switch text[at] {
	case '{':
		rest := strings.TrimLeft(text[at+1:], spaces)
		return rest != "" && (rest[0] == '"' || rest[0] == '}' || looseStart(rest, true) > 0)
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
			depth--
			if depth == 0 {
				return at + 1, true
			}
		}
	}
	return len(text), false
}

// mentions reports whether the candidate names a field.
func (c candidate) mentions(text string, isField func(string) bool) bool {
	value := text[c.start:c.end]
	for word := range strings.SplitSeq(value, `"`) {
		if isField(word) || c.broken && isField(strings.TrimSuffix(word, `\`)) {
			return true
		}
	}
	return c.broken && namesUnquoted(value, isField)
}

// namesUnquoted reports whether a field is named outside the double quotes of value.
func namesUnquoted(value string, isField func(string) bool) bool {
	endsWord := func(r rune) bool { return strings.ContainsRune("{}[],:='“”‘’"+spaces, r) }
	quoted := false
	for part := range strings.SplitSeq(value, `"`) {
		if !quoted && slices.ContainsFunc(strings.FieldsFunc(part, endsWord), isField) {
			return true
		}
		quoted = !quoted
	}
	return false
}

// standsAlone reports whether the candidate has its lines, or the end of a fence, to itself.
// Where a broken one ends may be unknown, so it need only begin a line.
func (c candidate) standsAlone(text string) bool {
	before, after := strings.TrimRight(text[:c.start], " \t"), strings.TrimLeft(text[c.end:], " \t\r")
	beginsLine := before == "" || strings.HasSuffix(before, "\n")
	return strings.HasPrefix(after, "```") || beginsLine && (c.broken || strings.HasPrefix(after, "\n"))
}
