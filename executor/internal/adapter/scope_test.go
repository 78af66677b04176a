package adapter

import (
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
)

func TestNames(t *testing.T) {
	for _, c := range []struct {
		writes, path string
		want         bool
	}{
		{"**", ".npmrc", false},
		{".*", ".npmrc", false},
		{"*.yml", "lefthook.yml", false},
		{"app/**", "app/.npmrc", false},
		{"**/settings.json", ".claude/settings.json", false},
		{"** .husky/pre-push", ".husky/pre-commit", false},
		{".husky !.husky/pre-commit", ".husky/pre-commit", false},
		{"** .npmrc", ".npmrc", true},
		{"**/.npmrc", "app/.npmrc", true},
		{".husky", ".husky/_/.gitignore", true},
		{"{.husky,.vscode}/**", ".vscode/settings.json", true},
		{".claude/skills/**", ".claude/skills/a/SKILL.md", true},
		{"lefthook.*", "lefthook.yml", true},
	} {
		turn := Turn{Request: executor.Request{Workdir: "/project", Dir: "/project", Writes: strings.Fields(c.writes)}}
		if got := turn.SpellsOut(c.path); got != c.want {
			t.Errorf("with writes %q, Names(%q) = %t", c.writes, c.path, got)
		}
	}
}
