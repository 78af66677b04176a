//go:build agents

package opencode

import (
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Suite{
		Program: "opencode",
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		LiveIn:  conformance.LiveInOpencode,
		Table:   "../../docs/executors.md",
		Column:  "`opencode`",
	}.Run(t)
}
