package gemini

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/geminiconfig"
)

// The program leaves one of these in a conversation when it replaces earlier messages, or a tool's output, by less.
var compactionMarks = []string{"Got it. Thanks for the additional context!", "<tool_output_masked>"}

func chatFile(c *executor.Conversation) string { return filepath.Join(c.Dir, "chat.jsonl") }

// takeUp returns the arguments that start the program from a copy of a conversation.
func takeUp(c *executor.Conversation) ([]string, error) {
	if info, err := os.Stat(chatFile(c)); err != nil || info.Size() == 0 {
		return nil, adapter.ErrGone
	}
	return []string{"--session-file", chatFile(c)}, nil
}

// keep adds what an attempt has said to the run's record of the conversation, which is a log of changes to it.
// It returns nil if there is nothing to take up.
func keep(c *executor.Conversation, home *geminiconfig.Home, session string) *executor.Kept {
	file, err := os.OpenFile(chatFile(c), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil
	}
	kept := &executor.Kept{ID: cmp.Or(c.ID, session)}
	prompted := false
	home.ScanChat(c.ID != "", func(line []byte, old bool) {
		if old || err != nil {
			return
		}
		// The line is the scanner's, so its end is written apart.
		if _, err = file.Write(line); err == nil {
			_, err = file.WriteString("\n")
		}
		prompted = true
		for _, mark := range compactionMarks {
			kept.Compacted = kept.Compacted || bytes.Contains(line, []byte(mark))
		}
	})
	if closeErr := file.Close(); err != nil || closeErr != nil || !prompted || session == "" {
		return nil
	}
	return kept
}

// Attach returns the command that opens a copy of a conversation among the user's own.
func (e *Executor) Attach(c executor.Conversation, dir string) (*exec.Cmd, error) {
	args, err := takeUp(&c)
	if err != nil {
		return nil, err
	}
	return e.program.Interactive(dir, nil, args...)
}
