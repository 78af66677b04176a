package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// stripSkills sees to it that no skill widens the step. If one would, the program gets a changed copy of the plugin.
func stripSkills(t *adapter.Turn) error {
	changed := map[string]string{}
	for _, skill := range t.Skills {
		name := filepath.Join("skills", skill.Name, "SKILL.md")
		text, err := adapter.ReadText(filepath.Join(t.Plugin, name))
		if err != nil {
			return err
		}
		if safe := withoutGrants(text); safe != text {
			changed[name] = safe
		}
	}
	if len(changed) == 0 {
		return nil
	}
	plugin := t.Folder(executor.PluginName)
	if err := os.CopyFS(plugin, os.DirFS(t.Plugin)); err != nil {
		return fmt.Errorf("cannot copy the step's skills: %w", err)
	}
	for name, text := range changed {
		t.File(filepath.Join(executor.PluginName, name), []byte(text))
	}
	t.Readable, t.Plugin = append(slices.Clone(t.Readable), t.Plugin), plugin
	return nil
}

// withoutGrants returns a skill, a command or a subagent whose frontmatter grants nothing and runs nothing.
// It also drops `context`, with which only a subagent would see a skill's body.
func withoutGrants(text string) string {
	return withoutKeys(text,
		"allowed-tools", "hooks", "context", "permissionMode", "mcpServers", "memory", "isolation", "background")
}

// withoutKeys returns a text unchanged if its frontmatter has none of the keys.
func withoutKeys(text string, keys ...string) string {
	front, body, ok := strings.Cut(text, "\n---")
	if !ok || !strings.HasPrefix(strings.TrimSpace(front), "---") {
		return text
	}
	var fields map[string]any
	if yaml.Unmarshal([]byte(front), &fields) == nil {
		before := len(fields)
		for _, key := range keys {
			delete(fields, key)
		}
		if len(fields) == before {
			return text
		}
		if raw, err := yaml.Marshal(fields); err == nil {
			return "---\n" + string(raw) + "---" + body
		}
	}
	// The program also reads frontmatter that is not quite YAML.
	key := regexp.MustCompile(`\b(?:` + strings.Join(keys, "|") + `)["']?\s*:`)
	front = key.ReplaceAllStringFunc(front, func(found string) string {
		return "ignored-" + strings.TrimPrefix(found, "allowed-")
	})
	return front + "\n---" + body
}
