package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/vernier-loops/vernier/cmd/internal/config"
)

const (
	// timeout ends a command, so that the notices behind it get their turn.
	timeout = 30 * time.Second
	// maxSaid is how much of a failed command's output is reported.
	maxSaid = 500
)

// command is one entry of the config.
type command struct {
	config.Notify
	id      string
	timeout time.Duration
	// last is closed when its latest notice is through. The Notifier's mutex guards the field.
	last chan struct{}
}

func newCommand(entry config.Notify) *command {
	c := &command{Notify: entry, id: idOf(entry), timeout: timeout, last: make(chan struct{})}
	close(c.last)
	return c
}

// String names the command without its arguments, which may hold the address of a webhook.
func (c *command) String() string {
	return fmt.Sprintf("the `notify` command %s (%s)", filepath.Base(c.Run[0]), c.Pos)
}

// start gives the command a session of its own, and files in place of pipes.
// So it finishes even if vernier is killed or its terminal closes, and nothing that reads vernier waits for it.
func (c *command) start(n notice) (wait func() error, err error) {
	in, err := unnamedFile()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	encoder := json.NewEncoder(in)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(n); err != nil {
		return nil, err
	}
	if _, err := in.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	out, err := unnamedFile()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	cmd := exec.CommandContext(ctx, c.Run[0], c.Run[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, in, out, out
	cmd.Env = append(cmd.Environ(),
		"VERNIER_EVENT="+n.Event, "VERNIER_RUN="+n.RunID, "VERNIER_SUMMARY="+firstLine(n.Summary))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, errors.Join(err, out.Close())
	}
	return func() error {
		defer cancel()
		defer out.Close()
		switch err := cmd.Wait(); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("it was ended after %s", c.timeout)
		default:
			return fmt.Errorf("%w%s", err, lastLines(out))
		}
	}, nil
}

func unnamedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "vernier-notify-")
	if err == nil {
		_ = os.Remove(file.Name()) // At worst it stays among the temporary files.
	}
	return file, err
}

// firstLine is short enough for a variable, and for a notice on a desktop.
func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.ReplaceAll(text, "\x00", ""), "\n")
	return fmt.Sprintf("%.300s", line)
}

// lastLines returns the end of what a command printed. It has only whole lines, as a cut one may hold half a secret.
func lastLines(out *os.File) string {
	size, _ := out.Seek(0, io.SeekEnd) // With no size, there is nothing to show.
	from := max(size-maxSaid, 0)
	raw, _ := io.ReadAll(io.NewSectionReader(out, from, size-from))
	said := string(raw)
	if from > 0 {
		_, said, _ = strings.Cut(said, "\n")
	}
	return strings.TrimRight("\n"+strings.TrimSpace(said), "\n")
}
