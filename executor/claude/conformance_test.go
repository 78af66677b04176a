//go:build agents

package claude

import (
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	et.Suite{
		Program: "claude",
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		Table:   "../../docs/executors.md",
		Column:  "`claude`",
	}.Run(t)
}
