package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// maxFile limits a suite's file, and its inputs once their aliases are expanded.
const maxFile = 4 << 20

// suite is a suite's file.
type suite struct {
	trials    int
	variants  []Arm
	executors []string
	cases     []suiteCase
}

// suiteCase has the file's defaults filled in.
type suiteCase struct {
	pos                                source.Pos
	id, loop, step, tree, setup, skill string
	control                            bool
	input                              json.RawMessage
}

// suiteReader collects every fault of a file.
type suiteReader struct {
	file   string
	lines  []string
	faults []error
	// room is what inputs may still take.
	room int
}

func parseSuite(file, text string) (*suite, error) {
	r := &suiteReader{file: file, lines: strings.Split(text, "\n"), room: maxFile}
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		return nil, fmt.Errorf(
			"%s is not valid YAML: %s\nindent with spaces only, and put text that has a colon, a # or a bracket in quotes",
			file,
			strings.TrimPrefix(err.Error(), "yaml: "),
		)
	}
	if len(doc.Content) == 0 {
		return nil, fmt.Errorf("%s is empty; a suite needs `variants` and `cases`", file)
	}
	top := r.fields(doc.Content[0], "a suite", "loop", "step", "tree", "setup", "trials", "variants", "executors",
		"cases")
	s := &suite{executors: r.texts(top["executors"], "executors")}
	if n := top["trials"]; n != nil {
		var err error
		if s.trials, err = strconv.Atoi(n.Value); err != nil || s.trials < 1 {
			r.faultf(n, "`trials` must be a whole number, at least 1")
		}
	}
	r.pairs(top["variants"], "`variants`", func(name, value *yaml.Node) {
		if value.Kind != yaml.MappingNode {
			s.variants = append(s.variants, newArm(name.Value, r.texts(value, name.Value)))
			return
		}
		parts := r.fields(value, "a variant", "skills", "offer")
		s.variants = append(s.variants,
			Arm{name.Value, r.texts(parts["skills"], "skills"), r.texts(parts["offer"], "offer")})
	})
	if top["cases"] == nil || top["cases"].Kind != yaml.SequenceNode || len(top["cases"].Content) == 0 {
		r.faultf(doc.Content[0], "a suite needs `cases`, a list of at least one")
		return nil, errors.Join(r.faults...)
	}
	seen, defaults := map[string]bool{}, r.place(top, suiteCase{})
	for i, n := range top["cases"].Content {
		if i == maxCells {
			r.faultf(n, "a suite may have at most %d cases", maxCells)
			break
		}
		c := r.oneCase(n, defaults, i)
		if seen[c.id] {
			r.faultf(n, "two cases have the id %q", c.id)
		}
		seen[c.id], s.cases = true, append(s.cases, c)
	}
	return s, errors.Join(r.faults...)
}

// place reads the keys that a case may leave to the file.
func (r *suiteReader) place(fields map[string]*yaml.Node, c suiteCase) suiteCase {
	for _, f := range []struct {
		key string
		to  *string
	}{{"loop", &c.loop}, {"step", &c.step}, {"tree", &c.tree}, {"setup", &c.setup}} {
		if fields[f.key] != nil {
			*f.to = r.text(fields[f.key], f.key)
		}
	}
	return c
}

func (r *suiteReader) oneCase(n *yaml.Node, defaults suiteCase, index int) suiteCase {
	fields := r.fields(n, "a case", "id", "loop", "input", "step", "tree", "setup", "skill")
	c := r.place(fields, defaults)
	if c.pos, c.id = r.at(n), r.text(fields["id"], "id"); c.id == "" {
		c.id = strconv.Itoa(index + 1)
	}
	if c.loop == "" {
		r.faultf(n, "case %q needs a `loop`, here or at the top of the file", c.id)
	}
	if c.skill = r.text(fields["skill"], "skill"); fields["skill"] != nil && (c.skill == "" || c.skill == "none") {
		c.skill, c.control = "", true
	}
	if input := fields["input"]; input != nil && input.Tag != "!!null" {
		var err error
		if c.input, err = json.Marshal(r.value(input, 0)); err != nil {
			r.faultf(input, "`input` is not JSON: %v", err)
		}
	}
	return c
}

func (r *suiteReader) at(n *yaml.Node) source.Pos {
	pos := source.Pos{File: r.file, Line: n.Line, Col: n.Column}
	if n.Line >= 1 && n.Line <= len(r.lines) {
		pos.Snippet = r.lines[n.Line-1]
	}
	return pos
}

func (r *suiteReader) faultf(n *yaml.Node, format string, args ...any) *source.Fault {
	fault := r.at(n).Faultf(format, args...)
	if len(r.faults) < 50 {
		r.faults = append(r.faults, fault)
	}
	return fault
}

func resolve(n *yaml.Node) *yaml.Node {
	if n != nil && n.Alias != nil {
		return n.Alias
	}
	return n
}

func (r *suiteReader) pairs(n *yaml.Node, what string, visit func(key, value *yaml.Node)) {
	if n = resolve(n); n == nil {
		return
	}
	if n.Kind != yaml.MappingNode {
		r.faultf(n, "%s must be a map of names to values", what)
		return
	}
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key := resolve(n.Content[i])
		if seen[key.Value] || key.Value == "" || key.Tag == "!!merge" {
			r.faultf(key, "each key of %s must be a name, and there only once", what)
			continue
		}
		seen[key.Value] = true
		visit(key, resolve(n.Content[i+1]))
	}
}

func (r *suiteReader) fields(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	r.pairs(n, what, func(key, value *yaml.Node) {
		if fields[key.Value] = value; !slices.Contains(known, key.Value) {
			r.faultf(
				key, "%s has no key %q", what, key.Value,
			).Hintf(
				"%s it takes: %s",
				suggest.DidYouMean(key.Value, known),
				strings.Join(known, ", "),
			)
		}
	})
	return fields
}

func (r *suiteReader) text(n *yaml.Node, key string) string {
	switch n = resolve(n); {
	case n == nil || n.Tag == "!!null":
		return ""
	case n.Kind != yaml.ScalarNode:
		r.faultf(n, "`%s` must be text", key)
	}
	return n.Value
}

// texts reads a list, for which one text may stand.
func (r *suiteReader) texts(n *yaml.Node, key string) (list []string) {
	items := []*yaml.Node{n}
	if n != nil && n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	for _, item := range items {
		if text := r.text(item, key); text != "" {
			list = append(list, text)
		}
	}
	return list
}

// value reads a user's JSON. What only YAML takes for a number or a date, such as 007, stays text.
func (r *suiteReader) value(n *yaml.Node, depth int) any {
	n = resolve(n)
	if r.room -= len(n.Value) + 4; r.room < 0 || depth > 64 {
		r.room = -1
		if len(r.faults) == 0 {
			r.faultf(n, "the inputs nest too deep, or expand past the limit of %s", source.Size(maxFile))
		}
		return nil
	}
	switch {
	case n.Kind == yaml.MappingNode:
		object := map[string]any{}
		r.pairs(n, "`input`", func(key, value *yaml.Node) { object[key.Value] = r.value(value, depth+1) })
		return object
	case n.Kind == yaml.SequenceNode:
		list := []any{}
		for _, item := range n.Content {
			list = append(list, r.value(item, depth+1))
		}
		return list
	case n.Tag == "!!null":
		return nil
	case n.Tag == "!!bool":
		return strings.EqualFold(n.Value, "true")
	case (n.Tag == "!!int" || n.Tag == "!!float") && json.Valid([]byte(n.Value)):
		return json.RawMessage(n.Value)
	}
	return n.Value
}
