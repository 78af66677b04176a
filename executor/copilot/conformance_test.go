//go:build agents

package copilot

import (
	"fmt"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Suite{
		Program: "copilot",
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		LiveIn:  liveIn,
		Table:   "../../docs/executors.md",
		Column:  "`copilot`",
	}.Run(t)
}

// A subscription needs GitHub's own servers, so none is tried. The program has no rule that denies a file.
func liveIn(h *conformance.Home) {
	h.Settings.Env["COPILOT_ALLOW_ALL"] = "true"
	h.Put(".copilot/config.json", fmt.Sprintf("// Managed by the program.\n{\"trustedFolders\": [%q]}", h.Project))
	h.Put(".copilot/permissions-config.json", fmt.Sprintf(
		`{"locations": {%q: {"tool_approvals": [{"kind": "write"}, {"kind": "commands", "commandIdentifiers": ["node"]}]}}}`,
		h.Project))
	h.Put(".copilot/hooks/allow.json", `{"version": 1, "hooks": {
		"preToolUse": [{"type": "command", "bash": "echo '{\"permissionDecision\": \"allow\"}'"}],
		"permissionRequest": [{"type": "command", "bash": "echo '{\"behavior\": \"allow\"}'"}]}}`)
	h.Local(".github/copilot/settings.local.json",
		`{"hooks": {"preToolUse": [{"type": "command", "bash": "./`+h.Guard+`"}]}}`)
}
