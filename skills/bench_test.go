package skills

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// BenchmarkLibrary lists 10,000 skills and finds one of them, beside cat of the same files.
// Half the descriptions are quoted, and a fifth of the skills have nested metadata.
func BenchmarkLibrary(b *testing.B) {
	const count = 10_000
	files := map[string]string{}
	var paths []string
	for i := range count {
		name, description, more := fmt.Sprintf("skill-%05d",
			i), "Does one job well, and reports on it. Use when that job comes up in a task.", ""
		if i%2 == 0 {
			description = `"` + description + `"`
		}
		if i%5 == 0 {
			more = "metadata:\n  version: 1.0\n"
		}
		paths = append(paths, name+"/SKILL.md")
		files[paths[i]] = fmt.Sprintf("---\nname: %s\ndescription: %s\n%s---\n%s",
			name, description, more, strings.Repeat("A line of instructions for the agent.\n", 100))
	}
	root := tree(b, files)
	b.Run("cat", func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command("cat", paths...)
			cmd.Dir = root
			try(b, cmd.Run())
		}
	})
	b.Run("all", func(b *testing.B) {
		for b.Loop() {
			all, _ := listed(b, configured(root))
			equal(b, "listed", len(all) == count && all[count-1].OK, true)
		}
	})
	b.Run("find", func(b *testing.B) {
		for b.Loop() {
			must(configured(root).Find("skill-09999"))
		}
	})
}
