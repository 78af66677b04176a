//go:build agents

package executortest_test

import (
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/acp"
	"github.com/vernier-loops/vernier/executor/executortest"
	"github.com/vernier-loops/vernier/executor/gemini"
)

func TestMain(m *testing.M) { executortest.Main(m) }

func TestGemini(t *testing.T)    { conform(t, "gemini", gemini.New) }
func TestACPGemini(t *testing.T) { conform(t, "gemini-acp", acp.New) }

func conform[E interface {
	executor.Executor
	executor.Program
}](t *testing.T, program string, newExecutor func(executor.Settings) E) {
	t.Parallel()
	executortest.Conformance(t, program, newExecutor)
}
