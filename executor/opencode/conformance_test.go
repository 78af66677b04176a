//go:build agents

package opencode

import (
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/executor/internal/opencodetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	et.Suite{
		Program: "opencode",
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		LiveIn:  opencodetest.LiveIn,
		Table:   "../../docs/executors.md",
		Column:  "`opencode`",
	}.Run(t)
}
