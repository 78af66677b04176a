package opencodeconfig

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/disk"
)

// The program keeps conversations in a database of the user's. vernier's plugin appends each change to this file too.
// To take one up, it is imported into the database under new ids, so that no two attempts share a row.
const conversationFile = "opencode.jsonl"

// change is a line of that file. It has one of these fields.
type change struct {
	Session, Message, Part json.RawMessage
	Removed                string
}

// exported is a message in the form that `opencode import` reads.
type exported struct {
	Info  json.RawMessage   `json:"info"`
	Parts []json.RawMessage `json:"parts"`
}

// export returns a conversation in the form that `opencode import` reads, and the new id that it has there.
func export(dir string) (document []byte, session string, err error) {
	// An id begins with the time, by which the program sorts, and ends with random characters. The new ending
	// also makes one id of those that earlier attempts gave to the same message.
	id := regexp.MustCompile(`"((?:ses|msg|prt)_[0-9a-f]{12}\w{6})\w{8}"`)
	renamed := []byte(`"${1}` + rand.Text()[:8] + `"`)

	var info json.RawMessage
	messages, parts := map[string]json.RawMessage{}, map[string]json.RawMessage{}
	adapter.ScanLines(filepath.Join(dir, conversationFile), func(line []byte) {
		var c change
		switch {
		case !adapter.Decode(id.ReplaceAll(line, renamed), &c):
		case c.Session != nil:
			info = c.Session
		case c.Message != nil:
			messages[idsOf(c.Message).ID] = c.Message
		case c.Part != nil:
			parts[idsOf(c.Part).ID] = c.Part
		default:
			delete(messages, c.Removed)
			delete(parts, c.Removed)
		}
	})
	if info == nil || len(messages) == 0 {
		return nil, "", adapter.ErrGone
	}
	partsOf := map[string][]json.RawMessage{}
	for _, id := range slices.Sorted(maps.Keys(parts)) {
		message := idsOf(parts[id]).MessageID
		partsOf[message] = append(partsOf[message], parts[id])
	}
	var all []exported
	for _, id := range slices.Sorted(maps.Keys(messages)) {
		all = append(all, exported{Info: messages[id], Parts: append([]json.RawMessage{}, partsOf[id]...)})
	}
	document, err = json.Marshal(object{"info": info, "messages": all})
	return document, idsOf(info).ID, err
}

func idsOf(raw json.RawMessage) (ids struct{ ID, MessageID string }) {
	adapter.Decode(raw, &ids)
	return ids
}

// takeUp imports the conversation that the attempt goes on with, if there is one.
func (a *Attempt) takeUp() error {
	t := a.turn
	if !t.TakesUp() {
		return nil
	}
	document, session, err := export(t.Conversation.Dir)
	if err != nil {
		return err
	}
	if err := t.RunFirst(a.State, "import", "--pure", t.File("conversation.json", document)); err != nil {
		return fmt.Errorf("%w: %w", adapter.ErrGone, err)
	}
	a.Session = session
	return nil
}

// Attach imports a conversation, and returns the command that opens it in the program's own terminal interface.
func Attach(program adapter.Program, c executor.Conversation, dir string) (*exec.Cmd, error) {
	document, session, err := export(c.Dir)
	if err != nil {
		return nil, err
	}
	file := filepath.Join(c.Dir, "import.json")
	if err := disk.WriteFile(file, document, 0o600); err != nil {
		return nil, err
	}
	program.Settings.Command = program.Bare()
	importing, err := program.Interactive(dir, nil, "import", "--pure", file)
	if err != nil {
		return nil, err
	}
	if said, err := importing.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("opencode cannot import the conversation: %w: %s", err, said)
	}
	return program.Interactive(dir, nil, "--session", session, "--agent", "build")
}
