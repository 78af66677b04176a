package conformance

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
)

// Key is the dummy API key that the programs get.
const Key = "dummy-0123456789"

const (
	toolsVariable    = "VERNIER_TEST_TOOLS"
	isolatedVariable = "VERNIER_TEST_ISOLATED"
	// goVariables is put before each name of goSettings, to carry its value into the namespace.
	goVariables = "VERNIER_TEST_"
)

// goSettings are what an agent needs to run this machine's Go with a warm cache.
var goSettings = []string{"GOROOT", "GOCACHE", "GOMODCACHE", "GOFLAGS", "CGO_ENABLED"}

// Main is the TestMain of a package whose tests run real programs.
func Main(m *testing.M) {
	Isolate()
	os.Exit(m.Run())
}

// Isolate runs the test binary again in a network namespace that has only loopback,
// and exits with its code. There it returns, as it does in a copy of the binary under
// another name, such as testscript makes. The new environment has a scratch HOME, a
// PATH with Node and the system's folders, and the variables named VERNIER_TEST_*.
func Isolate() {
	if os.Getenv(isolatedVariable) != "" || !strings.HasSuffix(os.Args[0], ".test") {
		return
	}
	var exit *exec.ExitError
	switch err := runIsolated(); {
	case err == nil:
		os.Exit(0)
	case !errors.As(err, &exit):
		fmt.Fprintln(os.Stderr, "cannot run the tests in a network namespace, which needs Linux, unshare and ip:", err)
	}
	os.Exit(1)
}

func runIsolated() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "vernier-home-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	namespaces := "-rn"
	if os.Geteuid() == 0 {
		namespaces = "-n"
	}
	args := []string{namespaces, "sh", "-c", `ip link set lo up && exec "$@"`, "sh", self}
	cmd := exec.Command("unshare", append(args, os.Args[1:]...)...)
	values, err := exec.Command("go", append([]string{"env"}, goSettings...)...).Output()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	for i, value := range strings.Split(string(values), "\n")[:len(goSettings)] {
		cmd.Env = append(cmd.Env, goVariables+goSettings[i]+"="+value)
	}
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "VERNIER_TEST_") {
			cmd.Env = append(cmd.Env, entry)
		}
	}
	cmd.Env = append(cmd.Env, isolatedVariable+"=1", toolsVariable+"="+Tools(), "HOME="+home, "PATH="+searchPath())
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// Tools returns the folder that .ci/install-agents fills: node/bin/node and node_modules are in it.
func Tools() string {
	if dir := os.Getenv(toolsVariable); dir != "" {
		return dir
	}
	return filepath.Join(os.Getenv("HOME"), ".cache", "vernier-test-tools")
}

func searchPath() string {
	return filepath.Join(Tools(), "node", "bin") + ":/usr/bin:/bin:/usr/sbin:/sbin"
}

func requireIsolation(t testing.TB) {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil || os.Getenv(isolatedVariable) == "" {
		t.Fatalf("real programs run only after executortest.Main or Isolate (%v)", err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("real programs run only where loopback is the only network, and %s is up", i.Name)
		}
	}
}

