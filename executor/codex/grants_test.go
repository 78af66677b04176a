package codex

import (
	"runtime"
	"testing"

	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func TestGrants(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the golden files have the loopback that only Linux gives a step")
	}
	replaytest.Grants(t, New, "TMPDIR|VERNIER_MCP_.*|CODEX_.*")
}
