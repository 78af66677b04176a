package spec

import (
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
)

const (
	maxFile   = 4 << 20
	maxBlocks = 16
	// maxNesting bounds lists and maps. It leaves room for a schema inside the deepest block.
	maxNesting = 128
	// maxSteps bounds a loop with each `uses` expanded.
	maxSteps = 1_000_000
)

// parse reads the document into a tree with no aliases, merge keys or duplicate keys.
// The tree is nil after a fault that leaves nothing worth checking.
func (d *document) parse() (*yaml.Node, []*source.Fault) {
	read := d.parseYAML
	if d.json {
		read = d.parseJSON
	}
	root, fault := read()
	if fault != nil {
		return nil, []*source.Fault{fault}
	}
	t := &tidier{doc: d, anchors: map[*yaml.Node]extent{}, tags: !d.json && strings.Contains(d.text, "!")}
	if _, ok := t.tidy(root, 0, false); !ok {
		root = nil
	}
	return root, t.faults
}

func (d *document) parseYAML() (*yaml.Node, *source.Fault) {
	docs, err := decodeYAML(d.text)
	switch {
	case err != nil:
		return nil, d.syntaxFault(err)
	case len(docs) == 0:
		return nil, source.Pos{File: d.file}.Faultf("the file is empty")
	case len(docs) > 1:
		return nil, d.pos(
			docs[1],
		).Faultf(
			"a second YAML document starts here",
		).Hintf(
			"a file holds one loop; remove the `---` line or move this to its own file",
		)
	}
	return docs[0], nil
}

// decodeYAML returns the first documents that are not empty, two at most.
func decodeYAML(text string) (docs []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); len(docs) < 2; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if len(doc.Content) > 0 && !isNull(doc.Content[0]) {
			docs = append(docs, doc.Content[0])
		}
	}
	return docs, nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// spoilt is the tag of a node whose fault is already reported.
const spoilt = "!spoilt"

// extent is how much a node holds once its aliases are expanded.
type extent struct{ size, depth int }

type tidier struct {
	doc     *document
	cursor  cursor
	tags    bool // whether the text can hold any
	anchors map[*yaml.Node]extent
	faults  []*source.Fault
}

func (t *tidier) fail(f *source.Fault) {
	if len(t.faults) <= maxFaults {
		t.faults = append(t.faults, f)
	}
}

// tidy visits each written node once: an alias costs what its anchor was found to hold.
func (t *tidier) tidy(n *yaml.Node, depth int, flow bool) (e extent, ok bool) {
	if t.tags {
		t.checkTag(n, flow)
	}
	e.size = max(len(n.Value), 1)
	for i, child := range n.Content {
		var inner extent
		if child.Kind == yaml.AliasNode {
			if inner, ok = t.anchors[child.Alias]; !ok {
				t.fail(t.doc.pos(child).Faultf("alias *%s is inside its own anchor, so it never ends", child.Value))
				return e, false
			}
			n.Content[i] = child.Alias
		} else if depth < maxNesting {
			if inner, ok = t.tidy(child, depth+1, n.Style&yaml.FlowStyle != 0); !ok {
				return e, false
			}
		}
		e.size, e.depth = e.size+inner.size, max(e.depth, inner.depth+1)
		if depth+e.depth > maxNesting {
			t.fail(t.doc.pos(child).Faultf("lists and maps nest deeper than the limit of %d", maxNesting))
			return e, false
		}
		if e.size > maxFile {
			t.fail(
				t.doc.pos(
					child,
				).Faultf("aliases expand the file to at least %d bytes, over the limit of %s",
					e.size, source.Size(maxFile)),
			)
			return e, false
		}
	}
	if n.Kind == yaml.MappingNode {
		t.tidyKeys(n)
	}
	if n.Anchor != "" {
		t.anchors[n] = e
	}
	return e, true
}

// checkTag finds a `!` that YAML took for a tag. The node does not show a bare one; only the text does.
func (t *tidier) checkTag(n *yaml.Node, flow bool) {
	if n.Kind != yaml.ScalarNode && n.Style&yaml.TaggedStyle == 0 ||
		n.Tag == "!!str" && n.Style&yaml.TaggedStyle != 0 ||
		len(t.faults) > maxFaults {
		return
	}
	rest := t.doc.text[skipAnchor(t.doc.text, t.cursor.seek(t.doc, n)):]
	if !strings.HasPrefix(rest, "!") {
		return
	}
	rest, _, _ = strings.Cut(rest, "\n")
	if end := strings.IndexAny(rest, ",]}"); flow && end >= 0 {
		rest = rest[:end]
	}
	t.fail(
		t.doc.pos(
			n,
		).Faultf(
			`YAML reads a leading "!" as a tag, and drops it`,
		).Hintf("put it in quotes: %s",
			quote(strings.TrimSpace(rest))),
	)
	n.Tag = spoilt
}

// tidyKeys drops duplicate keys and applies merge keys.
func (t *tidier) tidyKeys(n *yaml.Node) {
	seen := make(map[string]*yaml.Node, len(n.Content)/2)
	var merged []*yaml.Node
	kept := n.Content[:0]
	for key, value := range pairs(n) {
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			t.fail(
				t.doc.pos(
					n,
				).Faultf(
					"a key must be text",
				).Hintf(
					"an expression is written ${{ ... }}; put other text that starts with { in quotes",
				),
			)
			n.Tag = spoilt
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case first != nil:
			t.fail(t.doc.pos(key).Faultf("key %q appears twice; the first is on line %d", key.Value, first.Line).
				Hintf(`remove one, or put "- " before a key that starts a new list item`))
		default:
			seen[key.Value] = key
			kept = append(kept, key, value)
		}
	}
	for _, from := range merged {
		if from.Kind != yaml.MappingNode {
			t.fail(t.doc.pos(from).Faultf("`<<` merges maps, and this is %s", describe(from)))
			continue
		}
		for key, value := range pairs(from) {
			if seen[key.Value] == nil {
				seen[key.Value] = key
				kept = append(kept, key, value)
			}
		}
	}
	n.Content = kept
}

// pairs yields the keys and values of a map.
func pairs(n *yaml.Node) func(yield func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; n != nil && n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// get returns the value of a key, or nil.
func get(n *yaml.Node, name string) *yaml.Node {
	_, value := entry(n, name)
	return value
}

func entry(n *yaml.Node, name string) (key, value *yaml.Node) {
	for key, value := range pairs(n) {
		if key.Value == name {
			return key, value
		}
	}
	return nil, nil
}
