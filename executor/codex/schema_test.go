package codex

import (
	"encoding/json"
	"testing"
)

func TestStrict(t *testing.T) {
	const nested = `{"type":"object","required":["l"],"properties":{"l":{"type":"array","items":{"$ref":"#/$defs/x"}}},
		"$defs":{"x":{"type":"object","properties":{"n":{"type":"integer","default":12345678901234567890},"m":{"type":["string","null"]}}}}}`
	s := strict([]byte(nested))
	got, _ := json.Marshal(s.schema)
	// The properties keep their order.
	want := `{"additionalProperties":false,"properties":{"l":{"items":{"additionalProperties":false,"properties":{` +
		`"n":{"anyOf":[{"description":"(default: 12345678901234567890)","type":"integer"},{"type":"null"}]},` +
		`"m":{"type":["string","null"]}},"required":["n","m"],"type":"object"},` +
		`"type":"array"}},"required":["l"],"type":"object"}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	got = s.restore(`{"l":[{"n":null,"m":null},{"n":12345678901234567891,"m":"x"}]}`)
	if string(got) != `{"l":[{"m":null},{"m":"x","n":12345678901234567891}]}` {
		t.Errorf("restored %s", got)
	}
	if got := s.restore(`{} and prose`); got != nil {
		t.Errorf("restored %s from prose", got)
	}
}

func TestSchemasWithNoStrictForm(t *testing.T) {
	for _, schema := range []string{
		``, `true`, `{"type":"string"}`, `{"type":"object"}`,
		`{"type":"object","properties":{"any":{}}}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":{"type":"string"}}`,
		`{"type":"object","properties":{"a":{"type":"string"}},"required":["b"]}`,
		`{"type":"object","properties":{"a":{"oneOf":[{"type":"string"}]}}}`,
		`{"type":"object","properties":{"next":{"$ref":"#"}}}`,
	} {
		if s := strict([]byte(schema)); s != nil {
			t.Errorf("strict(%s) = %v", schema, s.schema)
		}
	}
}
