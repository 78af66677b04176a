package codex

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/disk"
)

// Attach copies a conversation among the user's own, under a new id, and returns the command that opens it there.
func (e *Executor) Attach(c executor.Conversation, dir string) (*exec.Cmd, error) {
	s, err := readHome(e.home(), e.program.Settings.Args)
	if err != nil {
		return nil, err
	}
	path := recordOf(c.Dir, c.ID)
	if path == "" {
		return nil, fmt.Errorf("the conversation %s is not in %s", c.ID, c.Dir)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	id := adapter.NewUUID()
	copied := filepath.Join(s.home, "sessions", strings.ReplaceAll(strings.TrimPrefix(path, c.Dir), c.ID, id))
	if err := os.MkdirAll(filepath.Dir(copied), 0o700); err != nil {
		return nil, err
	}
	if err := disk.CreateFile(copied, bytes.ReplaceAll(content, []byte(c.ID), []byte(id)), 0o600); err != nil {
		return nil, err
	}
	// The program would look for the step's permission profile, which is gone.
	profile := "default_permissions=" + inline(cmp.Or(text(s.config, "default_permissions"), ":read-only"))
	args := []string{"resume", id, "-C", dir, "-c", profile, "--ask-for-approval", "on-request"}
	// A background server would outlast the visit.
	args = append(args, "-c", "features.daemon_auto_start=false")
	if s.profile != "" {
		args = append(args, "--profile", strings.TrimSuffix(s.profile, "."+configFile))
	}
	return e.program.Interactive(dir, nil, args...)
}
