//go:build agents

package acp

import (
	"testing"

	"github.com/vernier-loops/vernier/executor"
	et "github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

func init() { isolate = et.Isolate }

func TestOpencode(t *testing.T) {
	conform(t, "opencode-acp", "`opencode acp`", conformance.LiveInOpencode)
}

func TestGemini(t *testing.T) {
	conform(t, "gemini-acp", "`gemini --acp`", conformance.LiveInGemini)
}

func conform(t *testing.T, program, column string, liveIn func(*conformance.Home)) {
	t.Parallel()
	conformance.Suite{
		Program: program,
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		LiveIn:  liveIn,
		Table:   "../../docs/executors.md",
		Column:  column,
		Brief:   true,
	}.Run(t)
}
