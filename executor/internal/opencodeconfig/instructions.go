package opencodeconfig

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// instructions returns the project's instructions, which the program looks for only along with the project's
// settings. Where the step's tree lacks a file, as a worktree lacks an ignored one, the user's own tree supplies it.
func (s *setup) instructions(t *adapter.Turn) []string {
	tree := s.project.Tree(t)
	find := func(pattern string) (files []string) {
		for _, dir := range adapter.Descent("/", filepath.Join("/", tree.Dir)) {
			for _, top := range []string{tree.Top, tree.Source} {
				base := filepath.Join(top, dir)
				if names, _ := doublestar.Glob(os.DirFS(base), path.Clean(pattern)); len(names) > 0 {
					files = append(files, inFolder(base, names)...)
					break
				}
			}
		}
		return files
	}
	names := []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"}
	if t.Getenv("OPENCODE_DISABLE_CLAUDE_CODE") != "" || t.Getenv("OPENCODE_DISABLE_CLAUDE_CODE_PROMPT") != "" {
		names = []string{"AGENTS.md", "CONTEXT.md"}
	}
	files := []string{}
	for _, name := range names {
		if len(files) == 0 {
			files = append(files, find(name)...)
		}
	}
	named, _ := s.values["instructions"].([]any)
	for _, value := range named {
		if pattern, _ := value.(string); strings.IndexAny(pattern, "/~") == 0 || strings.Contains(pattern, "://") {
			files = append(files, pattern)
		} else {
			files = append(files, find(pattern)...)
		}
	}
	return files
}
