// Package contract holds what a step's result is judged by: JSON Schemas for its
// input and output, checks on the files that it leaves, and checks written in Go.
package contract

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/vernier-loops/vernier/internal/abandon"
	"github.com/vernier-loops/vernier/internal/source"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
// The zero Schema accepts only the empty object.
type Schema struct {
	doc json.RawMessage
	// compiled is nil in the zero Schema.
	compiled func() *validator
	// ctx, if set, ends its validations.
	ctx context.Context
}

const schemaURL = "vernier:///schema"

// Compile checks the JSON Schema doc. A $ref to another file is resolved against name,
// a slash path, and read through load, which may be nil. Nothing else is ever read.
func Compile(name string, doc []byte, load func(name string) ([]byte, error)) (*Schema, error) {
	whole, err := inline(name, doc, load)
	if err != nil {
		return nil, err
	}
	v, err := compile(whole)
	if err != nil {
		return nil, err
	}
	fields := properties(v.root)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if value := defaultOf(fields[field]); value != nil {
			err := v.validate(context.Background(), fields[field], withDefaults(fields[field], value), 0)
			if err != nil {
				return nil, fmt.Errorf("the default of %q does not fit: %w", field, err)
			}
		}
	}
	// A compiled schema takes a hundred times the memory of its text, so one may be let go until it is first used.
	unused := weak.Make(v)
	return &Schema{doc: whole, compiled: sync.OnceValue(func() *validator {
		v := unused.Value()
		if v == nil {
			v, _ = compile(whole) // It has compiled before.
		}
		return v
	})}, nil
}

func compile(doc []byte) (*validator, error) {
	c := jsonschema.NewCompiler()
	c.ExtractAnnotations = true
	v := newValidator()
	c.RegisterExtension(hookName, nil, v)
	c.LoadURL = func(url string) (io.ReadCloser, error) {
		return nil, fmt.Errorf("%s is not fetched; save it as a file and refer to it by a relative path", url)
	}
	err := c.AddResource(schemaURL, bytes.NewReader(doc))
	if err == nil {
		v.root, err = c.Compile(schemaURL)
	}
	if err != nil {
		return nil, schemaError(err)
	}
	v.takeReferences(v.root)
	return v, nil
}

// WithContext returns the same schema, whose Conform, Extract and FromText give up when ctx ends.
// Their error is then its cause.
func (s *Schema) WithContext(ctx context.Context) *Schema {
	bound := *s
	bound.ctx = ctx
	return &bound
}

func (s *Schema) context() context.Context { return cmp.Or(s.ctx, context.Background()) }

func schemaError(err error) error {
	var invalid *jsonschema.ValidationError
	if errors.As(err, &invalid) {
		return errors.New("not a valid JSON Schema: " + explain(nil, nil, invalid))
	}
	var wrapped *jsonschema.SchemaError
	if errors.As(err, &wrapped) && wrapped.Err != nil {
		err = wrapped.Err
	}
	return errors.New(strings.NewReplacer("jsonschema: ", "", schemaURL, "").Replace(err.Error()))
}

// JSON returns the schema as one document, with the files that it refers to under $defs.
// Fields keep the order in which they were written. The caller must not change the bytes.
func (s *Schema) JSON() json.RawMessage {
	if s.compiled == nil {
		return json.RawMessage(`{"type":"object","properties":{},"additionalProperties":false}`)
	}
	return s.doc
}

func (s *Schema) validator() *validator {
	if s.compiled != nil {
		return s.compiled()
	}
	v := newValidator()
	v.root = &jsonschema.Schema{
		Types:                []string{"object"},
		AdditionalProperties: false,
		MinProperties:        -1,
		MaxProperties:        -1,
	}
	return v
}

func (s *Schema) root() *jsonschema.Schema { return s.validator().root }

// Conform fills in defaults, validates the result and returns it as compact JSON.
// The error lists each path that does not fit, and why.
func (s *Schema) Conform(raw []byte) (json.RawMessage, error) {
	text := source.Decode(raw)
	return abandon.OnDone(s.context(), func() (json.RawMessage, error) { return s.conform([]byte(text)) })
}

func (s *Schema) conform(raw []byte) (json.RawMessage, error) {
	value, err := Decode(raw)
	if err != nil {
		return nil, err
	}
	filled := fill(s.root(), value, 0)
	if err := s.validate(s.root(), value, len(raw)); err != nil {
		return nil, err
	}
	if filled {
		// Decoding again keeps every digit of numbers that an int or a float cannot hold.
		exact, err := decodeNumbers(raw)
		if err != nil {
			return nil, err
		}
		fill(s.root(), exact, 0)
		return encode(exact)
	}
	var out bytes.Buffer
	err = json.Compact(&out, raw)
	return out.Bytes(), err
}

// validate holds a value of size bytes to a part of the schema.
func (s *Schema) validate(part *jsonschema.Schema, value any, size int) error {
	return s.validator().validate(s.context(), part, value, size)
}

// fill adds defaults to value in place, and reports whether it added any. nested counts
// defaults within defaults, which never end in a schema that refers to itself.
func fill(s *jsonschema.Schema, value any, nested int) (filled bool) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range properties(s) {
			if inner, ok := value[name]; ok {
				filled = fill(field, inner, nested) || filled
			} else if d := defaultOf(field); d != nil && nested < 4 {
				value[name], filled = clone(d), true
				fill(field, value[name], nested+1)
			}
		}
	case []any:
		if element := elements(s); element != nil {
			for _, inner := range value {
				filled = fill(element, inner, nested) || filled
			}
		}
	}
	return filled
}

func withDefaults(s *jsonschema.Schema, value any) any {
	value = clone(value)
	fill(s, value, 0)
	return value
}

func clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(value))
		for name, inner := range value {
			out[name] = clone(inner)
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, inner := range value {
			out[i] = clone(inner)
		}
		return out
	}
	return value
}

// parts returns s and the schemas that always apply with it.
func parts(s *jsonschema.Schema) []*jsonschema.Schema {
	var all []*jsonschema.Schema
	for queue := []*jsonschema.Schema{s}; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; next != nil && !slices.Contains(all, next) {
			all = append(all, next)
			queue = append(append(queue, refOf(next)), next.AllOf...)
		}
	}
	return all
}

func properties(s *jsonschema.Schema) map[string]*jsonschema.Schema {
	fields := map[string]*jsonschema.Schema{}
	for _, part := range slices.Backward(parts(s)) {
		maps.Copy(fields, part.Properties)
	}
	return fields
}

func elements(s *jsonschema.Schema) *jsonschema.Schema {
	for _, part := range parts(s) {
		if element, ok := part.Items.(*jsonschema.Schema); ok {
			return element
		}
		if part.Items2020 != nil && len(part.PrefixItems) == 0 {
			return part.Items2020
		}
	}
	return nil
}

func defaultOf(s *jsonschema.Schema) any {
	for _, part := range parts(s) {
		if part.Default != nil {
			return part.Default
		}
	}
	return nil
}

// typesOf returns the JSON types that s names; none means any.
func typesOf(s *jsonschema.Schema) []string {
	var types []string
	for _, part := range parts(s) {
		if len(part.Types) > 0 {
			return part.Types
		}
		for _, choice := range slices.Concat(part.AnyOf, part.OneOf) {
			for _, inner := range parts(choice) {
				types = append(types, inner.Types...)
			}
		}
	}
	return types
}
