package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
)

// parseJSON reads JSON, with comments and trailing commas.
// The YAML parser cannot do that: it refuses surrogate pairs and accepts what is not JSON.
func (d *Document) parseJSON(format Format) (*Node, *source.Fault) {
	if hujson.Extra(d.Text + "\n").IsValid() {
		return nil, nil
	}
	if at := tooDeep(d.Text, format.MaxDepth); at >= 0 {
		return nil, tooDeepAt(source.At(d.File, d.Text, at), format.MaxDepth)
	}
	root, fault := parseJSONText(d.File, d.Text)
	if fault != nil {
		return nil, fault
	}
	return d.fromJSON(root, &cursor{line: 1, col: 1}), nil
}

// Standardize returns text as standard JSON. Comments and trailing commas become spaces, so every offset holds.
// A fault's message begins with "not valid JSON", and quotes at most one character of the text.
func Standardize(file, text string) ([]byte, *source.Fault) {
	// This is the limit of encoding/json, which reads the result.
	const maxDepth = 10_000
	if raw := []byte(text); json.Valid(raw) {
		return raw, nil
	}
	if at := tooDeep(text, maxDepth); at >= 0 {
		return nil, source.At(file, text, at).Faultf("not valid JSON: it nests deeper than the limit of %d", maxDepth)
	}
	root, fault := parseJSONText(file, text)
	if fault != nil {
		return nil, fault
	}
	root.Standardize()
	return root.Pack(), nil
}

// DuplicateKey is the error of an object that has a key twice. Offset is in the second.
type DuplicateKey struct {
	Key    string
	Offset int
}

func (e *DuplicateKey) Error() string { return fmt.Sprintf("it has the key %.80q twice", e.Key) }

// Fields splits an object, which must be standard JSON. It refuses a key's second value,
// which would silently replace the first.
func Fields(raw []byte) (map[string]json.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, errors.New("it is not a JSON object")
	}
	fields := map[string]json.RawMessage{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if fields[key] != nil {
			return nil, &DuplicateKey{key, int(decoder.InputOffset()) - 1}
		}
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		fields[key] = value
	}
	return fields, nil
}

func parseJSONText(file, text string) (hujson.Value, *source.Fault) {
	// The parser needs a line comment to end with a newline.
	ended := text + "\n"
	root, err := hujson.Parse([]byte(ended))
	if err == nil {
		return root, nil
	}
	// It gives the position only in its message.
	line, column := 1, 1
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	offset := 0
	for range line - 1 {
		offset += strings.IndexByte(ended[offset:], '\n') + 1
	}
	offset = min(offset+max(column-1, 0), len(strings.TrimRight(text, " \t\n")))
	cause := errors.Unwrap(err).Error()
	if strings.HasPrefix(cause, invalidLiteral) {
		// The rest quotes the text, which may be long or hold a password.
		cause = invalidLiteral
	}
	hint := jsonHint(text[offset:], cause)
	return root, source.At(file, text, offset).Faultf("not valid JSON: %s", cause).Hintf("%s", hint)
}

const (
	invalidLiteral = "invalid literal"
	fenceHint      = "remove the lines of the Markdown code fence"
)

// jsonHint guesses at the mistake from the text at which the parser stopped.
func jsonHint(rest, cause string) string {
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case strings.HasPrefix(rest, "<<<<<<<"):
		return "resolve the merge conflict"
	case strings.HasPrefix(rest, "```"):
		return fenceHint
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
	case cause == invalidLiteral && first == '"':
		return `text stays on one line, and a backslash in it is written \\`
	case cause == invalidLiteral:
		return "keys and text go in double quotes"
	}
	return ""
}

// tooDeep returns the offset at which nesting passes the limit, or -1. The parser recurses with no limit.
func tooDeep(text string, limit int) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		commentEnd := ""
		switch {
		case text[i] == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case strings.HasPrefix(text[i:], "//"):
			commentEnd = "\n"
		case strings.HasPrefix(text[i:], "/*"):
			commentEnd = "*/"
		case text[i] == ']' || text[i] == '}':
			depth--
		case text[i] == '[' || text[i] == '{':
			depth++
			if depth > limit {
				return i
			}
		}
		if commentEnd != "" {
			comment, _, _ := strings.Cut(text[i+2:], commentEnd)
			i += 1 + len(comment) + len(commentEnd)
		}
	}
	return -1
}

// fromJSON converts a value. c is at the value before it in the text.
func (d *Document) fromJSON(v hujson.Value, c *cursor) *Node {
	for c.line < len(d.lines) && d.lines[c.line] <= v.StartOffset {
		*c = cursor{c.line + 1, 1, d.lines[c.line]}
	}
	c.col += utf8.RuneCountInString(d.Text[c.offset:v.StartOffset])
	c.offset = v.StartOffset
	n := &Node{Kind: yaml.ScalarNode, Line: c.line, Column: c.col}
	switch v := v.Value.(type) {
	case *hujson.Object:
		n.Kind = yaml.MappingNode
		for _, m := range v.Members {
			n.Content = append(n.Content, d.fromJSON(m.Name, c), d.fromJSON(m.Value, c))
		}
	case *hujson.Array:
		n.Kind = yaml.SequenceNode
		for _, element := range v.Elements {
			n.Content = append(n.Content, d.fromJSON(element, c))
		}
	case hujson.Literal:
		n.Value = v.String()
		switch v.Kind() {
		case '"':
			n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
		case 'n':
			n.Tag = "!!null"
		case '0':
			n.Tag = "!!float"
		default:
			n.Tag = "!!bool"
		}
	}
	return n
}
