package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
)

// parseJSON reads JSON, with comments and trailing commas, into the nodes that YAML would give.
// The YAML parser cannot stand in: it refuses surrogate pairs and accepts what is not JSON.
func (d *document) parseJSON() (*yaml.Node, *source.Fault) {
	if strings.TrimSpace(d.text) == "" {
		return nil, source.Pos{File: d.file}.Faultf("the file is empty")
	}
	if at := tooDeep(d.text); at >= 0 {
		return nil, source.At(d.file, d.text, at).Faultf("lists and maps nest deeper than the limit of %d", maxNesting)
	}
	root, err := hujson.Parse([]byte(d.text + "\n"))
	if err != nil {
		line, col := 1, 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &col)
		cause := strings.TrimPrefix(err.Error(), fmt.Sprintf("hujson: line %d, column %d: ", line, col))
		cause, _, _ = strings.Cut(cause, "\n")
		return nil, source.At(
			d.file, d.text, d.lines[min(line, len(d.lines))-1]+col-1,
		).Faultf(
			"not valid JSON: %s",
			clip(cause, 200),
		)
	}
	return d.fromJSON(root, &cursor{line: 1, col: 1}), nil
}

// tooDeep returns the offset at which nesting passes the limit, or -1. hujson recurses without one.
func tooDeep(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		end := ""
		switch {
		case text[i] == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case strings.HasPrefix(text[i:], "//"):
			end = "\n"
		case strings.HasPrefix(text[i:], "/*"):
			end = "*/"
		case text[i] == ']' || text[i] == '}':
			depth--
		case text[i] == '[' || text[i] == '{':
			if depth++; depth > maxNesting {
				return i
			}
		}
		if end != "" {
			comment, _, _ := strings.Cut(text[i+2:], end)
			i += 1 + len(comment) + len(end)
		}
	}
	return -1
}

func (d *document) fromJSON(v hujson.Value, c *cursor) *yaml.Node {
	for c.line < len(d.lines) && d.lines[c.line] <= v.StartOffset {
		*c = cursor{c.line + 1, 1, d.lines[c.line]}
	}
	c.col, c.offset = c.col+utf8.RuneCountInString(d.text[c.offset:v.StartOffset]), v.StartOffset
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: c.line, Column: c.col}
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

// scalarJSON gives a scalar as JSON. Only what JSON would read as a number is one, so 007 stays text.
func scalarJSON(n *yaml.Node) []byte {
	switch {
	case isNull(n):
		return []byte("null")
	case n.Tag == "!!bool":
		return []byte(strings.ToLower(n.Value))
	case (n.Tag == "!!int" || n.Tag == "!!float") && json.Valid([]byte(n.Value)):
		return []byte(n.Value)
	}
	raw, _ := encode(n.Value, "")
	return raw
}

// appendJSON writes a tree as JSON, in the order in which it was written. A $ref that
// starts with # is taken to start from base, a JSON pointer.
func appendJSON(out []byte, n *yaml.Node, base string) []byte {
	switch n.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for key, value := range pairs(n) {
			out = appendKey(out, key.Value)
			if key.Value == "$ref" && (value.Value == "#" || strings.HasPrefix(value.Value, "#/")) {
				value = &yaml.Node{Kind: yaml.ScalarNode, Value: "#" + base + value.Value[1:]}
			}
			out = append(appendJSON(out, value, base), ',')
		}
		return closeWith(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for _, element := range n.Content {
			out = append(appendJSON(out, element, base), ',')
		}
		return closeWith(out, ']')
	}
	return append(out, scalarJSON(n)...)
}

func appendKey(out []byte, key string) []byte {
	raw, _ := encode(key, "")
	return append(append(out, raw...), ':')
}

func closeWith(out []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(out, []byte(",")), bracket)
}

// encode writes JSON that leaves <, > and & as they are, since models and people read it.
func encode(value any, indent string) ([]byte, error) {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	e.SetIndent("", indent)
	err := e.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// clip shortens text that is quoted in a message.
func clip(text string, most int) string {
	for i := range text {
		if most--; most < 0 {
			return text[:i] + "…"
		}
	}
	return text
}
