//go:build agents

package gemini

import (
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/executor/internal/geminitest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	et.Suite{
		Program: "gemini",
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		LiveIn:  geminitest.LiveIn,
		Table:   "../../docs/executors.md",
		Column:  "`gemini`",
	}.Run(t)
}
