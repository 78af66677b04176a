//go:build agents

package serve

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestWithTheNpmClient(t *testing.T) {
	tools := os.Getenv("VERNIER_TEST_TOOLS")
	if tools == "" {
		tools = filepath.Join(must(os.UserHomeDir()), ".cache", "vernier-test-tools")
	}
	f := newFixture(t)
	argv, stop, err := f.Listen(t.Context())
	try(t, err)
	defer stop()
	cmd := exec.CommandContext(
		t.Context(),
		filepath.Join(tools, "node", "bin", "node"),
		append([]string{"testdata/client.cjs"}, argv...)...)
	cmd.Env = []string{"NODE_PATH=" + filepath.Join(tools, "node_modules"), "HOME=" + t.TempDir()}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v (.ci/install-agents installs Node and the client)\n%s", err, out)
	}
	f.recorded("tool_blocked db echo skill.required", "activated db node", "tool_called db echo", "deactivated db")
}
