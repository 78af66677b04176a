package document

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Node is a map, a list or a scalar. JSON is read into the nodes that YAML would give.
// It has half the size of a yaml.Node, and a large file has millions.
type Node struct {
	Kind       yaml.Kind
	Style      yaml.Style
	Tag, Value string
	// Content holds the items of a list, or each key of a map followed by its value.
	Content []*Node
	Line    int
	column  int32
	// anchored says that an alias may name the node, and shared that it may be read more than once.
	anchored, shared bool
}

// Share marks a tree that will be read more than once, so that Consume leaves it whole.
func Share(n *Node) {
	if n.shared {
		return
	}
	n.shared = true
	for _, inner := range n.Content {
		Share(inner)
	}
}

// Consume yields the content of n for the last time. It lets go of each node, so
// that a long list and what is made of it are not both in memory.
func Consume(n *Node) iter.Seq2[int, *Node] {
	return func(yield func(int, *Node) bool) {
		for i, inner := range n.Content {
			if !n.shared {
				n.Content[i] = nil
			}
			if !yield(i, inner) {
				return
			}
		}
	}
}

// Pairs yields the keys and values of a map, and nothing for nil or any other node.
func Pairs(n *Node) iter.Seq2[*Node, *Node] {
	return func(yield func(key, value *Node) bool) {
		for i := 0; n != nil && n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// Get returns the value of a key, or nil.
func Get(n *Node, name string) *Node {
	for key, value := range Pairs(n) {
		if key.Value == name {
			return value
		}
	}
	return nil
}

// IsNull reports whether n is null, or has nothing written for its value.
func IsNull(n *Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// IsNumber reports whether JSON would read n as a number. So 007 is none, though YAML reads it as one.
func IsNumber(n *Node) bool {
	return (n.Tag == "!!int" || n.Tag == "!!float") && json.Valid([]byte(n.Value))
}

// Describe says in a message what a node is.
func Describe(n *Node) string {
	switch {
	case n.Kind == yaml.MappingNode:
		return "a map"
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case IsNull(n):
		return "empty"
	}
	return strconv.Quote(Clip(n.Value, 60))
}

// Clip shortens text that a message quotes to at most this many characters.
func Clip(text string, most int) string {
	count := 0
	for i := range text {
		if count == most {
			return text[:i] + "…"
		}
		count++
	}
	return text
}

// Quote writes text as a YAML scalar that reads back unchanged.
func Quote(text string) string {
	if strings.ContainsAny(text, "\"\\") {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return `"` + text + `"`
}

// AppendJSON writes a tree as JSON, in the order in which it was written.
func AppendJSON(out []byte, n *Node) []byte {
	switch {
	case n.Kind == yaml.MappingNode:
		out = append(out, '{')
		for key, value := range Pairs(n) {
			out = append(AppendJSON(AppendKey(out, key.Value), value), ',')
		}
		return Close(out, '}')
	case n.Kind == yaml.SequenceNode:
		out = append(out, '[')
		for _, element := range n.Content {
			out = append(AppendJSON(out, element), ',')
		}
		return Close(out, ']')
	case IsNull(n):
		return append(out, "null"...)
	case n.Tag == "!!bool":
		return append(out, strings.ToLower(n.Value)...)
	case IsNumber(n):
		return append(out, n.Value...)
	}
	text, _ := Encode(n.Value, "") // A string always encodes.
	return append(out, text...)
}

// AppendKey writes the key of a JSON object, and its colon.
func AppendKey(out []byte, key string) []byte {
	text, _ := Encode(key, "") // A string always encodes.
	return append(append(out, text...), ':')
}

// Close ends a JSON object or list whose members were each written with a comma after them.
func Close(out []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(out, []byte(",")), bracket)
}

// Encode writes JSON that leaves <, > and & as they are, since models and people read it.
func Encode(value any, indent string) ([]byte, error) {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	e.SetIndent("", indent)
	err := e.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
