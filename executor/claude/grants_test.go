package claude

import (
	"testing"

	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func TestGrants(t *testing.T) { replaytest.Grants(t, New, "CLAUDE_.*") }
