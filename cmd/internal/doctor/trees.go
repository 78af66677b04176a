package doctor

import (
	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/loop"
)

// TreeAdvice says what would keep the trees that vernier makes from being ready to work in.
func TreeAdvice(c *config.Config, o loop.Options) []string {
	needs := c.TreeNeeds()
	if o.Setup != "" {
		needs.Setup = ""
	}
	advice := needs.Advice()
	if c.TreesInProject() {
		advice = append(advice, "worktrees and copies lie inside the project, where its tools may collect their "+
			"files and they may borrow its packages; `worktree.dir` in the config can name a folder outside it")
	}
	return advice
}
