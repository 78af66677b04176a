package suite

import (
	"cmp"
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

// reader collects every fault of a file.
type reader struct {
	file   string
	lines  []string
	faults []error
	// room is the number of bytes that inputs may still take.
	room int
}

// Parse reads a suite's file, and reports all its faults.
func Parse(file, text string) (*Suite, error) {
	r := &reader{file: file, lines: strings.Split(text, "\n"), room: MaxFile}
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
		const hint = "indent with spaces only, and put text that has a colon, a # or a bracket in quotes"
		return nil, fmt.Errorf("%s is not valid YAML: %s\n%s", file, strings.TrimPrefix(err.Error(), "yaml: "), hint)
	}
	if len(doc.Content) == 0 {
		return nil, fmt.Errorf("%s is empty; a suite needs `variants` and `cases`", file)
	}
	root := doc.Content[0]
	top := r.fields(root, "a suite", "loop", "step", "tree", "setup", "trials", "variants", "executors", "cases")
	s := &Suite{Executors: r.texts(top["executors"], "executors")}
	if n := top["trials"]; n != nil {
		trials, err := strconv.Atoi(n.Value)
		if err != nil || trials < 1 {
			r.faultf(n, "`trials` must be a whole number, at least 1")
		}
		s.Trials = trials
	}
	r.pairs(top["variants"], "`variants`", func(name, value *yaml.Node) {
		s.Variants = append(s.Variants, r.variant(name.Value, value))
	})
	if top["cases"] == nil || top["cases"].Kind != yaml.SequenceNode || len(top["cases"].Content) == 0 {
		r.faultf(root, "a suite needs `cases`, a list of at least one")
		return nil, errors.Join(r.faults...)
	}
	seen, defaults := map[string]bool{}, r.inheritedKeys(top, Case{})
	for i, n := range top["cases"].Content {
		if i == maxCases {
			r.faultf(n, "a suite may have at most %d cases", maxCases)
			break
		}
		c := r.oneCase(n, defaults, i)
		if seen[c.ID] {
			r.faultf(n, "two cases have the id %q", c.ID)
		}
		seen[c.ID] = true
		s.Cases = append(s.Cases, c)
	}
	return s, errors.Join(r.faults...)
}

// variant reads a list of skills, or a map of `skills` and `offer`.
func (r *reader) variant(name string, n *yaml.Node) Variant {
	if n.Kind != yaml.MappingNode {
		return Variant{Name: name, Skills: r.texts(n, name)}
	}
	fields := r.fields(n, "a variant", "skills", "offer")
	v := Variant{Name: name, Skills: r.texts(fields["skills"], "skills")}
	for _, ref := range r.texts(fields["offer"], "offer") {
		v.Skills = append(v.Skills, OfferPrefix+ref)
	}
	return v
}

// inheritedKeys reads, over what c has, the keys that a case may leave to the top of the file.
func (r *reader) inheritedKeys(fields map[string]*yaml.Node, c Case) Case {
	read := func(key string, into *string) {
		if fields[key] != nil {
			*into = r.text(fields[key], key)
		}
	}
	read("loop", &c.Loop)
	read("step", &c.Step)
	read("tree", &c.Tree)
	read("setup", &c.Setup)
	return c
}

func (r *reader) oneCase(n *yaml.Node, defaults Case, index int) Case {
	fields := r.fields(n, "a case", "id", "loop", "input", "step", "tree", "setup", "skill")
	c := r.inheritedKeys(fields, defaults)
	c.Pos = r.at(n)
	c.ID = cmp.Or(r.text(fields["id"], "id"), strconv.Itoa(index+1))
	if c.Loop == "" {
		r.faultf(n, "case %q needs a `loop`, here or at the top of the file", c.ID)
	}
	c.Skill = r.text(fields["skill"], "skill")
	if fields["skill"] != nil && (c.Skill == "" || c.Skill == "none") {
		c.Skill, c.Control = "", true
	}
	if input := fields["input"]; input != nil && input.Tag != "!!null" {
		var err error
		if c.Input, err = json.Marshal(r.value(input, 0)); err != nil {
			r.faultf(input, "`input` is not JSON: %v", err)
		}
	}
	return c
}

func (r *reader) at(n *yaml.Node) source.Pos {
	pos := source.Pos{File: r.file, Line: n.Line, Col: n.Column}
	if n.Line >= 1 && n.Line <= len(r.lines) {
		pos.Snippet = r.lines[n.Line-1]
	}
	return pos
}

func (r *reader) faultf(n *yaml.Node, format string, args ...any) *source.Fault {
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

func (r *reader) pairs(n *yaml.Node, what string, visit func(key, value *yaml.Node)) {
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

func (r *reader) fields(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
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

func (r *reader) text(n *yaml.Node, key string) string {
	switch n = resolve(n); {
	case n == nil || n.Tag == "!!null":
		return ""
	case n.Kind != yaml.ScalarNode:
		r.faultf(n, "`%s` must be text", key)
	}
	return n.Value
}

// texts reads a list, for which one text may stand.
func (r *reader) texts(n *yaml.Node, key string) (list []string) {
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
func (r *reader) value(n *yaml.Node, depth int) any {
	n = resolve(n)
	if r.room -= len(n.Value) + 4; r.room < 0 || depth > 64 {
		r.room = -1
		if len(r.faults) == 0 {
			r.faultf(n, "the inputs nest too deep, or expand past the limit of %s", source.Size(MaxFile))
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
