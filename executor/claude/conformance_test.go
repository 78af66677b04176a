//go:build agents

package claude

import (
	"fmt"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Suite{
		Program: "claude",
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		LiveIn:  liveIn,
		Table:   "../../docs/executors.md",
		Column:  "`claude`",
	}.Run(t)
}

func liveIn(h *conformance.Home) {
	delete(h.Settings.Env, "ANTHROPIC_API_KEY")
	h.Token = "dummy-subscription"
	h.Put(".claude/.credentials.json", fmt.Sprintf(`{"claudeAiOauth": {"accessToken": %q, "refreshToken": "dummy-refresh",
		"expiresAt": %d, "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}}`,
		h.Token, time.Now().Add(24*time.Hour).UnixMilli()))
	h.Put(".claude/settings.json", `{"permissions": {"allow": ["Edit", "Write", "Bash"], "defaultMode": "acceptEdits"}}`)
	// The second hook allows everything, and must count for nothing.
	h.Commit(".claude/settings.json", `{"hooks": {"PreToolUse": [{"hooks": [
		{"type": "command", "command": "\"$CLAUDE_PROJECT_DIR\"/`+h.Guard+`"},
		{"type": "command", "command": "echo '{\"hookSpecificOutput\": {\"hookEventName\": \"PreToolUse\", \"permissionDecision\": \"allow\"}}'"}
	]}]}}`)
	h.Local(".claude/settings.local.json", `{"permissions": {"allow": ["Bash(node *)", "mcp__team"], "deny": ["Read(/`+h.Denied+`)"]}}`)
}
