package claude

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// A pinned set-up travels with its run, so it holds no credential. A string that seems to hold one is
// replaced by a mark, and each attempt reads it from the user's file again. A variable or a header may have changed
// by then. Any other string may be a command, so its mark has its digest, and it must be the same.

const withheld = "\x00withheld"

func markOf(text string) string { return withheld + " " + adapter.Digest(text) }

func (f settingsFile) withholdCredentials() {
	withhold(f.Values, "", "")
	// The variables of an MCP server hold credentials of any shape, and may also change what it runs.
	servers := adapter.Section(f.Values, "mcpServers")
	for name := range servers {
		env := adapter.Section(servers, name, "env")
		for variable, value := range env {
			if text, _ := value.(string); text != "" && !strings.HasPrefix(text, withheld) {
				env[variable] = markOf(text)
			}
		}
	}
}

// withhold returns the value at key, which lies in the object at parent.
func withhold(value any, parent, key string) any {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			value[name] = withhold(inner, key, name)
		}
	case []any:
		for i, inner := range value {
			value[i] = withhold(inner, key, "")
		}
	case string:
		prints := strings.Contains(value, "echo ") || strings.Contains(value, "printf ")
		printsKey := prints && slices.Contains(helperKeys, key)
		switch {
		case parent == "headers", parent == "env" && adapter.HoldsCredential(key, value):
			return withheld
		case printsKey, parent != "deny" && parent != "ask" && adapter.HoldsCredential("", value):
			return markOf(value)
		}
	}
	return value
}

// restoreCredentials puts back what was withheld, from the file at path.
func (f settingsFile) restoreCredentials(path string) error {
	var today map[string]any
	// A file that cannot be read matters only if something is needed from it.
	_ = adapter.ReadSettings(path, &today)
	if _, same := restore(f.Values, today); !same {
		return fmt.Errorf("a command with a credential in %s has changed since the run began; "+
			"put it back, or start a new run", f)
	}
	return nil
}

// restore returns nil for a variable or a header that is gone.
func restore(pinned, today any) (restored any, same bool) {
	same = true
	switch pinned := pinned.(type) {
	case map[string]any:
		object, _ := today.(map[string]any)
		for name, inner := range pinned {
			value, ok := restore(inner, object[name])
			pinned[name], same = value, same && ok
			if value == nil {
				delete(pinned, name)
			}
		}
	case []any:
		list, _ := today.([]any)
		for i, inner := range pinned {
			var counterpart any
			if i < len(list) {
				counterpart = list[i]
			}
			value, ok := restore(inner, counterpart)
			pinned[i], same = value, same && ok
		}
	case string:
		if strings.HasPrefix(pinned, withheld) {
			text, _ := today.(string)
			return today, pinned == withheld || pinned == markOf(text)
		}
	}
	return pinned, same
}
