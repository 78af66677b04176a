package spec

import (
	"errors"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/expr-lang/expr/checker/nature"
	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/contract"
	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/suggest"
)

// typedSchema is a schema with the type that expressions see.
type typedSchema struct {
	schema *contract.Schema
	nature *nature.Nature
	err    error
}

const typeNames = "string integer number boolean string[] integer[] number[] boolean[]"

func (r *reader) inputSchema(n *document.Node) (*contract.Schema, nature.Nature) {
	if n == nil || n.Kind == yaml.MappingNode && len(n.Content) == 0 {
		return &contract.Schema{}, *object(nil)
	}
	schema, typ := r.schema(n, "input", true)
	if schema == nil {
		return &contract.Schema{}, unknown()
	}
	if !compatible(*typ, *object(nil)) {
		r.Faultf(n, "`input` must describe an object, but describes %s", typeName(*typ))
	}
	return schema, *typ
}

// schema reads a map of fields or the path of a JSON Schema file. closed refuses
// undeclared fields, for what a person types. The type is nil only if n is.
func (r *reader) schema(n *document.Node, key string, closed bool) (*contract.Schema, *nature.Nature) {
	if n == nil {
		return nil, nil
	}
	before, name := r.Failures, r.name
	var doc []byte
	switch {
	case n.Kind == yaml.MappingNode:
		doc = r.fieldMap(n, key, closed)
	case n.Kind != yaml.ScalarNode || has(typeNames, n.Value):
		r.Faultf(n, "`%s` must be a map of fields or the path of a JSON Schema file, but is %s", key,
			document.Describe(n)).
			Hintf("name the field, as in `%s: {answer: string}`", key)
	default:
		var ok bool
		if name, _, ok = r.file(n, key); ok {
			doc, _ = r.schemaFile(name, closed)
		}
	}
	if r.Failures > before || doc == nil {
		return nil, known(unknown())
	}
	id := path.Dir(name) + "\x00" + string(doc)
	typed, ok := r.schemas[id]
	if !ok {
		typed.schema, typed.err = r.compileSchema(name, doc)
		if typed.err == nil {
			typed.nature = known(natureOfSchema(typed.schema))
		}
		r.schemas[id] = typed
	}
	if typed.err != nil {
		if r.Failures == before {
			r.Faultf(n, "`%s`: %v", key, typed.err)
		}
		return nil, known(unknown())
	}
	return typed.schema, typed.nature
}

// schemaFile reads a JSON Schema, written in JSON or YAML, as plain JSON.
func (r *reader) schemaFile(name string, closed bool) ([]byte, error) {
	text, err := r.read(name)
	if err != nil {
		return nil, err
	}
	before := r.Failures
	root := r.reader(name, text).parse()
	if r.Failures > before {
		return nil, errors.New(r.show(name) + " has faults")
	}
	doc := document.AppendJSON(nil, root)
	hasKey := func(key string) bool { return get(root, key) != nil }
	if closed && hasKey("properties") && !slices.ContainsFunc(words(openingKeywords), hasKey) {
		doc = append(doc[:len(doc)-1], `,"additionalProperties":false}`...)
	}
	return doc, nil
}

// fieldMap writes a map of fields as a JSON Schema.
func (r *reader) fieldMap(n *document.Node, key string, closed bool) []byte {
	if typ := get(n, "type"); typ != nil && (typ.Value == "object" || typ.Value == "array") {
		r.Faultf(n, "`%s` is a map of fields, but this looks like a whole JSON Schema", key).
			Hintf("list the fields directly, as in `%s: {name: string}`, "+
				"or put the schema in a file and give its path", key)
		return nil
	}
	doc, required := []byte(`{"type":"object","properties":{`), []string{}
	for name, value := range pairs(n) {
		doc = document.AppendKey(doc, name.Value)
		if get(value, "default") == nil {
			required = append(required, name.Value)
		}
		switch {
		case value.Kind == yaml.MappingNode:
			pointer := strings.NewReplacer("~", "~0", "/", "~1").Replace(name.Value)
			doc = document.AppendJSON(doc, rebased(r.fieldSchema(value), "/properties/"+url.PathEscape(pointer)))
		case has(typeNames, value.Value):
			doc = document.AppendJSON(doc, r.fieldSchema(value))
		default:
			r.unknownType(value, name.Value)
		}
		doc = append(doc, ',')
	}
	names, _ := document.Encode(required, "")
	doc = append(append(document.Close(doc, '}'), `,"required":`...), names...)
	if closed {
		doc = append(doc, `,"additionalProperties":false`...)
	}
	return append(doc, '}')
}

