//go:build temporal

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/cmd/internal/scripttest"
	"github.com/vernier-loops/vernier/executor/executortest"
)

// It saves the files of the manual's first section, and types its commands. Temporal's default port is free here.
func TestTheQuickStartRunsAsWritten(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	put(t, home, ".gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
	servers := filepath.Join(executortest.Tools(), "fleet", "bin")
	path := must(buildVernier())(t) + ":" + servers + ":" + os.Getenv("PATH")
	env := []string{"HOME=" + home, "PATH=" + path, "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0"}
	// settings are the commands so far that last in a shell.
	dir, settings := home, ""
	shell := func(text string) *exec.Cmd {
		cmd := exec.Command("sh", "-c", text)
		cmd.Dir, cmd.Env = dir, env
		return cmd
	}
	quickStart := strings.Split(string(must(os.ReadFile("../../docs/fleet.md"))(t)), "\n## ")[1]
	for _, e := range scripttest.Examples(quickStart) {
		if e.SaveAs != "" {
			put(t, dir, e.SaveAs, e.Text)
		}
		for _, x := range e.Exchanges() {
			if strings.HasPrefix(x.Command, "temporal server") || strings.HasPrefix(x.Command, "vernier-fleet worker") {
				terminal := spawn(t, shell("exec "+x.Command))
				terminal.await(t, x.Command, func() bool { return x.Fits(terminal.said()) })
				continue
			}
			out := must(shell(settings + x.Command + "\nprintf '\\0%s' \"$PWD\"").CombinedOutput())(t)
			printed, pwd, _ := strings.Cut(string(out), "\x00")
			if t.Logf("$ %s\n%s", x.Command, printed); !x.Fits(printed) {
				t.Fatalf("but the page shows:\n%s", x.Shown)
			}
			if dir = pwd; strings.HasPrefix(x.Command, "export ") {
				settings += x.Command + "\n"
			}
		}
	}
	pushed := must(shell(`for r in ~/repos/*; do git -C "$r" show logger-2:deps.txt; done`).Output())(t)
	if string(pushed) != strings.Repeat("logger 2\n", 20) {
		t.Errorf("the branches hold:\n%s", pushed)
	}
}
