package codex

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/hook"
)

// maxInstructions is as much of a project's instructions as the program reads by default.
const maxInstructions = 32 << 10

// instructionNames returns the files that may hold a folder's instructions. The program reads the first that exists.
func (s *settings) instructionNames() []string {
	names := []string{"AGENTS.override.md", "AGENTS.md"}
	fallbacks, _ := s.config["project_doc_fallback_filenames"].([]any)
	for _, name := range fallbacks {
		names = append(names, fmt.Sprint(name))
	}
	return names
}

// firstFile returns the first of the names that one of the folders has, and its text.
func firstFile(names []string, folders ...string) (name, text string) {
	for _, name := range names {
		for _, folder := range folders {
			if text, _ := adapter.ReadText(filepath.Join(folder, name)); strings.TrimSpace(text) != "" {
				return name, strings.ToValidUTF8(text[:min(len(text), maxInstructions)], "")
			}
		}
	}
	return "", ""
}

// missingInstructions returns the instructions that the program would load in the user's own tree and cannot
// find in the step's, because git ignores them.
func (s *settings) missingInstructions(tree hook.Tree) (texts []string) {
	names := s.instructionNames()
	for _, dir := range adapter.Descent(tree.Top, filepath.Join(tree.Top, tree.Dir)) {
		found, _ := firstFile(names, dir)
		name, text := firstFile(names, dir, tree.Source+strings.TrimPrefix(dir, tree.Top))
		if name != found {
			texts = append(texts, fmt.Sprintf("# %s instructions for %s\n\n%s", name, dir, text))
		}
	}
	return texts
}
