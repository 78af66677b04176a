//go:build agents

package codex

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Suite{
		Program: "codex",
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		LiveIn:  liveIn,
		Table:   "../../docs/executors.md",
		Column:  "`codex`",
	}.Run(t)
}

func liveIn(h *conformance.Home) {
	h.Settings.Model = ""
	claims := fmt.Sprintf(`{"exp":%d,"https://api.openai.com/auth":{"chatgpt_plan_type":"plus"}}`, time.Now().Unix()+86400)
	h.Token = "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".dummy"
	h.Put(".codex/auth.json", fmt.Sprintf(`{"auth_mode": "chatgpt", "last_refresh": %q, "tokens":
		{"id_token": %[2]q, "access_token": %[2]q, "refresh_token": "dummy", "account_id": "dummy"}}`,
		time.Now().Format(time.RFC3339), h.Token))
	h.Put(".codex/rules/default.rules", `prefix_rule(pattern=[["mkdir", "touch", "echo", "node", "cat"]], decision="allow")`)

	guard := userHook{event: "PreToolUse", handler: handler{Type: "command", Command: "./" + h.Guard}}
	h.Commit(".codex/hooks.json", `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "./`+h.Guard+`"}]}]}}`)
	h.Local(".codex/config.toml", fmt.Sprintf(`default_permissions = "mine"
[permissions.mine]
extends = ":workspace"
filesystem.":workspace_roots".%q = "deny"
`, h.Denied))

	written, _ := os.ReadFile(filepath.Join(h.Dir, ".codex", "config.toml"))
	config := strings.Replace(string(written), `env_key = "FAKE_KEY"`,
		"requires_openai_auth = true, supports_standalone_web_search = true", 1)
	_, url, _ := strings.Cut(config, `base_url = "`)
	url, _, _ = strings.Cut(url, "/v1")
	// A server that refuses the login also refuses to renew it.
	h.Settings.Env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = url + "/v1/responses"
	h.Put(".codex/config.toml", config+fmt.Sprintf(`chatgpt_base_url = "%s/backend-api/"
projects.%q.trust_level = "trusted"
hooks.state.%q.trusted_hash = %q
`, url, h.Project, guard.key(h.Project+"/.codex/hooks.json"), guard.hash()))
}
