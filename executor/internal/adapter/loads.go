package adapter

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/executor"
)

// Loaded notes how the agent loaded a skill, if it is one of the step's.
func (t *Turn) Loaded(name, how string) {
	for _, skill := range t.Skills {
		if skill.Name != name || t.loads[name] == executor.Invoked {
			continue
		}
		if t.loads == nil {
			t.loads = map[string]string{}
		}
		if t.loads[name] == "" {
			t.Progress(executor.Progress{Loaded: name})
		}
		t.loads[name] = how
	}
}

// Read notes that the agent read a file, which may be a skill's SKILL.md.
func (t *Turn) Read(path string) {
	if filepath.Base(path) != "SKILL.md" {
		return
	}
	path = Real(t.Abs(path))
	for _, skill := range t.Skills {
		inPlugin := skill.Native && path == Real(filepath.Join(t.Plugin, "skills", skill.Name, "SKILL.md"))
		if inPlugin || path == Real(filepath.Join(skill.Dir, "SKILL.md")) {
			t.Loaded(skill.Name, executor.Read)
		}
	}
}

// Ran notes a command and what it printed. Naming a SKILL.md is not reading it,
// as `ls` shows, so the output must hold the first line of the skill's body.
func (t *Turn) Ran(command string, output Value) {
	if !strings.Contains(command, "SKILL.md") {
		return
	}
	printed := output.Head(executor.MaxText)
	for _, skill := range t.Skills {
		folder := filepath.Base(filepath.Dir(skill.Dir))
		inPlugin := skill.Native && strings.Contains(command, filepath.Base(t.Plugin))
		if !strings.Contains(command, folder) && !inPlugin || !strings.Contains(command, skill.Name) {
			continue
		}
		raw, _ := os.ReadFile(filepath.Join(skill.Dir, "SKILL.md"))
		_, body, _ := strings.Cut(string(raw), "\n---")
		_, body, _ = strings.Cut(body, "\n")
		first, _, _ := strings.Cut(strings.TrimSpace(body), "\n")
		if first = strings.TrimSpace(first); first != "" && strings.Contains(printed, first) {
			t.Loaded(skill.Name, executor.Read)
		}
	}
}
