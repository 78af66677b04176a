package config

import (
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/internal/suggest"
)

const (
	maxFaults = 50
	maxDepth  = 32
)

// reader takes values from the config's tree. Unlike a loop, a config has JSON's types: a number is not text.
// A value of the wrong type is a fault and reads as empty.
type reader struct {
	document.Reader
	*Config
	// fallbacks and bound hold where each `fallback` and each binding names its executor.
	// They are checked once all files are read.
	fallbacks, bound map[string]source.Pos
}

func (c *Config) newReader() *reader {
	return &reader{
		Reader:    document.Reader{Faults: &document.Faults{Most: maxFaults}},
		Config:    c,
		fallbacks: map[string]source.Pos{},
		bound:     map[string]source.Pos{},
	}
}

// line returns the file and line of a value. It has no snippet, as a warning must not show a secret on that line.
func (r *reader) line(v *document.Node) source.Pos { return source.Pos{File: r.Doc.File, Line: v.Line} }

// jsonType is a type of JSON, as a message names it.
type jsonType string

const (
	jsonObject jsonType = "an object"
	jsonList   jsonType = "a list"
	jsonText   jsonType = "text"
	jsonNumber jsonType = "a number"
)

func typeOf(v *document.Node) jsonType {
	switch {
	case v.Kind == yaml.MappingNode:
		return jsonObject
	case v.Kind == yaml.SequenceNode:
		return jsonList
	case v.Tag == "!!str":
		return jsonText
	case document.IsNumber(v):
		return jsonNumber
	}
	return jsonType(v.Value) // null, true or false
}

// is reports whether v has a type, and otherwise reports what it should have been.
func (r *reader) is(v *document.Node, typ jsonType, what, want string) bool {
	if typeOf(v) != typ {
		r.Faultf(v, "%s must be %s, not %s", what, want, typeOf(v))
	}
	return typeOf(v) == typ
}

// member is one key of an object, with its value.
type member struct{ name, value *document.Node }

// members yields an object's members by name. With known names given, it refuses the others.
func (r *reader) members(v *document.Node, what string, known ...string) iter.Seq2[string, member] {
	return func(yield func(string, member) bool) {
		r.is(v, jsonObject, what, "an object")
		for name, value := range document.Pairs(v) {
			switch {
			case r.Full():
				return
			case known != nil && !slices.Contains(known, name.Value):
				r.UnknownKey(name, what, known)
			case !yield(name.Value, member{name, value}):
				return
			}
		}
	}
}

func (r *reader) string(v *document.Node, what string) string {
	if !r.is(v, jsonText, what, "text in double quotes") {
		return ""
	}
	if strings.ContainsRune(v.Value, 0) {
		r.Faultf(v, "%s holds a NUL character", what)
	}
	return v.Value
}

// name is a string that may not be empty.
func (r *reader) name(v *document.Node, what string) string {
	text := r.string(v, what)
	if typeOf(v) == jsonText && strings.TrimSpace(text) == "" {
		r.Faultf(v, "%s is empty", what)
		return ""
	}
	return text
}

func (r *reader) oneOf(v *document.Node, what string, words ...string) string {
	word := r.name(v, what)
	if word != "" && !slices.Contains(words, word) {
		r.Faultf(v, "%s cannot be %.80q", what, word).Hintf("%s", suggest.Choices(word, "it is one of:", words))
		return ""
	}
	return word
}

// elements returns the values of a list. One string stands for a list of it.
func (r *reader) elements(v *document.Node, what string) []*document.Node {
	if typeOf(v) == jsonText || r.is(v, jsonList, what, "a list") {
		return r.List(v, what)
	}
	return nil
}
