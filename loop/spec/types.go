package spec

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr/checker/nature"
	"github.com/expr-lang/expr/types"
)

// Types are held as expr's natures, which is what a types.Map turns into. A types.Map is
// converted in full for each expression; a nature is built once and shared.
type fields = map[string]nature.Nature

func unknown() nature.Nature { return nature.Nature{} }
func text() nature.Nature    { return types.String.Nature() }
func integer() nature.Nature { return types.Int.Nature() }
func boolean() nature.Nature { return types.Bool.Nature() }

func known(n nature.Nature) *nature.Nature { return &n }

// object has exactly these fields: reading another is a load error.
func object(f fields) *nature.Nature {
	n := types.Map{}.Nature()
	n.Fields = f
	return &n
}

func listOf(element nature.Nature) nature.Nature {
	n := types.Array(types.Any).Nature()
	n.Ref = &element
	return n
}

// enum is a string that has one of these values. They are kept where a map keeps its
// fields, which expr does not look at for a string.
func enum(options []any) nature.Nature {
	n := text()
	n.TypeData = &nature.TypeData{Fields: fields{}}
	for _, option := range options {
		n.Fields[option.(string)] = unknown()
	}
	return n
}

func optionsOf(n nature.Nature) []string {
	if n.Kind != reflect.String || n.TypeData == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(n.Fields))
}

func isUnknown(n nature.Nature) bool { return n.Type == nil && !n.Nil || n.Kind == reflect.Interface }

func fieldsOf(n nature.Nature) fields {
	if n.Kind != reflect.Map || n.TypeData == nil {
		return nil
	}
	return n.Fields
}

func fieldNames(n nature.Nature) []string { return slices.Sorted(maps.Keys(fieldsOf(n))) }

func elementOf(n nature.Nature) nature.Nature {
	if n.Kind != reflect.Slice {
		return unknown()
	}
	return n.Elem(nil)
}

func typeName(n nature.Nature) string {
	switch {
	case n.Nil:
		return "nil"
	case n.IsInteger:
		return "an integer"
	case n.IsFloat:
		return "a number"
	case n.Kind == reflect.Bool:
		return "a boolean"
	case n.Kind == reflect.String:
		return "a string"
	case n.Kind == reflect.Map:
		return "an object"
	case n.Kind == reflect.Slice && isUnknown(elementOf(n)):
		return "a list"
	case n.Kind == reflect.Slice:
		_, element, _ := strings.Cut(typeName(elementOf(n)), " ")
		return "a list of " + element
	}
	return "a " + n.String()
}

// empty returns the value of a step's output before there is one. A type may hold another many
// times over, so each object is made once.
func empty(n nature.Nature, made map[*nature.TypeData]any) any {
	switch n.Kind {
	case reflect.Bool:
		return false
	case reflect.String:
		return ""
	case reflect.Int, reflect.Float64:
		return 0
	case reflect.Slice:
		return []any{}
	case reflect.Map:
		if made[n.TypeData] == nil {
			value := map[string]any{}
			for name, field := range fieldsOf(n) {
				value[name] = empty(field, made)
			}
			made[n.TypeData] = value
		}
		return made[n.TypeData]
	}
	return nil
}

// merge gives a type with the fields of both.
func merge(a, b nature.Nature) nature.Nature {
	switch {
	case isUnknown(a), a.Kind == reflect.Slice && b.Kind == reflect.Slice && isUnknown(elementOf(a)):
		return b
	case a.Kind != reflect.Map || b.Kind != reflect.Map:
		return a
	}
	n := object(fields{})
	maps.Copy(n.Fields, fieldsOf(a))
	for name, field := range fieldsOf(b) {
		if other, ok := n.Fields[name]; ok && (other.Kind != field.Kind || other.TypeData != field.TypeData) {
			field = unknown()
		}
		n.Fields[name] = field
	}
	n.Strict = (a.Strict || len(fieldsOf(a)) == 0) && (b.Strict || len(fieldsOf(b)) == 0) && (a.Strict || b.Strict)
	return *n
}

// commonNature returns the type that all these JSON values have.
func commonNature(values []any) nature.Nature {
	if len(values) == 0 ||
		slices.ContainsFunc(values,
			func(v any) bool { return v == nil || reflect.TypeOf(v) != reflect.TypeOf(values[0]) }) {
		return unknown()
	}
	if _, ok := values[0].(map[string]any); !ok {
		return nature.NatureOf(values[0])
	}
	byField, n := map[string][]any{}, object(fields{})
	for _, value := range values {
		for name, field := range value.(map[string]any) {
			byField[name] = append(byField[name], field)
		}
	}
	for name, all := range byField {
		n.Fields[name] = commonNature(all)
	}
	return *n
}