// Settings returns the settings with which a real program talks to server and to
// nothing else, and writes the program's own configuration into home. It fails the
// test if the program is not installed or the test is not isolated.
//
// The names "opencode-acp" and "gemini-acp" give settings for the acp executor.
func Settings(t testing.TB, program string, server *Server, home string) executor.Settings {
	t.Helper()
	requireIsolation(t)
	program, overACP := strings.CutSuffix(program, "-acp")
	url := server.URL + "/" + program
	platform := "linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	var s executor.Settings
	var path, acpArgument string
	switch program {
	case "claude":
		path = "@anthropic-ai/claude-code-" + platform + "/claude"
		s.Env = map[string]string{
			"ANTHROPIC_BASE_URL":                       url,
			"ANTHROPIC_API_KEY":                        Key,
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
			"DISABLE_AUTOUPDATER":                      "1",
			"DISABLE_TELEMETRY":                        "1",
			"DISABLE_ERROR_REPORTING":                  "1",
			"CLAUDE_CODE_TMPDIR":                       filepath.Join(home, "tmp"),
		}
	case "codex":
		path, s.Model, s.Env = ".bin/codex", "m1", map[string]string{"FAKE_KEY": Key}
		writeFile(t, filepath.Join(home, ".codex", "config.toml"), `model_provider = "fake"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false }
model_providers.fake = { name = "fake", base_url = "`+url+`/v1", env_key = "FAKE_KEY", wire_api = "responses" }
`)
	case "opencode":
		path, s.Model, acpArgument = "opencode-"+platform+"/bin/opencode", "fake/m1", "acp"
		s.Env = map[string]string{"npm_config_offline": "true", "FAKE_KEY": Key}
		for _, feature := range []string{"AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE"} {
			s.Env["OPENCODE_DISABLE_"+feature] = "1"
		}
		writeFile(
			t,
			filepath.Join(home, ".config", "opencode", "opencode.json"),
			encode(object{"provider": object{"fake": object{
				"npm":     "@ai-sdk/openai-compatible",
				"options": object{"baseURL": url + "/v1", "apiKey": "{env:FAKE_KEY}"},
				"models": object{
					"m1": object{
						"cost":  object{"input": 3, "output": 15},
						"limit": object{"context": 200000, "output": 8000},
					},
				},
			}}}),
		)
	case "pi":
		path, s.Model = "@earendil-works/pi-coding-agent/dist/bundle/cli.js", "fake/m1"
		s.Env = map[string]string{"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1", "FAKE_KEY": Key}
		writeFile(
			t,
			filepath.Join(home, ".pi", "agent", "models.json"),
			encode(object{"providers": object{"fake": object{
				"baseUrl": url + "/v1",
				"api":     "openai-completions",
				"apiKey":  "$FAKE_KEY",
				"models": []any{
					object{"id": "m1", "cost": object{"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 0}},
				},
			}}}),
		)
	case "copilot":
		path = "@github/copilot-" + platform + "/copilot"
		s.Env = map[string]string{
			"COPILOT_PROVIDER_BASE_URL": url + "/v1", "COPILOT_PROVIDER_API_KEY": Key, "COPILOT_MODEL": "m1",
			"COPILOT_AUTO_UPDATE": "false",
			// The program unpacks over 200 MB on its first start.
			"COPILOT_PKG_CACHE_HOME": filepath.Join(Tools(), "copilot"),
		}
	case "gemini":
		path, s.Model, acpArgument = ".bin/gemini", "gemini-2.5-flash", "--acp"
		s.Env = map[string]string{
			"GEMINI_API_KEY": Key, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_TELEMETRY_ENABLED": "false",
		}
		writeFile(t, filepath.Join(home, ".gemini", "settings.json"), encode(object{
			"security": object{"auth": object{"selectedType": "gemini-api-key"}},
			"privacy":  object{"usageStatisticsEnabled": false}, "general": object{"enableAutoUpdate": false},
		}))
	default:
		t.Fatalf("no real program is called %q", program)
	}
	s.Command = []string{filepath.Join(Tools(), "node_modules", path)}
	for _, needed := range []string{s.Command[0], filepath.Join(Tools(), "node", "bin", "node")} {
		if _, err := os.Stat(needed); err != nil {
			t.Fatalf("%v; run .ci/install-agents", err)
		}
	}
	if overACP {
		s.Command = append(s.Command, acpArgument)
	}
	s.Env["HOME"], s.Env["PATH"], s.Env["TMPDIR"] = home, searchPath(), filepath.Join(home, "tmp")
	writeFile(t, filepath.Join(home, "tmp", ".keep"), "")
	return s
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}
