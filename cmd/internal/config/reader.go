package config

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

const (
	maxFaults = 50
	maxDepth  = 32
)

// reader takes values from the config's syntax tree. A value of the wrong kind
// is noted and reads as empty, so that every fault is reported together.
type reader struct {
	// fallbacks holds the value of each executor's `fallback`.
	fallbacks map[string]*hujson.Value

	*Config
	file, text string
	faults     []*source.Fault
	// line is the line of the offset last asked for, which keeps a long file linear.
	offset, line int
}

// parse returns the syntax tree of a config. One with nothing but comments is empty.
func parse(file, text string) (*hujson.Value, error) {
	if offset := tooDeep(text); offset >= 0 {
		return nil, source.At(file, text, offset).Faultf("values nest deeper than the limit of %d", maxDepth)
	}
	// The parser needs a line comment to end with a newline.
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if hujson.Extra(text).IsValid() {
		text = strings.TrimLeft(text, " \t\n") + "{}\n"
	}
	root, err := hujson.Parse([]byte(text))
	if err == nil {
		return &root, nil
	}
	var line, column int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // It tells its place only in its text.
	offset := 0
	for range line - 1 {
		offset += strings.IndexByte(text[offset:], '\n') + 1
	}
	offset = min(offset+max(column-1, 0), len(strings.TrimRight(text, " \t\n")))
	cause := errors.Unwrap(err).Error()
	cause, _, _ = strings.Cut(cause, "\n")
	if len(cause) > 120 {
		cause = strings.ToValidUTF8(cause[:120], "") + "…"
	}
	return nil, source.At(
		file, text, offset,
	).Faultf(
		"not valid JSON: %s",
		cause,
	).Hintf("%s",
		syntaxHint(text[offset:], cause))
}

func syntaxHint(rest, cause string) string {
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case strings.HasPrefix(rest, "<<<<<<<"):
		return "resolve the merge conflict"
	case first == '#':
		return "a comment starts with //"
	case strings.ContainsRune("'“”‘’", first):
		return `text goes in plain double quotes: "..."`
	case strings.ContainsRune("\u00a0\u200b\ufeff", first):
		return "that is an invisible character, not a space; delete it"
	case strings.Contains(cause, "EOF"):
		return "a quote, a bracket or a comment is not closed"
	case strings.Contains(cause, "expecting ','"):
		return "is a comma missing before this?"
	case strings.Contains(cause, "invalid literal") && first == '"':
		return `text stays on one line, and a backslash in it is written \\`
	case strings.Contains(cause, "invalid literal"):
		return "keys and text go in double quotes"
	}
	return ""
}

// tooDeep returns the offset of a bracket past the limit, or -1. The parser recurses without one.
func tooDeep(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case strings.HasPrefix(text[i:], "//"), strings.HasPrefix(text[i:], "/*"):
			end := "\n"
			if text[i+1] == '*' {
				end = "*/"
			}
			length := strings.Index(text[i+2:], end)
			if length < 0 {
				return -1
			}
			i += 1 + length + len(end)
		case c == '[' || c == '{':
			if depth++; depth > maxDepth {
				return i
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return -1
}

// place returns the file and line of a value, cheaply.
func (r *reader) place(v *hujson.Value) source.Pos {
	offset := min(v.StartOffset, len(r.text))
	if offset < r.offset {
		r.line -= strings.Count(r.text[offset:r.offset], "\n")
	} else {
		r.line += strings.Count(r.text[r.offset:offset], "\n")
	}
	r.offset = offset
	return source.Pos{File: r.file, Line: r.line + 1}
}

func (r *reader) faultf(v *hujson.Value, format string, args ...any) *source.Fault {
	if len(r.faults) > maxFaults {
		return &source.Fault{}
	}
	fault := source.At(r.file, r.text, v.StartOffset).Faultf(format, args...)
	r.faults = append(r.faults, fault)
	return fault
}

func (r *reader) err() error {
	slices.SortStableFunc(r.faults, func(a, b *source.Fault) int { return cmp.Or(a.Line-b.Line, a.Col-b.Col) })
	var all []error
	for _, fault := range r.faults[:min(len(r.faults), maxFaults)] {
		all = append(all, fault)
	}
	if len(r.faults) > maxFaults {
		all = append(all, source.Pos{File: r.file}.Faultf("there are more faults than these %d", maxFaults))
	}
	return errors.Join(all...)
}

// is reports whether v is of a kind, and otherwise notes what it should have been.
func (r *reader) is(v *hujson.Value, kind hujson.Kind, what, want string) bool {
	if v.Value.Kind() != kind {
		kinds := map[hujson.Kind]string{
			'n': "null",
			't': "true",
			'f': "false",
			'"': "text",
			'0': "a number",
			'{': "an object",
			'[': "a list",
		}
		r.faultf(v, "%s must be %s, not %s", what, want, kinds[v.Value.Kind()])
	}
	return v.Value.Kind() == kind
}

// members yields an object's members by name. With known names given, it refuses the others.
func (r *reader) members(v *hujson.Value, what string, known ...string) iter.Seq2[string, *hujson.ObjectMember] {
	return func(yield func(string, *hujson.ObjectMember) bool) {
		if !r.is(v, '{', what, "an object") {
			return
		}
		members, seen := v.Value.(*hujson.Object).Members, map[string]*hujson.Value{}
		for i := 0; i < len(members) && len(r.faults) <= maxFaults; i++ {
			m := &members[i]
			name := m.Name.Value.(hujson.Literal).String()
			if first := seen[name]; first != nil {
				r.faultf(
					&m.Name, "%s has the key %.80q twice", what, name,
				).Hintf(
					"the first is on line %d; merge the two",
					r.place(first).Line,
				)
				continue
			}
			seen[name] = &m.Name
			if known != nil && !slices.Contains(known, name) {
				r.faultf(&m.Name, "unknown key %.80q in %s", name, what).Hintf("%s", choices(name, "it takes", known))
			} else if !yield(name, m) {
				return
			}
		}
	}
}

// choices suggests the nearest name, or else lists them.
func choices(word, lead string, names []string) string {
	return cmp.Or(suggest.DidYouMean(word, names), lead+": "+strings.Join(names, ", "))
}

func (r *reader) string(v *hujson.Value, what string) string {
	if !r.is(v, '"', what, "text in double quotes") {
		return ""
	}
	text := v.Value.(hujson.Literal).String()
	if strings.ContainsRune(text, 0) {
		r.faultf(v, "%s holds a NUL character", what)
	}
	return text
}

// name is a string that may not be empty.
func (r *reader) name(v *hujson.Value, what string) string {
	text := r.string(v, what)
	if v.Value.Kind() == '"' && strings.TrimSpace(text) == "" {
		r.faultf(v, "%s is empty", what)
		return ""
	}
	return text
}

func (r *reader) oneOf(v *hujson.Value, what string, words ...string) string {
	word := r.name(v, what)
	if word != "" && !slices.Contains(words, word) {
		r.faultf(v, "%s cannot be %.80q", what, word).Hintf("%s", choices(word, "it is one of", words))
		return ""
	}
	return word
}

// elements yields the values of a list. One string stands for a list of it.
func (r *reader) elements(v *hujson.Value, what string) iter.Seq[*hujson.Value] {
	return func(yield func(*hujson.Value) bool) {
		if v.Value.Kind() == '"' {
			yield(v)
		} else if r.is(v, '[', what, "a list") {
			elements := v.Value.(*hujson.Array).Elements
			for i := range elements {
				if !yield(&elements[i]) {
					return
				}
			}
		}
	}
}
