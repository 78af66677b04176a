package contract

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/vernier-loops/vernier/internal/abandon"
)

// FromText gives the JSON for a field's value as typed on a command line. A string is taken
// as it is, a list is JSON or comma-separated, and anything else is JSON.
func (s *Schema) FromText(field, text string) (json.RawMessage, error) {
	return abandon.OnDone(s.context(), func() (json.RawMessage, error) { return s.fromText(field, text) })
}

func (s *Schema) fromText(field, text string) (json.RawMessage, error) {
	fields := properties(s.root())
	schema := fields[field]
	if schema == nil {
		for _, part := range parts(s.root()) {
			switch extra := part.AdditionalProperties.(type) {
			case *jsonschema.Schema:
				schema = extra
			case bool:
				if !extra && len(part.PatternProperties) == 0 {
					return nil, errors.New(unknownField(field, slices.Sorted(maps.Keys(fields))))
				}
			}
		}
	}
	raw, err := s.typed(schema, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return raw, nil
}

func (s *Schema) typed(part *jsonschema.Schema, text string) (json.RawMessage, error) {
	types, trimmed := typesOf(part), strings.TrimSpace(text)
	var readings []json.RawMessage
	quoted, _ := encode(text)
	if slices.Contains(types, "string") {
		readings = append(readings, quoted)
	}
	if json.Valid([]byte(trimmed)) && !slices.Equal(types, []string{"string"}) {
		readings = append(readings, json.RawMessage(trimmed))
	}
	if slices.Contains(types, "array") && !strings.HasPrefix(trimmed, "[") {
		items := []json.RawMessage{}
		for piece := range strings.SplitSeq(trimmed, ",") {
			piece = strings.TrimSpace(piece)
			if piece == "" {
				continue
			}
			item, _ := encode(piece)
			if element := elements(part); !slices.Contains(typesOf(element), "array") {
				var err error
				if item, err = s.typed(element, piece); err != nil {
					return nil, err
				}
			}
			items = append(items, item)
		}
		array, _ := encode(items)
		readings = append(readings, array)
	}
	if len(types) == 0 {
		readings = append(readings, quoted)
	}
	err := fmt.Errorf("expected %s, but got %q", strings.Join(types, " or "), clip(text))
	if len(readings) == 0 && strings.IndexAny(trimmed, "[{") == 0 {
		_, err = Decode([]byte(trimmed))
	}
	for _, raw := range readings {
		var value any
		if value, err = Decode(raw); err == nil && part != nil {
			err = s.validate(part, withDefaults(part, value), len(raw))
		}
		if err == nil {
			return raw, nil
		}
	}
	return nil, err
}
