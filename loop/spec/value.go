package spec

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/checker/nature"
	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/document"
)

// Value is a tree of lists and maps with templates at its leaves, as in `with` and `returns`.
type Value struct {
	node     *document.Node
	inner    []Value
	template *Template // nil for a number, a boolean or null
}

// JSON evaluates the tree. A leaf that is one whole expression keeps its type. Errors are *source.Fault.
func (v *Value) JSON(env Env) (json.RawMessage, error) { return v.append(nil, env) }

func (v *Value) append(out []byte, env Env) (_ []byte, err error) {
	switch {
	case v.template != nil:
		raw, err := v.leaf(env)
		return append(out, raw...), err
	case v.node.Kind == yaml.ScalarNode:
		return document.AppendJSON(out, v.node), nil
	}
	brackets := "[]"
	if v.node.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for i, inner := range v.inner {
		if v.node.Kind == yaml.MappingNode {
			out = document.AppendKey(out, v.node.Content[2*i].Value)
		}
		if out, err = inner.append(out, env); err != nil {
			return nil, err
		}
		out = append(out, ',')
	}
	return document.Close(out, brackets[1]), nil
}

func (v *Value) leaf(env Env) ([]byte, error) {
	if e := v.template.whole(); e != nil {
		value, err := e.eval(env)
		if err != nil {
			return nil, err
		}
		return e.json(value)
	}
	text, err := v.template.Render(env)
	if err != nil {
		return nil, err
	}
	return document.Encode(text, "")
}

// value reads a tree. Where want is a string, a scalar such as 1.10 is the text that was written.
func (r *reader) value(n *document.Node, key string, want nature.Nature, at site) *Value {
	if n == nil {
		return nil
	}
	return new(r.valueOf(n, key, want, at))
}

func (r *reader) valueOf(n *document.Node, key string, want nature.Nature, at site) Value {
	v := Value{node: n}
	switch {
	case n.Kind == yaml.MappingNode:
		for name, inner := range pairs(n) {
			v.inner = append(v.inner, r.valueOf(inner, name.Value, fieldsOf(want)[name.Value], at))
		}
	case n.Kind == yaml.SequenceNode:
		v.inner = make([]Value, len(n.Content))
		for i, inner := range n.Content {
			v.inner[i] = r.valueOf(inner, key, elementOf(want), at)
		}
	case document.IsNull(n) && n.Value != "":
	case n.Tag != "!!bool" && !document.IsNumber(n) || want.Kind == reflect.String:
		v.template = r.template(n, key, at)
	}
	return v
}

func (v *Value) static() bool {
	return (v.template == nil || v.template.Static()) &&
		!slices.ContainsFunc(v.inner, func(inner Value) bool { return !inner.static() })
}

// nature is the value's type, once its expressions are checked.
func (v *Value) nature() nature.Nature {
	switch {
	case v.template != nil && v.template.whole() != nil:
		return asJSON(v.template.whole().nature)
	case v.template != nil:
		return text()
	case v.node.Kind == yaml.MappingNode:
		f := fields{}
		for i, inner := range v.inner {
			f[v.node.Content[2*i].Value] = inner.nature()
		}
		return *object(f)
	case v.node.Kind == yaml.SequenceNode:
		element := unknown()
		for i, inner := range v.inner {
			if next := inner.nature(); i == 0 {
				element = next
			} else if next.Kind != element.Kind || next.Kind == reflect.Slice {
				return listOf(unknown())
			} else {
				element = merge(element, next)
			}
		}
		return listOf(element)
	}
	if _, err := strconv.Atoi(v.node.Value); err == nil {
		return integer() // Decoding gives the same, and is slow for a long list.
	}
	value, _ := contract.Decode(document.AppendJSON(nil, v.node))
	return commonNature([]any{value})
}

// asJSON forgets the types that do not survive being written as JSON, such as a date.
func asJSON(n nature.Nature) nature.Nature {
	if n.Nil || n.Kind == reflect.Struct || n.Kind == reflect.Int64 || n.Kind == reflect.Map && n.TypeData == nil {
		return unknown()
	}
	if n.Kind == reflect.String {
		return text() // expr types `c ? enum : "other"` as the enum
	}
	return n
}
