package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// rules are the program's permission rules. Deny beats allow, whatever the order.
type rules struct {
	Allow []string `json:"allow,omitempty"`
	Ask   []string `json:"ask,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

// permissions returns the tools that exist for the step, and what it may do with them.
func permissions(t *adapter.Turn) (tools []string, r rules) {
	tools = []string{"Read", "Glob", "Grep"}
	for _, outside := range t.Outside() {
		for _, path := range adapter.Spellings(outside) {
			r.Allow = append(r.Allow, "Read("+anchor(path)+")", "Read("+anchor(path)+"/**)")
		}
	}
	if t.Plugin != "" {
		tools = append(tools, "Skill")
		for _, skill := range t.Skills {
			if skill.Native {
				r.Allow = append(r.Allow, "Skill("+executor.PluginName+":"+skill.Name+")")
			}
		}
	}
	if writes := adapter.Rules(t.Writes); len(writes) > 0 {
		tools = append(tools, "Edit", "Write", "NotebookEdit")
		for _, workdir := range adapter.Spellings(t.Workdir) {
			r.addWrites(anchor(workdir), writes)
		}
	}
	if t.Shell {
		tools, r.Allow = append(tools, "Bash"), append(r.Allow, "Bash")
	}
	if t.Web {
		tools, r.Allow = append(tools, "WebFetch", "WebSearch"), append(r.Allow, "WebFetch", "WebSearch")
	}
	for _, server := range t.Servers {
		r.Allow = append(r.Allow, "mcp__"+strings.Map(toolNameRune, server.Name))
	}
	return tools, r
}

func toolNameRune(r rune) rune {
	if r == '-' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z' {
		return r
	}
	return '_'
}

func (r *rules) addWrites(top string, writes []adapter.Rule) {
	for _, rule := range writes {
		// In these patterns, as in .gitignore, a match covers what is below it.
		glob, covering := strings.CutSuffix(rule.Glob, "/**")
		pattern := top + "/" + glob
		if rule.Exclude {
			r.Deny = append(r.Deny, "Edit("+pattern+")")
			continue
		}
		r.Allow = append(r.Allow, "Edit("+pattern+")")
		// So docs/* would reach into folders.
		if !covering && glob != "**" && !strings.HasSuffix("/"+glob, "/**/*") {
			r.Deny = append(r.Deny, "Edit("+pattern+"/**/*)")
		}
	}
}

// anchor writes an absolute path as a pattern that matches only that path.
func anchor(path string) string {
	return "/" + strings.NewReplacer(
		`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`,
	).Replace(
		strings.TrimSuffix(path, "/"),
	)
}

// disarm sees to it that no skill widens the step. The program would honour
// `allowed-tools`, so if a skill has it, it gets a copy of the plugin without.
func disarm(t *adapter.Turn) error {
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
	plugin := filepath.Join(filepath.Dir(t.File("copy/.keep", nil)), executor.PluginName)
	if err := os.CopyFS(plugin, os.DirFS(t.Plugin)); err != nil {
		return fmt.Errorf("cannot copy the step's skills: %w", err)
	}
	for name, text := range changed {
		t.File(filepath.Join("copy", executor.PluginName, name), []byte(text))
	}
	t.Readable, t.Plugin = append(slices.Clone(t.Readable), t.Plugin), plugin
	return nil
}

// withoutGrants returns a SKILL.md whose frontmatter grants no tools.
func withoutGrants(text string) string {
	const key = "allowed-tools"
	front, body, ok := strings.Cut(text, "\n---")
	if !ok || !strings.HasPrefix(strings.TrimSpace(front), "---") {
		return text
	}
	var fields map[string]any
	if yaml.Unmarshal([]byte(front), &fields) == nil {
		if _, grants := fields[key]; !grants {
			return text
		}
		delete(fields, key)
		if raw, err := yaml.Marshal(fields); err == nil {
			return "---\n" + string(raw) + "---" + body
		}
	}
	// The program also reads frontmatter that is not quite YAML.
	return strings.ReplaceAll(front, key, "ignored-tools") + "\n---" + body
}
