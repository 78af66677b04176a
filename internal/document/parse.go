package document

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
)

// Format is what one kind of file may hold.
type Format struct {
	// MaxBytes bounds the file with its aliases expanded, and MaxDepth the nesting of its lists and maps.
	MaxBytes, MaxDepth int
	// MayBeEmpty accepts a file with nothing but comments.
	MayBeEmpty bool
	// Lenient ignores YAML tags, and any YAML document after the first.
	Lenient bool
}

// Parse reads the document into a tree with no aliases, merge keys or duplicate keys.
// The tree is nil if the file is empty, or has a fault that leaves nothing worth checking.
func (r *Reader) Parse(format Format) *Node {
	parse := r.Doc.parseYAML
	if r.Doc.IsJSON {
		parse = r.Doc.parseJSON
	}
	root, fault := parse(format)
	if root == nil && fault == nil && !format.MayBeEmpty {
		fault = source.Pos{File: r.Doc.File}.Faultf("the file is empty")
	}
	if fault != nil {
		r.Fail(fault)
	}
	if root == nil {
		return nil
	}
	e := &expander{Reader: r, format: format, anchors: map[*Node]extent{}}
	e.checksTags = !r.Doc.IsJSON && !format.Lenient && strings.Contains(r.Doc.Text, "!")
	if _, ok := e.expand(root, 0, false); !ok {
		return nil
	}
	return root
}

func tooDeepAt(pos source.Pos, limit int) *source.Fault {
	return pos.Faultf("lists and maps nest deeper than the limit of %d", limit)
}

// faultyTag is the tag of a node whose fault is already reported.
const faultyTag = "!faulty"

// extent is how much a node holds once its aliases are expanded.
type extent struct{ size, depth int }

// expander replaces aliases and merge keys with what they stand for, within the limits of a format.
type expander struct {
	*Reader
	format     Format
	checksTags bool
	anchors    map[*Node]extent
}

// expand visits each written node once: an alias costs what its anchor was found to hold.
func (e *expander) expand(n *Node, depth int, inBrackets bool) (total extent, ok bool) {
	if e.checksTags {
		e.checkTag(n, inBrackets)
	}
	total.size = max(len(n.Value), 1)
	for i, child := range n.Content {
		var inner extent
		if child.Kind == yaml.AliasNode {
			if inner, ok = e.anchors[child.Content[0]]; !ok {
				e.Faultf(child, "alias *%s is inside its own anchor, so it never ends", child.Value)
				return total, false
			}
			n.Content[i] = child.Content[0]
			Share(n.Content[i])
		} else if depth < e.format.MaxDepth {
			if inner, ok = e.expand(child, depth+1, n.Style&yaml.FlowStyle != 0); !ok {
				return total, false
			}
		}
		total.size += inner.size
		total.depth = max(total.depth, inner.depth+1)
		if depth+total.depth > e.format.MaxDepth {
			e.Fail(tooDeepAt(e.Doc.Pos(child), e.format.MaxDepth))
			return total, false
		}
		if total.size > e.format.MaxBytes {
			e.Fail(e.Doc.Pos(child).Faultf("aliases expand the file to at least %d bytes, over the limit of %s",
				total.size, source.Size(int64(e.format.MaxBytes))))
			return total, false
		}
	}
	if n.Kind == yaml.MappingNode {
		e.resolveKeys(n)
	}
	if n.anchored {
		e.anchors[n] = total
	}
	return total, true
}

// checkTag finds a `!` that YAML took for a tag. The node does not show a bare one; only the text does.
func (e *expander) checkTag(n *Node, inBrackets bool) {
	tagged := n.Style&yaml.TaggedStyle != 0
	if n.Kind != yaml.ScalarNode && !tagged || tagged && n.Tag == "!!str" || e.Full() {
		return
	}
	rest := e.Doc.Text[skipAnchor(e.Doc.Text, e.cursor.seek(e.Doc, n.Line, int(n.column))):]
	if !strings.HasPrefix(rest, "!") {
		return
	}
	rest, _, _ = strings.Cut(rest, "\n")
	if end := strings.IndexAny(rest, ",]}"); inBrackets && end >= 0 {
		rest = rest[:end]
	}
	e.Faultf(n, `YAML reads a leading "!" as a tag, and drops it`).
		Hintf("put it in quotes: %s", Quote(strings.TrimSpace(rest)))
	n.Tag = faultyTag
}

// resolveKeys drops duplicate keys and applies merge keys.
func (e *expander) resolveKeys(n *Node) {
	seen := make(map[string]*Node, len(n.Content)/2)
	var merged []*Node
	kept := n.Content[:0]
	for key, value := range Pairs(n) {
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			e.Faultf(n, "a key must be text").
				Hintf("an expression is written ${{ ... }}; put other text that starts with { in quotes")
			n.Tag = faultyTag
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case first != nil:
			hint := `remove one, or put "- " before a key that starts a new list item`
			if e.Doc.IsJSON {
				hint = "merge the two, or remove one"
			}
			e.Faultf(key, "key %q appears twice; the first is on line %d", Clip(key.Value, 80), first.Line).
				Hintf("%s", hint)
		default:
			seen[key.Value] = key
			kept = append(kept, key, value)
		}
	}
	for _, from := range merged {
		if from.Kind != yaml.MappingNode {
			e.Faultf(from, "`<<` merges maps, and this is %s", Describe(from))
		}
		for key, value := range Pairs(from) {
			if seen[key.Value] == nil {
				seen[key.Value] = key
				kept = append(kept, key, value)
			}
		}
	}
	n.Content = kept
}
