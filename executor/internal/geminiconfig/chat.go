package geminiconfig

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// ScanChat passes on each line that an attempt added to the program's record of its conversation.
// imported says that the record begins with a copy of an earlier one, which is passed on as old.
func (h *Home) ScanChat(imported bool, hear func(line []byte, old bool)) {
	chats, _ := fs.Glob(os.DirFS(h.folder), "tmp/*/chats/*.jsonl")
	for _, chat := range chats {
		old := imported
		adapter.ScanLines(filepath.Join(h.folder, chat), func(line []byte) {
			// The copy is whole messages, and the program's first change to it is a $set.
			old = old && !bytes.HasPrefix(line, []byte(`{"$set":`))
			hear(line, old)
		})
	}
}

// RecoverUsage counts the tokens of a turn that was cut short. The program reports them only at the end of a turn.
func (h *Home) RecoverUsage(t *adapter.Turn, imported bool) {
	counted := t.Counted()
	seen := map[string]bool{}
	h.ScanChat(imported, func(line []byte, old bool) {
		var message struct {
			ID, Model string
			Tokens    *struct{ Input, Cached, Output, Thoughts int }
		}
		// A message is written again each time that it changes.
		if !adapter.Decode(line, &message) || message.Tokens == nil || seen[message.ID] {
			return
		}
		seen[message.ID] = true
		t.Answerer = cmp.Or(message.Model, t.Answerer)
		if n := message.Tokens; !old && !counted {
			output := n.Output + n.Thoughts
			t.AddUsage(executor.Usage{InputTokens: n.Input, CachedTokens: n.Cached, OutputTokens: output})
		}
	})
}
