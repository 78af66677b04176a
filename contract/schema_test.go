package contract_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/contract"
)

func compile(t testing.TB, doc string) *contract.Schema {
	t.Helper()
	s, err := contract.Compile("schema.json", []byte(doc), nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// outcome puts a result and an error in one form for tables.
func outcome(raw []byte, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return string(raw)
}

const ticket = `{"type": "object", "additionalProperties": false, "required": ["title"], "properties": {
	"title": {"type": "string", "minLength": 1},
	"size":  {"type": "integer", "default": 3, "minimum": 1},
	"ratio": {"type": "number"},
	"draft": {"type": "boolean"},
	"level": {"enum": ["low", "high", 3]},
	"owner": {"anyOf": [{"type": "string"}, {"type": "null"}]},
	"tags":  {"type": "array", "items": {"type": "string"}},
	"ids":   {"type": "array", "items": {"type": "integer"}},
	"notes": {"type": "array", "items": {"$ref": "#/$defs/note"}}},
	"$defs": {"note": {"type": "object", "required": ["text"], "additionalProperties": false,
		"properties": {"text": {"type": "string"}, "open": {"type": "boolean", "default": false}}}}}`

func TestConform(t *testing.T) {
	s := compile(t, ticket)
	for raw, want := range map[string]string{
		`{"title": "a<b", "size": 1}`:                    `{"title":"a<b","size":1}`,
		"\uFEFF{\r\n\"title\": \"a\"}\r\n":               `{"size":3,"title":"a"}`,
		`{"title": "a", "notes": [{"text": "x"}]}`:       `{"notes":[{"open":false,"text":"x"}],"size":3,"title":"a"}`,
		`{"title": "a", "ids": [123456789012345678901]}`: `{"ids":[123456789012345678901],"size":3,"title":"a"}`,
		`{"titel": "a"}`:                                 `error: missing required field "title"; unknown field "titel" (did you mean "title"?)`,
		`{"title": 7, "size": 0}`:                        `error: size: must be >= 1 but found 0; title: expected string, but got number 7`,
		`{"title": "a", "level": "mid"}`:                 `error: level: must be one of ["low","high",3], but got "mid"`,
		`{"title": "a", "owner": true}`:                  `error: either owner: expected string, but got boolean true, or owner: expected null, but got boolean true`,
		`{"title": "a", "notes": [{"txt": ""}]}`:         `error: notes[0]: missing required field "text"; notes[0]: unknown field "txt" (did you mean "text"?)`,
		`{"title": "a", "ratio": 1e999999999}`:           `error: the number 1e999999999 is too large`,
		`[]`:                                             `error: expected object, but got array []`,
		``:                                               `error: not valid JSON: it is empty`,
		`{"title": `:                                     `error: not valid JSON: it ends before the value does`,
		`{} {}`:                                          `error: not valid JSON: more text follows the value`,
		"{\n'title': 1}":                                 `error: not valid JSON: line 2: invalid character '\'' looking for beginning of object key string`,
	} {
		if got := outcome(s.Conform([]byte(raw))); got != want {
			t.Errorf("%s\n got %s\nwant %s", raw, got, want)
		}
	}
}

func TestManyCausesAreCut(t *testing.T) {
	_, err := compile(t, ticket).Conform([]byte(`{"title": "a", "tags": [` + strings.Repeat("1,", 499) + `1]}`))
	if err == nil || !strings.HasSuffix(err.Error(), "; and 480 more") {
		t.Fatal(err)
	}
}

func TestZeroSchemaTakesNoFields(t *testing.T) {
	var s contract.Schema
	const refusal = `error: unknown field "a" (no fields are declared)`
	got := []string{
		outcome(s.Conform([]byte(`{}`))),
		outcome(s.Conform([]byte(`{"a": 1}`))),
		outcome(s.FromText("a", "1")),
	}
	if want := []string{`{}`, refusal, refusal}; !reflect.DeepEqual(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestDefaultsEndInASchemaThatRefersToItself(t *testing.T) {
	s := compile(t, `{"properties": {"next": {"$ref": "#", "default": {}}}}`)
	if got := outcome(s.Conform([]byte(`{}`))); !strings.HasPrefix(got, `{"next":{`) || len(got) > 100 {
		t.Fatal(got)
	}
}

func TestFromText(t *testing.T) {
	s := compile(t, ticket)
	for arg, want := range map[string]string{
		`title=007`:            `"007"`,
		`title="a", <b>`:       `"\"a\", <b>"`,
		`size=12`:              `12`,
		`size=1.5`:             `error: size: expected integer, but got number 1.5`,
		`size=many`:            `error: size: expected integer, but got "many"`,
		`ratio=0.5`:            `0.5`,
		`draft=true`:           `true`,
		`draft=yes`:            `error: draft: expected boolean, but got "yes"`,
		`level=low`:            `"low"`,
		`level=3`:              `3`,
		`owner=12`:             `"12"`,
		`tags=a, b`:            `["a","b"]`,
		`tags=1`:               `["1"]`,
		`tags=`:                `[]`,
		`tags=["a,b"]`:         `["a,b"]`,
		`tags=[a]`:             `error: tags: not valid JSON: line 1: invalid character 'a' looking for beginning of value`,
		`ids=1,2`:              `[1,2]`,
		`ids=1,x`:              `error: ids: expected integer, but got "x"`,
		`notes=[{"text":"x"}]`: `[{"text":"x"}]`,
		`tilte=x`:              `error: unknown field "tilte" (did you mean "title"?)`,
	} {
		field, text, _ := strings.Cut(arg, "=")
		if got := outcome(s.FromText(field, text)); got != want {
			t.Errorf("%s\n got %s\nwant %s", arg, got, want)
		}
	}
}

func TestDecodeGivesWholeNumbersAsInt(t *testing.T) {
	got, err := contract.Decode([]byte(`[1, 2.0, 1e3, 2.5, 9007199254740993, 1e30, {"n": -4}]`))
	if want := []any{
		1,
		2,
		1000,
		2.5,
		9007199254740993,
		1e30,
		map[string]any{"n": -4},
	}; err != nil ||
		!reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, %v", got, err)
	}
}

func TestFileRefsAreInlined(t *testing.T) {
	files := map[string]string{
		"parts/user.json": `{"$id": "https://example.com/user", "properties": {"name": {"$ref": "#/$defs/name"}, "boss": {"$ref": "user.json"}, "team": {"$ref": "../s/main.json"}}, "$defs": {"name": {"type": "string"}}}`,
		"s/user.json":     `{"definitions": {"age": {"type": "integer"}}}`,
	}
	main := `{"properties": {"z": {"$ref": "../parts/user.json"}, "default": {"$ref": "user.json#/definitions/age"}, "a": {"const": {"$ref": "data.json"}}}}`
	s, err := contract.Compile("s/main.json", []byte(main), func(name string) ([]byte, error) {
		if text, ok := files[name]; ok {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	})
	if err != nil {
		t.Fatal(err)
	}
	if doc := string(
		s.JSON(),
	); !strings.HasPrefix(
		doc,
		`{"properties":{"z":{"$ref":"#/$defs/user"},"default":{"$ref":"#/$defs/user2/definitions/age"},"a":{"const":{"$ref":"data.json"}}}`,
	) {
		t.Errorf("the order or a reference is wrong in %s", doc)
	}
	const want = `error: z.boss.name: expected string, but got number 1; z.team.default: expected integer, but got string "x"`
	for _, s := range []*contract.Schema{s, compile(t, string(s.JSON()))} {
		if got := outcome(s.Conform([]byte(`{"z": {"boss": {"name": 1}, "team": {"default": "x"}}}`))); got != want {
			t.Errorf("got %s", got)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	onDisk := filepath.Join(t.TempDir(), "real.json")
	if err := os.WriteFile(onDisk, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for doc, want := range map[string]string{
		`{"$ref": "file://` + onDisk + `"}`:                          "is not fetched",
		`{"$ref": "` + onDisk + `"}`:                                 "cannot refer to files",
		`{"$ref": "https://schemas.invalid/a"}`:                      "is not fetched",
		`{"$ref": "#/$defs/gone"}`:                                   "#/$defs/gone not found",
		`{"$ref": "#"}`:                                              "infinite loop",
		`{"minLength": "x"}`:                                         "not a valid JSON Schema: minLength: expected integer",
		`{"pattern": "(?=a)"}`:                                       "pattern:",
		`{"properties": {"n": {"type": "integer", "default": "x"}}}`: `the default of "n" does not fit`,
		`[]`:                         "must be an object",
		strings.Repeat("[", 100_000): "exceeded max depth",
	} {
		if _, err := contract.Compile("s.json", []byte(doc), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", doc, err, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(ticket, `{"title": "a", "notes": [{}]}`)
	f.Add(`{"allOf": [{"$ref": "a.json#/x"}], "default": 1}`, `1`)
	f.Fuzz(func(t *testing.T, doc, value string) {
		s, err := contract.Compile("s.json", []byte(doc),
			func(string) ([]byte, error) { return []byte(`{"x": {"type": "integer"}}`), nil })
		if err != nil {
			return
		}
		if a, b := outcome(
			s.Conform([]byte(value)),
		), outcome(
			compile(t, string(s.JSON())).Conform([]byte(value)),
		); strings.HasPrefix(
			a, "error",
		) != strings.HasPrefix(
			b,
			"error",
		) {
			t.Fatalf("the schema gives %s, and its JSON gives %s", a, b)
		}
	})
}
