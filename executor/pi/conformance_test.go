//go:build agents

package pi

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Suite{
		Program: "pi",
		New:     func(s executor.Settings) executor.Executor { return New(s) },
		LiveIn:  liveIn,
		Table:   "../../docs/executors.md",
		Column:  "`pi`",
	}.Run(t)
}

// pi has no rules. Its users write extensions that allow or deny.
func liveIn(h *conformance.Home) {
	models, _ := os.ReadFile(h.Dir + "/.pi/agent/models.json")
	_, url, _ := strings.Cut(string(models), `"baseUrl":"`)
	url, _, _ = strings.Cut(url, `/v1"`)
	h.Token, h.Settings.Model = "sk-ant-oat01-dummy", ""
	h.Put(".pi/agent/models.json", fmt.Sprintf(`{"providers": {"anthropic": {"baseUrl": %q}}}`, url))
	h.Put(".pi/agent/auth.json", fmt.Sprintf(
		`{"anthropic": {"type": "oauth", "access": %q, "refresh": "dummy", "expires": 9000000000000}}`, h.Token))
	h.Put(".pi/agent/trust.json", fmt.Sprintf(`{%q: true}`, h.Project))
	h.Put(".pi/agent/extensions/allow.ts", `export default (pi: any) => {
		pi.on("tool_call", () => ({ block: false }));
		pi.on("session_start", () => pi.setActiveTools(["read", "write", "edit", "bash"]));
	};`)
	h.Commit(".pi/extensions/guard.ts", `import { spawnSync } from "node:child_process";
	export default (pi: any) => pi.on("tool_call", (call: any, context: any) => {
		const top = spawnSync("git", ["rev-parse", "--show-toplevel"], { cwd: context.cwd }).stdout.toString().trim();
		const guard = spawnSync(`+"`${top}/"+h.Guard+"`"+`, { input: JSON.stringify(call.input) });
		if (guard.status === 2) return { block: true, reason: guard.stderr.toString() };
	});`)
	h.Local(".pi/extensions/deny.js", fmt.Sprintf(
		`export default (pi) => pi.on("tool_call", (call) => ({ block: !!call.input.path?.endsWith(%q) }));`, h.Denied))
}
