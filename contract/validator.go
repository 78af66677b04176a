package contract

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// A validation may follow this many references, and more for each byte of its value.
const (
	baseReferences    = 100_000
	referencesPerByte = 16
)

// A validator holds the library's validation of one schema to a context and to a limit. It also remembers what each
// reference said of each object and list. Without that, a recursive schema with choices takes time that doubles
// with each level of the value.
type validator struct {
	root *jsonschema.Schema
	// turn is full while a validation uses the other fields.
	turn chan struct{}
	// remembers is false if a reference may say different things of one value.
	remembers bool

	ctx         context.Context
	used, limit int
	known       map[visit]error
}

// A visit is one schema applied to one object or list, which its address names.
type visit struct {
	schema  *jsonschema.Schema
	address uintptr
}

// A hook is called by the library for each part of a schema that it applies.
type hook struct {
	validator *validator
	// ref is the part's $ref, which the hook follows in place of the library.
	ref     *jsonschema.Schema
	dynamic bool
}

// stopped is the panic with which a hook leaves the library, which has no other way out.
type stopped struct{ err error }

const hookName = "vernier"

func newValidator() *validator { return &validator{turn: make(chan struct{}, 1), remembers: true} }

// Compile implements jsonschema.ExtCompiler.
func (v *validator) Compile(_ jsonschema.CompilerContext, keywords map[string]any) (jsonschema.ExtSchema, error) {
	dynamic := keywords["$dynamicRef"] != nil || keywords["$recursiveRef"] != nil
	if dynamic || keywords["unevaluatedProperties"] != nil || keywords["unevaluatedItems"] != nil {
		v.remembers = false
	}
	return &hook{validator: v, dynamic: dynamic}, nil
}

// takeReferences hands each $ref at or below s to its hook.
func (v *validator) takeReferences(s *jsonschema.Schema) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	for queue := []*jsonschema.Schema{s}; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		// The library's own schemas are shared by all its users.
		if seen[s] || isMetaSchema(s) {
			continue
		}
		seen[s], queue = true, append(queue, children(s)...)
		if s.Ref == nil {
			continue
		}
		h, ok := s.Extensions[hookName].(*hook)
		if !ok {
			// Up to draft 7, nothing beside a $ref is compiled.
			h = &hook{validator: v}
			s.Extensions = map[string]jsonschema.ExtSchema{hookName: h}
		}
		h.ref, s.Ref = s.Ref, nil
	}
}

func isMetaSchema(s *jsonschema.Schema) bool {
	return strings.HasPrefix(s.Location, "https://json-schema.org/") ||
		strings.HasPrefix(s.Location, "http://json-schema.org/")
}

// children returns the schemas that s may apply. Some are nil.
func children(s *jsonschema.Schema) []*jsonschema.Schema {
	all := []*jsonschema.Schema{
		s.Ref, s.RecursiveRef, s.DynamicRef, s.Not, s.If, s.Then, s.Else, s.PropertyNames,
		s.UnevaluatedProperties, s.Items2020, s.Contains, s.UnevaluatedItems, s.ContentSchema,
	}
	all = slices.Concat(all, s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems)
	all = slices.AppendSeq(all, maps.Values(s.Properties))
	all = slices.AppendSeq(all, maps.Values(s.PatternProperties))
	all = slices.AppendSeq(all, maps.Values(s.DependentSchemas))
	mixed := []any{s.AdditionalProperties, s.Items, s.AdditionalItems}
	for _, value := range slices.AppendSeq(mixed, maps.Values(s.Dependencies)) {
		switch value := value.(type) {
		case *jsonschema.Schema:
			all = append(all, value)
		case []*jsonschema.Schema:
			all = append(all, value...)
		}
	}
	return all
}

// refOf returns the schema that s refers to, or nil.
func refOf(s *jsonschema.Schema) *jsonschema.Schema {
	if h, ok := s.Extensions[hookName].(*hook); ok && h.ref != nil {
		return h.ref
	}
	return s.Ref
}

// validate holds a value of size bytes to s. If ctx ends first, the error is its cause.
func (v *validator) validate(ctx context.Context, s *jsonschema.Schema, value any, size int) (err error) {
	select {
	case v.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	v.ctx, v.used, v.limit, v.known = ctx, 0, baseReferences+referencesPerByte*size, map[visit]error{}
	defer func() {
		v.ctx, v.known = nil, nil
		<-v.turn
		switch r := recover().(type) {
		case nil:
		case stopped:
			err = r.err
		default:
			panic(r)
		}
	}()
	err = s.Validate(value)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		return errors.New(explain(s, value, invalid))
	}
	return err
}

// Validate implements jsonschema.ExtSchema.
func (h *hook) Validate(c jsonschema.ValidationContext, value any) error {
	v := h.validator
	if v.ctx.Err() != nil {
		panic(stopped{context.Cause(v.ctx)})
	}
	if h.ref == nil && !h.dynamic {
		return nil
	}
	v.used++
	if v.used > v.limit {
		panic(stopped{fmt.Errorf("checking it would follow more than %d references of the schema, which is the limit; "+
			"nest it less deeply, or give the schema fewer choices", v.limit)})
	}
	if h.ref == nil {
		return nil
	}
	key := visit{h.ref, addressOf(value)}
	err, known := v.known[key]
	if known {
		return err
	}
	if err = c.Validate(h.ref, "$ref", value, ""); err != nil {
		err = jsonschema.ValidationError{}.Group(c.Error("$ref", "does not fit"), err)
	}
	if v.remembers && key.address != 0 {
		v.known[key] = err
	}
	return err
}

// addressOf tells one object or list of a value from all others. It is 0 for what holds nothing.
func addressOf(value any) uintptr {
	switch value.(type) {
	case map[string]any, []any:
		if v := reflect.ValueOf(value); v.Len() > 0 {
			return v.Pointer()
		}
	}
	return 0
}
