package document

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const jsonSpace = " \t\r\n"

// blankExtras turns comments and trailing commas into spaces. hujson can do that only through a tree of its own,
// which takes 80 times the size of the text. tooDeep is the offset at which nesting passes the limit, or -1.
func blankExtras(text string, maxDepth int) (standard []byte, tooDeep int) {
	standard = []byte(text)
	// comma is the offset of a comma that follows a value and is followed by nothing so far, or -1.
	depth, comma, afterValue := 0, -1, false
	for i := 0; i < len(text); i++ {
		c := text[i]
		if strings.IndexByte(jsonSpace, c) >= 0 {
			continue
		}
		if length, sound := commentAt(text[i:]); length > 0 {
			for j := i; sound && j < i+length; j++ {
				if strings.IndexByte(jsonSpace, text[j]) < 0 {
					standard[j] = ' '
				}
			}
			i += length - 1
			continue
		}
		switch c {
		case '"':
			i = stringEnd(text, i) - 1
		case '[', '{':
			depth++
			if depth > maxDepth {
				return nil, i
			}
		case ']', '}':
			depth--
			if comma >= 0 {
				standard[comma] = ' '
			}
		}
		comma = -1
		if c == ',' && afterValue {
			comma = i
		}
		afterValue = strings.IndexByte("[{,:", c) < 0
	}
	return standard, -1
}

// commentAt returns the length of the comment that text starts with, or 0. One that is not sound is a syntax error.
func commentAt(text string) (length int, sound bool) {
	switch {
	case strings.HasPrefix(text, "//"):
		line, _, _ := strings.Cut(text, "\n")
		return len(line), utf8.ValidString(line) && !strings.ContainsAny(line, "\u2028\u2029")
	case strings.HasPrefix(text, "/*"):
		inner, after, closed := strings.Cut(text[2:], "*/")
		return len(text) - len(after), closed && utf8.ValidString(inner)
	}
	return 0, false
}

// stringEnd returns the offset after the JSON string that opens at start.
func stringEnd(text string, start int) int {
	i := start + 1
	for ; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}

// jsonTree builds the tree of a document from its text as valid, standard JSON.
type jsonTree struct {
	doc  *Document
	text string
	// at is the offset of what is left to read, and last the position of the latest node.
	at   int
	last cursor
}

// value reads the next key or value. At a closing bracket it returns nil.
func (t *jsonTree) value() *Node {
	rest := strings.TrimLeft(t.text[t.at:], ",:"+jsonSpace)
	start := len(t.text) - len(rest)
	t.at = start + 1
	switch rest[0] {
	case ']', '}':
		return nil
	case '[':
		return t.fill(t.node(start, yaml.SequenceNode, ""))
	case '{':
		return t.fill(t.node(start, yaml.MappingNode, ""))
	case '"':
		n := t.node(start, yaml.ScalarNode, "!!str")
		t.at = stringEnd(t.text, start)
		n.Style, n.Value = yaml.DoubleQuotedStyle, t.text[start+1:t.at-1]
		if strings.Contains(n.Value, `\`) || !utf8.ValidString(n.Value) {
			_ = json.Unmarshal([]byte(t.text[start:t.at]), &n.Value) // The text is valid.
		}
		return n
	}
	n := t.node(start, yaml.ScalarNode, "!!float")
	n.Value = rest
	if end := strings.IndexAny(rest, ",]}"+jsonSpace); end >= 0 {
		n.Value = rest[:end]
	}
	t.at = start + len(n.Value)
	switch n.Value {
	case "null":
		n.Tag = "!!null"
	case "true", "false":
		n.Tag = "!!bool"
	}
	return n
}

// fill reads the content of a list or an object.
func (t *jsonTree) fill(n *Node) *Node {
	for inner := t.value(); inner != nil; inner = t.value() {
		n.Content = append(n.Content, inner)
	}
	return n
}

// node returns a node that starts at an offset.
func (t *jsonTree) node(start int, kind yaml.Kind, tag string) *Node {
	c, lines := &t.last, t.doc.lines
	for c.line < len(lines) && lines[c.line] <= start {
		*c = cursor{c.line + 1, 1, lines[c.line]}
	}
	c.col += utf8.RuneCountInString(t.doc.Text[c.offset:start])
	c.offset = start
	return &Node{Kind: kind, Tag: tag, Line: c.line, column: int32(c.col)}
}
