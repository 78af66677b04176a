//go:build agents

package gemini

import (
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Suite{
		Program: "gemini",
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		LiveIn:  conformance.LiveInGemini,
		Table:   "../../docs/executors.md",
		Column:  "`gemini`",
	}.Run(t)
}
