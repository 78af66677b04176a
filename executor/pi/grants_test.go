package pi

import (
	"testing"

	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func TestGrants(t *testing.T) { replaytest.Grants(t, New, "PI_.*") }
