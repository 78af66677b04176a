package config

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"golang.org/x/text/encoding/unicode"
)

// TestMain keeps the config of whoever runs the tests out of them.
func TestMain(m *testing.M) {
	os.Setenv("XDG_CONFIG_HOME", os.DevNull)
	m.Run()
}

func load(t *testing.T, dir, text string) (*Config, error) {
	path := filepath.Join(dir, FileName)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load(dir, path)
}

const everyKey = `{
"$schema": "x", "loops": ["."], "bindings": {"agent": "mine"}, "judge": {"provider": "codex"}, "skills": ".",
"skillBindings": {"a": "x"}, "offerBindings": {"a": ["x*"]}, "skillRules": "lenient", "sandbox": {"allow": ["cache"]},
"worktree": {"copy": [".env"], "setup": "make", "timeout": "1h", "dir": "../trees"},
"notify": [{"on": ["done"], "run": ["tell", "me"]}], "secrets": ["DATABASE_URL"],
"executors": {"mine": {"type": "claude", "command": ["c"], "args": ["-v"], "env": {"A": "é"}, "model": "m", "delivery": "prompt", 
"effort": "high", "fallback": "codex:m", "inherit": ["mcp"], "prices": {"input": 1, "cached": 0.1, "output": 2}}},
"mcpServers": {"a": {"type": "stdio", "command": "c", "args": ["x"], "env": {"A": "b"}, "cwd": ".", "timeout": 60000},
"b": {"type": "streamable-http", "url": "http://localhost/", "headers": {"A": "b"}, "headersHelper": "h", "oauth": {}}}
}`

// Each value of a config with every key is replaced in turn, and each object gets an unknown key.
func TestTheSchemaAndTheLoaderAgree(t *testing.T) {
	published, dir := jsonschema.MustCompileString("config.json", schema), t.TempDir()
	var doc map[string]any
	if err := json.Unmarshal([]byte(everyKey), &doc); err != nil {
		t.Fatal(err)
	}
	agree := func(what string) bool {
		raw, _ := json.Marshal(doc)
		_, err := load(t, dir, string(raw))
		if refused := published.Validate(doc); (err == nil) != (refused == nil) {
			t.Errorf("%s: the loader says %v, and the schema %v", what, err, refused)
		}
		return err == nil
	}
	if !agree("as it is") {
		t.Fatal("it does not load")
	}
	used := map[string]bool{}
	var vary func(path string, object map[string]any)
	vary = func(path string, object map[string]any) {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			was := object[key]
			for _, wrong := range []any{true, -1.0, []any{7.0}, map[string]any{"unknown": true}} {
				object[key] = wrong
				agree(path + key)
			}
			object[key], used[key] = was, true
			if inner, ok := was.(map[string]any); ok {
				vary(path+key+".", inner)
			}
		}
	}
	vary("", doc)
	for _, key := range slices.Concat(configKeys(), executorKeys(), serverKeys()) {
		if !used[key] {
			t.Errorf("the test lacks the loader's key %q", key)
		}
	}
	var visit func(*jsonschema.Schema)
	visit = func(s *jsonschema.Schema) {
		if s.Ref != nil {
			visit(s.Ref)
		}
		if more, ok := s.AdditionalProperties.(*jsonschema.Schema); ok {
			visit(more)
		}
		for key, inner := range s.Properties {
			if visit(inner); !used[key] {
				t.Errorf("the test lacks the schema's key %q", key)
			}
		}
	}
	visit(published)
}

func TestAConfigAsPeopleSaveIt(t *testing.T) {
	dir := t.TempDir()
	clean, err := load(t, dir, everyKey)
	if err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(everyKey)
	for name, text := range map[string]string{
		"a BOM": "\ufeff" + everyKey, "CRLF": strings.ReplaceAll(everyKey, "\n", "\r\n"), "UTF-16": utf16,
		"comments and a comma": "/* Ours. */" + strings.Replace(everyKey, "\n}", ", // Last.\n} // End.", 1),
	} {
		if c, err := load(t, dir,
			text); err != nil || !reflect.DeepEqual(c.Entries, clean.Entries) ||
			!reflect.DeepEqual(c.Project.Bindings, clean.Project.Bindings) {
			t.Errorf("%s: %+v, %v", name, c, err)
		}
	}
}

func TestFaultsSayWhereAndWhatToDo(t *testing.T) {
	pad := func(size int) string { return "{}" + strings.Repeat(" ", size-2) }
	for text, want := range map[string]string{
		"{\n  \"bindngs\": {}\n}":                      `.json:2:3: |did you mean "bindings"`,
		`{"bindings": {"agent": "cluade"}}`:            `.json:1:24: |did you mean "claude"`,
		`{"loops": [], "loops": []}`:                   `.json:1:15: |twice`,
		`{"bindings": {"agent": "claude"`:              `.json:1:`,
		`{"executors": {"mine": {"type": "command"}}}`: "`command`",
		strings.Repeat("[", 1<<20):                     ".json",
		pad(maxFile + 1):                               "4 MiB",
	} {
		_, err := load(t, t.TempDir(), text)
		for part := range strings.SplitSeq(want, "|") {
			if err == nil || !strings.Contains(err.Error(), part) {
				t.Errorf("%.60q: got %.300v, want %q", text, err, part)
			}
		}
	}
	if _, err := load(t, t.TempDir(), pad(maxFile)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
}
