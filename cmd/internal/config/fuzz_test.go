package config

import (
	"errors"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/internal/source"
	"github.com/vernier-loops/vernier/loop"
)

// readText reads a project's config from memory.
func readText(text string) (*Config, error) {
	c := &Config{cwd: "/p", Entries: defaultEntries(), Project: &loop.Project{Dir: "/p"}}
	r := c.newReader()
	r.readFile(File{Layer: ProjectLayer, Path: "/p/" + FileName}, text)
	return c, r.finish()
}

// FuzzConfig holds that a config is refused with a fault that points into it, or loads and takes an edit.
func FuzzConfig(f *testing.F) {
	for _, seed := range []string{
		everyKey, "", "\ufeff{\r\n\"bindings\": {}, // c\r\n}", `{"secrets": ["a=b"], "x": 1}`,
		"// caf\xe9\n{\"bindings\": {\"a\": \"codex\"}}", "// caf\xe9", "\xff\xfe",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		text := source.Decode(raw)
		before, err := readText(text)
		if err != nil {
			fault, ok := errors.AsType[*source.Fault](err)
			if !ok || fault.File != FileName || fault.Line < 1 || fault.Line > strings.Count(text, "\n")+1 {
				t.Fatalf("the fault does not point into the file: %v", err)
			}
			return
		}
		const role = "a new role"
		if before.Project.Bindings.Executors[role] != "" {
			return
		}
		editor := Edit(raw)
		editor.Set("bindings", role, "codex")
		after, err := readText(source.Decode(editor.Bytes()))
		if err != nil || after.Project.Bindings.Executors[role] != "codex" ||
			len(after.Files[0].Gives) != len(before.Files[0].Gives)+1 {
			t.Fatalf("the edit gives %q: %v", editor.Bytes(), err)
		}
	})
}
