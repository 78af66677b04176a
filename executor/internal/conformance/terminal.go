package conformance

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// ExpectOnScreen runs a command in a terminal, and fails the test unless it shows a word in time.
func ExpectOnScreen(t testing.TB, cmd *exec.Cmd, word string, patience time.Duration) {
	t.Helper()
	words := make([]string, len(cmd.Args))
	for i, arg := range cmd.Args {
		words[i] = adapter.Quote(arg)
	}
	terminal := exec.Command("script", "-qfc", "stty rows 40 cols 120; exec "+strings.Join(words, " "), "/dev/null")
	terminal.Dir, terminal.Env = cmd.Dir, append(cmd.Env, "TERM=xterm-256color")
	keys, _ := terminal.StdinPipe()
	output, _ := terminal.StdoutPipe()
	if err := terminal.Start(); err != nil {
		t.Fatal(err)
	}
	// The command ends when its terminal does.
	timer := time.AfterFunc(patience, func() { _ = terminal.Process.Kill() })
	defer func() {
		timer.Reset(0)
		_ = terminal.Wait()
	}()
	var screen []byte
	for buffer := make([]byte, 64<<10); !bytes.Contains(screen, []byte(word)); {
		n, err := output.Read(buffer)
		if err != nil {
			t.Fatalf("the screen never showed %s: %q", word, screen[max(len(screen)-3000, 0):])
		}
		if bytes.Contains(buffer[:n], []byte("\x1b[6n")) {
			// It asks where the cursor is.
			_, _ = keys.Write([]byte("\x1b[1;1R"))
		}
		screen = append(screen, buffer[:n]...)
	}
}
