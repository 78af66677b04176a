package adapter

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
)

// notes follows a person's notes from the moment that the program is sent them until the model has answered.
type notes struct {
	// sent are those that the program has, and taken those that it has since put into the conversation.
	sent, taken []executor.Note
	// stop, if set, ends the sending.
	stop    func()
	sending sync.WaitGroup
}

// SendNotes calls send with each note that comes during the attempt, never while an event is being heard.
// send reports whether the program will get it.
func (t *Turn) SendNotes(send func(executor.Note) bool) {
	if t.Notes == nil {
		return
	}
	ctx, stop := context.WithCancel(t.ctx)
	t.notes.stop = stop
	t.notes.sending.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case note := <-t.Notes:
				t.mu.Lock()
				if send(note) {
					t.notes.sent = append(t.notes.sent, note)
				}
				t.mu.Unlock()
			}
		}
	})
}

// stopSending returns once no more notes are sent. It may be called again.
func (n *notes) stopSending() {
	if n.stop != nil {
		n.stop()
	}
	n.sending.Wait()
}

// noteSuffix ends the name of a file that holds a note.
const noteSuffix = ".note"

// NoteFolder returns a folder in which each note appears as a file, for a hook or an extension to take.
// The names end in ".note", and sort in the order of the notes.
func (t *Turn) NoteFolder() string {
	dir := t.Folder("notes")
	t.SendNotes(func(note executor.Note) bool {
		path := filepath.Join(dir, fmt.Sprintf("%08d%s", note.Number, noteSuffix))
		return disk.WriteFile(path, []byte(note.Text), 0o600) == nil
	})
	return dir
}

// TakeNotes removes the oldest notes from a NoteFolder, as many as fit in limit bytes, and returns their texts.
// Of several callers, one gets each.
func TakeNotes(dir string, limit int) (texts []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !strings.HasSuffix(path, noteSuffix) {
			continue
		}
		text, err := os.ReadFile(path)
		if len(text) > limit {
			break
		}
		if err == nil && os.Remove(path) == nil {
			texts, limit = append(texts, string(text)), limit-len(text)
		}
	}
	return texts
}

// AwaitsNotes reports whether the program has notes that it has not yet put into the conversation.
func (t *Turn) AwaitsNotes() bool { return len(t.notes.sent) > 0 }

// Told hears a message that the program has put into the conversation, which may hold notes.
func (t *Turn) Told(message Value) {
	if !t.AwaitsNotes() {
		return
	}
	text := message.Whole()
	t.notes.sent = slices.DeleteFunc(t.notes.sent, func(note executor.Note) bool {
		// A program may escape the rest.
		heading, _, _ := strings.Cut(note.Text, "\n")
		holds := strings.Contains(text, heading)
		if holds {
			t.notes.taken = append(t.notes.taken, note)
		}
		return holds
	})
}

// Replied hears that the agent's own model has answered, and so has had the notes in the conversation.
func (t *Turn) Replied() {
	for _, note := range t.notes.taken {
		t.Progress(executor.Progress{Noted: note.Number})
	}
	t.notes.taken = nil
}
