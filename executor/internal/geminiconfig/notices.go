package geminiconfig

import (
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// notices hears what the program has no event for. Over ACP it holds back its
// stderr until it exits, and tells of a retry as if that were a thought.
func notices(t *adapter.Turn) func([]byte) {
	return func(line []byte) {
		switch text := string(line); {
		case strings.Contains(text, "Policy file error in policy.toml"):
			// The program would go on without the rule, which may be a denial.
			t.Fail(
				executor.Failure{
					Class:   executor.Setup,
					Message: "gemini refused a rule of the step's policy",
					Advice:  "see its stderr; simplify the step's writes, or correct your own policies",
				},
			)
			t.Stop()
		case strings.HasPrefix(text, "Attempt ") && strings.Contains(text, " Retrying "):
			_, cause, _ := strings.Cut(text, " failed")
			t.Retrying(
				adapter.Transient(0,
					"the call to the model failed"+strings.Replace(cause, " Retrying with backoff...", "", 1)),
			)
		case strings.HasPrefix(text, "[Retry ") && strings.Contains(text, " Retrying in "):
			_, cause, _ := strings.Cut(text[:strings.LastIndex(text, " Retrying in ")], "] ")
			t.Retrying(adapter.Transient(0, cause))
		}
	}
}

// recoverUsage counts the tokens of a turn that was cut short, from the program's
// own record of the chat. It reports them only at the end of a turn.
func recoverUsage(t *adapter.Turn, folder string) {
	if t.Counted() {
		return
	}
	chats, _ := filepath.Glob(filepath.Join(folder, "tmp", "*", "chats", "*.jsonl"))
	seen := map[string]bool{}
	for _, chat := range chats {
		adapter.ScanLines(chat, func(line []byte) {
			var message struct {
				ID     string
				Tokens *struct{ Input, Cached, Output, Thoughts int }
			}
			// A message is written again each time that it changes.
			if adapter.Decode(line, &message) && message.Tokens != nil && !seen[message.ID] {
				seen[message.ID] = true
				n := message.Tokens
				t.AddUsage(
					executor.Usage{InputTokens: n.Input, CachedTokens: n.Cached, OutputTokens: n.Output + n.Thoughts},
				)
			}
		})
	}
}
