package skills

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPluginsSkillBringsTheFilesThatItNames(t *testing.T) {
	claude := tree(t, map[string]string{
		"kit/skills/a/SKILL.md": md("a", "Run ${CLAUDE_PLUGIN_ROOT}/scripts/x.sh"),
		"kit/skills/b/SKILL.md": md("b", "Not bound."),
		"kit/scripts/x.sh":      "echo x",
		"skills/own/SKILL.md":   md("own", "The user's."),
	})
	installed := fmt.Sprintf(`{"plugins": {"kit@m": [{"installPath": %q}]}}`, filepath.Join(claude, "kit"))
	put(t, claude, map[string]string{"plugins/installed_plugins.json": installed})
	library := Open(Sources{Home: t.TempDir(), ClaudeDir: claude})
	equal(t, "the user's own", must(library.Find("global:own")).Origin, "user")

	for name, want := range map[string]string{"a": ".plugin/scripts/x.sh SKILL.md", "b": "SKILL.md"} {
		dir := filepath.Join(t.TempDir(), name)
		must(must(library.Find("global:kit:" + name)).Copy(dir))
		snapshot := must(Load(dir))
		equal(t, name, strings.Join(must(snapshot.Files()), " "), want)
		if _, path, ok := strings.Cut(must(Fence([]*Skill{snapshot})), "Run "); ok {
			path, _, _ = strings.Cut(path, "\n")
			equal(t, "the script", string(must(os.ReadFile(path))), "echo x")
		}
	}
}

func TestWhatASnapshotLacksIsNotInItsCopyOfThePlugin(t *testing.T) {
	claude := tree(t, map[string]string{
		"kit/skills/a/SKILL.md":         md("a", "Run ${CLAUDE_PLUGIN_ROOT}/x.sh"),
		"kit/skills/a/evals/evals.json": "The answers.",
		"kit/x.sh":                      "echo x",
	})
	installed := fmt.Sprintf(`{"plugins": {"kit@m": [{"installPath": %q}]}}`, filepath.Join(claude, "kit"))
	put(t, claude, map[string]string{"plugins/installed_plugins.json": installed})
	dir := filepath.Join(t.TempDir(), "a")
	must(must(Open(Sources{ClaudeDir: claude}).Find("global:kit:a")).Without("evals").Copy(dir))
	equal(t, "its files", strings.Join(must(must(Load(dir)).Files()), " "), ".plugin/x.sh SKILL.md")
}
