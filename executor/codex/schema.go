package codex

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// A shape is a schema in the API's strict form, where every property is required
// and no other may appear. An optional property becomes one that may be null.
type shape struct {
	schema     table
	properties map[string]*shape
	items      *shape
	// absentIfNull marks a property whose null stands for leaving it out.
	absentIfNull bool
}

// strict returns the strict form of a schema, or nil if it has none that accepts the same answers.
func strict(schema json.RawMessage) *shape {
	c := converter{root: schema, room: 2000}
	if s := c.convert(schema, 0); s != nil && s.schema["type"] == "object" {
		return s
	}
	return nil
}

func decode(raw []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return decoder.Decode(into)
}

type converter struct {
	root json.RawMessage
	// room bounds the growth from writing references out.
	room int
}

// member returns a member of a JSON object, or nil.
func member(object json.RawMessage, key string) json.RawMessage {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members)
	return members[key]
}

func (c *converter) convert(raw json.RawMessage, depth int) *shape {
	var node table
	c.room--
	if decode(raw, &node) != nil || node == nil || depth > 9 || c.room < 0 {
		return nil
	}
	if ref, ok := node["$ref"].(string); ok {
		target := c.root
		for _, key := range strings.Split(ref, "/")[1:] {
			target = member(target, key)
		}
		return c.convert(target, depth+1)
	}
	s := &shape{schema: table{}}
	var notes []string
	for _, key := range slices.Sorted(maps.Keys(node)) {
		switch key {
		case "type", "enum", "const", "title", "minimum", "maximum", "minItems", "maxItems":
			s.schema[key] = node[key]
		case "anyOf", "oneOf", "allOf", "not", "if", "patternProperties", "prefixItems":
			return nil
		case "$schema", "$id", "$defs", "definitions", "$comment", "properties", "required",
			"additionalProperties", "items", "description":
		default:
			// The API refuses keywords that it does not know. The model should still hear of them.
			raw, _ := json.Marshal(node[key])
			notes = append(notes, fmt.Sprintf("(%s: %s)", key, raw))
		}
	}
	description, _ := node["description"].(string)
	if description = strings.TrimSpace(description + " " + strings.Join(notes, " ")); description != "" {
		s.schema["description"] = description
	}
	if options, _ := node["enum"].([]any); node["type"] == nil && len(options) > 0 &&
		!slices.ContainsFunc(options, notText) {
		s.schema["type"] = "string"
	}
	switch {
	case s.schema["type"] == nil || s.allows("object") && !c.addProperties(s, node, raw, depth):
		return nil
	case s.allows("array"):
		if s.items = c.convert(member(raw, "items"), depth+1); s.items == nil {
			return nil
		}
		s.schema["items"] = s.items.schema
	}
	return s
}

func notText(value any) bool {
	_, text := value.(string)
	return !text
}

func (s *shape) allows(kind string) bool {
	kinds, _ := s.schema["type"].([]any)
	return s.schema["type"] == kind || slices.Contains(kinds, any(kind))
}

func (c *converter) addProperties(s *shape, node table, raw json.RawMessage, depth int) bool {
	properties, _ := node["properties"].(table)
	required, _ := node["required"].([]any)
	if _, isMap := node["additionalProperties"].(table); isMap || len(properties) == 0 {
		return false
	}
	for _, name := range required {
		if text, _ := name.(string); properties[text] == nil {
			return false
		}
	}
	// The model writes the properties in the schema's order, so a judge's reasoning must stay before its verdict.
	var names, members []string
	s.properties = map[string]*shape{}
	for name, value := range adapter.Members(member(raw, "properties")) {
		property := c.convert(value, depth+1)
		if property == nil {
			return false
		}
		s.properties[name] = property
		schema := property.schema
		if !slices.Contains(required, any(name)) && !property.allows("null") {
			property.absentIfNull = true
			schema = table{"anyOf": []any{schema, table{"type": "null"}}}
		}
		encoded, _ := json.Marshal(table{name: schema})
		names, members = append(names, name), append(members, string(encoded[1:len(encoded)-1]))
	}
	s.schema["properties"] = json.RawMessage("{" + strings.Join(members, ",") + "}")
	s.schema["required"], s.schema["additionalProperties"] = names, false
	return true
}

// restore turns an answer to the strict form into one to the step's schema. It returns nil if text is not JSON.
func (s *shape) restore(text string) json.RawMessage {
	var answer any
	if !json.Valid([]byte(text)) || decode([]byte(text), &answer) != nil {
		return nil
	}
	s.dropNulls(answer)
	raw, _ := json.Marshal(answer)
	return raw
}

func (s *shape) dropNulls(value any) {
	switch value := value.(type) {
	case table:
		for name, property := range s.properties {
			if value[name] == nil && property.absentIfNull {
				delete(value, name)
			}
			property.dropNulls(value[name])
		}
	case []any:
		for _, item := range value {
			if s.items != nil {
				s.items.dropNulls(item)
			}
		}
	}
}
