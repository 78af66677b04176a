package spec

import (
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/checker/nature"
	"github.com/expr-lang/expr/types"

	"github.com/vernier-loops/vernier/contract"
)

// typer finds the type of the values that fit a schema. Where they may differ, it is unknown.
type typer struct {
	root any
	refs map[string]nature.Nature
}

func natureOfSchema(s *contract.Schema) nature.Nature {
	root, _ := contract.Decode(s.JSON())
	return (&typer{root: root, refs: map[string]nature.Nature{}}).of(root)
}

func (t *typer) of(schema any) nature.Nature {
	s, _ := schema.(map[string]any)
	n := t.own(s)
	if ref, ok := s["$ref"].(string); ok {
		n = merge(n, t.follow(ref))
	}
	all, _ := s["allOf"].([]any)
	for _, part := range all {
		n = merge(n, t.of(part))
	}
	for _, key := range []string{"then", "else"} {
		// Only one of them applies, so they add fields and say nothing else for sure.
		if s[key] != nil && n.Kind == reflect.Map {
			n = merge(n, t.of(s[key]))
		}
	}
	for _, key := range []string{"anyOf", "oneOf"} {
		if options, ok := s[key].([]any); ok {
			n = merge(n, t.either(options))
		}
	}
	return n
}

func (t *typer) own(s map[string]any) nature.Nature {
	names, _ := s["type"].([]any)
	if name, ok := s["type"].(string); ok {
		names = []any{name}
	}
	names = slices.DeleteFunc(slices.Clone(names), func(name any) bool { return name == "null" })
	properties, _ := s["properties"].(map[string]any)
	if options, _ := s["enum"].([]any); commonNature(options).Kind == reflect.String {
		return enum(options)
	} else if len(names) == 0 && len(options) > 0 {
		return commonNature(options)
	} else if len(names) == 0 && properties != nil {
		names = []any{"object"}
	}
	if len(names) != 1 {
		return unknown()
	}
	switch names[0] {
	case "string":
		return text()
	case "integer":
		return integer()
	case "number":
		return types.Float64.Nature()
	case "boolean":
		return boolean()
	case "array":
		if s["prefixItems"] != nil {
			return listOf(unknown())
		}
		return listOf(t.of(s["items"]))
	}
	n := object(fields{})
	for name, field := range properties {
		n.Fields[name] = t.of(field)
	}
	required, _ := s["required"].([]any)
	for _, name := range required {
		if name, ok := name.(string); ok && properties[name] == nil && properties != nil {
			n.Fields[name] = unknown()
		}
	}
	// Undeclared fields can be read only where the schema asks for them.
	extra := s["additionalProperties"]
	patterned := s["patternProperties"] != nil
	n.Strict = !patterned && (extra == false || extra == nil && properties != nil)
	if !n.Strict && !patterned {
		n.DefaultMapValue = known(t.of(extra))
	}
	return *n
}

func (t *typer) either(options []any) nature.Nature {
	n, first := unknown(), true
	for _, option := range options {
		if s, _ := option.(map[string]any); s["type"] == "null" {
			continue
		}
		switch next := t.of(option); {
		case first:
			n, first = next, false
		case n.Kind != next.Kind:
			return unknown()
		case n.Kind == reflect.Slice:
			n = listOf(unknown())
		case n.Kind == reflect.String:
			n = text()
		default:
			strict := n.Strict && next.Strict
			n = merge(n, next)
			n.Strict = strict
		}
	}
	return n
}

func (t *typer) follow(ref string) nature.Nature {
	if n, ok := t.refs[ref]; ok || ref != "#" && !strings.HasPrefix(ref, "#/") {
		return n
	}
	t.refs[ref] = unknown() // what a schema finds when it refers to itself
	target := t.root
	for _, token := range strings.Split(ref, "/")[1:] {
		token, _ = url.PathUnescape(token)
		list, _ := target.([]any)
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(list) {
			target = list[i]
		} else {
			named, _ := target.(map[string]any)
			target = named[strings.ReplaceAll(strings.ReplaceAll(token, "~1", "/"), "~0", "~")]
		}
	}
	t.refs[ref] = t.of(target)
	return t.refs[ref]
}