func (r *reader) unknownType(n *document.Node, field string) {
	near := map[string]string{"int": "integer", "bool": "boolean", "str": "string", "text": "string", "float": "number"}
	base, list := strings.CutSuffix(n.Value, "[]")
	f := r.Faultf(n, "the type of %q is %s, which is not a type", field, document.Describe(n))
	switch {
	case near[base] != "" && list:
		f.Hintf(`did you mean "%s[]"?`, near[base])
	case near[base] != "":
		f.Hintf("did you mean %q?", near[base])
	case strings.HasSuffix(base, "?"):
		f.Hintf(`a field is optional if it has a default, as in {type: string, default: ""}`)
	case suggest.Nearest(n.Value, words(typeNames)) != "":
		f.Hintf("%s", suggest.DidYouMean(n.Value, words(typeNames)))
	default:
		f.Hintf("write string, integer, number or boolean, one of those with [], " +
			"or a JSON Schema such as {type: object}")
	}
}

// The keywords of JSON Schema.
const (
	schemaKeywords = `type enum const default description title examples format pattern minLength maxLength
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems uniqueItems
		minContains maxContains unevaluatedItems required minProperties maxProperties dependentRequired
		unevaluatedProperties deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema
		$ref $id $schema $anchor $comment $dynamicRef $dynamicAnchor ` + nestingKeywords + " " + namingKeywords
	// nestingKeywords hold a schema or a list of them, and namingKeywords a map of names to schemas.
	nestingKeywords = "items prefixItems contains additionalProperties propertyNames allOf anyOf oneOf not if then else"
	namingKeywords  = "properties patternProperties dependentSchemas $defs definitions"
	// openingKeywords may allow fields that `properties` does not list.
	openingKeywords = `additionalProperties unevaluatedProperties patternProperties dependentSchemas
		$ref allOf anyOf oneOf if`
)

// fieldSchema checks a JSON Schema that is written in the loop file, and expands the short type
// names in it. JSON Schema ignores a keyword that it does not know, which would let a typo check nothing.
func (r *reader) fieldSchema(n *document.Node) *document.Node {
	if n.Kind == yaml.ScalarNode && has(typeNames, n.Value) {
		n = mapOf(scalar("type"), n)
	}
	out := &document.Node{Kind: n.Kind}
	if n.Kind == yaml.SequenceNode {
		for _, inner := range n.Content {
			out.Content = append(out.Content, r.fieldSchema(inner))
		}
		return out
	}
	if n.Kind != yaml.MappingNode {
		return n
	}
	for key, value := range pairs(n) {
		switch name := key.Value; {
		case !has(schemaKeywords, name) && !strings.HasPrefix(name, "x-"):
			f := r.Faultf(key, "%q is not a JSON Schema keyword", document.Clip(name, 60))
			if hint := suggest.DidYouMean(name, words(schemaKeywords)); hint != "" && get(n, "type") != nil {
				f.Hintf("%s", hint)
			} else {
				f.Hintf("%s an object is written {type: object, properties: {NAME: TYPE}}", hint)
			}
		case name == "type" && document.IsNull(value):
			value = scalar("null")
		case name == "type" && value.Kind == yaml.ScalarNode && !has("object array null", value.Value):
			if element, list := strings.CutSuffix(value.Value, "[]"); !has(typeNames, value.Value) {
				r.unknownType(value, "type")
			} else if list {
				out.Content = append(out.Content, key, scalar("array"))
				key, value = scalar("items"), mapOf(key, scalar(element))
			}
		case name == "required" && value.Tag == "!!bool":
			r.Faultf(key, "`required` lists the fields of an object").
				Hintf("a field is required unless it has a `default`")
		case has(nestingKeywords, name):
			value = r.fieldSchema(value)
		case has(namingKeywords, name) && value.Kind == yaml.MappingNode:
			named := mapOf()
			for field, inner := range pairs(value) {
				named.Content = append(named.Content, field, r.fieldSchema(inner))
			}
			value = named
		}
		out.Content = append(out.Content, key, value)
	}
	return out
}

func scalar(text string) *document.Node {
	return &document.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func mapOf(content ...*document.Node) *document.Node {
	return &document.Node{Kind: yaml.MappingNode, Content: content}
}

// rebased returns a copy of a schema in which each $ref that starts with # starts from base, a JSON pointer.
func rebased(n *document.Node, base string) *document.Node {
	out := *n
	out.Content = make([]*document.Node, len(n.Content))
	for i, inner := range n.Content {
		isRef := n.Kind == yaml.MappingNode && i%2 == 1 && n.Content[i-1].Value == "$ref"
		if isRef && (inner.Value == "#" || strings.HasPrefix(inner.Value, "#/")) {
			inner = scalar("#" + base + inner.Value[1:])
		}
		out.Content[i] = rebased(inner, base)
	}
	return &out
}
