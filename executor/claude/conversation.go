package claude

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/disk"
)

// A conversation is one file of JSON lines. The program begins it in its home folder, from where it is moved to the
// run. Given the file's path, the program takes it up and appends to it there, so a branch needs no new id.

func conversationFile(c executor.Conversation) string { return filepath.Join(c.Dir, c.ID+".jsonl") }

// Attach returns the command that opens a conversation for a person, under their own settings.
func (e *Executor) Attach(c executor.Conversation, dir string) (*exec.Cmd, error) {
	if !adapter.Exists(conversationFile(c)) {
		return nil, adapter.ErrGone
	}
	args := []string{"--resume", conversationFile(c)}
	if model := e.program.Settings.Model; model != "" {
		args = append(args, "--model", model)
	}
	return e.program.Interactive(dir, nil, args...)
}

// keepConversation is called once the program is gone.
func (s *stream) keepConversation(home string) {
	file := s.findConversation(home)
	if file == "" {
		return
	}
	if !s.ended {
		s.readLastCost(file)
	}
	if s.TakesUp() {
		s.Kept = &executor.Kept{ID: s.Conversation.ID, Total: s.total, Compacted: s.compacted}
		return
	}
	if s.Conversation != nil {
		to := conversationFile(executor.Conversation{Dir: s.Conversation.Dir, ID: s.session})
		if err := copyFile(file, to); err != nil {
			fmt.Fprintf(s.Stderr, "vernier cannot keep the conversation, which stays in %s: %v\n", file, err)
			return
		}
		s.Kept = &executor.Kept{ID: s.session, Total: s.total, Compacted: s.compacted}
	}
	// Left there, it would be the one that the user's own `claude --continue` opens.
	os.Remove(file)
}

func (s *stream) findConversation(home string) string {
	if s.TakesUp() {
		return conversationFile(*s.Conversation)
	}
	if s.session == "" || filepath.Base(s.session) != s.session {
		return ""
	}
	projects, _ := os.ReadDir(filepath.Join(home, "projects"))
	for _, project := range projects {
		file := filepath.Join(home, "projects", project.Name(), s.session+".jsonl")
		if adapter.Exists(file) {
			return file
		}
	}
	return ""
}

// readLastCost finds what a turn cost that was cut short. The program then prints no result, but notes its count here.
func (s *stream) readLastCost(file string) {
	var last executor.Usage
	adapter.ScanLines(file, func(line []byte) {
		var entry struct {
			TotalCostUSD *float64
			ModelUsage   usageByModel
		}
		if bytes.HasPrefix(line, []byte(`{"type":"cost-state"`)) && adapter.Decode(line, &entry) {
			last = entry.ModelUsage.sum(entry.TotalCostUSD)
		}
	})
	if last.InputTokens > s.total.InputTokens {
		s.countTotal(last)
	}
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return disk.Write(to, 0o600, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
