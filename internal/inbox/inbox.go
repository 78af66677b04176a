// Package inbox carries messages from any process to the driver of a run, and the driver's replies back.
//
// A message is a file in the run's folder, and its name says how far it has come:
//
//	ID.posted    the sender has left it, and may still withdraw it
//	ID.claimed   a driver has it; if that driver is killed, the next one has it
//	ID.reply     the driver has dealt with it
//
// Each step is one rename, so a message is either withdrawn or claimed, never both.
// The package does not read what it carries.
package inbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
)

// Stage is how far a message has come. It is also the end of its file's name.
type Stage string

// The stages, in the order in which a message passes them.
const (
	Posted  Stage = ".posted"
	Claimed Stage = ".claimed"
	Replied Stage = ".reply"
	// Gone is the stage of a message that has no file, as when its reply could not be written.
	Gone Stage = ""
)

// Box is the inbox of one run.
type Box struct{ dir, cancel string }

// Of returns the inbox of the run in a folder. It does no I/O.
func Of(runDir string) Box {
	folder := runfolder.Folder(runDir)
	return Box{dir: folder.Inbox(), cancel: folder.Cancel()}
}

// Message is a message that a driver has claimed.
type Message struct {
	ID   string
	Body []byte
}

func (b Box) path(id string, stage Stage) string { return filepath.Join(b.dir, id+string(stage)) }

// NewID returns an id for a message. Ids sort by the time of their making.
func NewID() string {
	return fmt.Sprintf("%016x-%.8s", time.Now().UnixNano(), strings.ToLower(rand.Text()))
}

// Post leaves a message, and returns its id.
func (b Box) Post(body []byte) (id string, err error) {
	id = NewID()
	return id, b.PostAs(id, body)
}

// PostAs leaves a message that has its id already. A run acts on an id once, however often that is posted.
func (b Box) PostAs(id string, body []byte) error {
	// MkdirAll would bring back the folder of a run that has been pruned.
	if err := os.Mkdir(b.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return disk.WriteFile(b.path(id, Posted), body, 0o600)
}

// Stage says how far a message has come.
func (b Box) Stage(id string) Stage {
	// Looking in the order of the stages cannot miss a message that moves on meanwhile.
	for _, stage := range []Stage{Posted, Claimed, Replied} {
		if _, err := os.Lstat(b.path(id, stage)); err == nil {
			return stage
		}
	}
	return Gone
}

// Withdraw takes a message back, and reports whether that was in time: no driver had claimed it.
func (b Box) Withdraw(id string) bool { return os.Remove(b.path(id, Posted)) == nil }

// Claim claims every posted message. It returns those, and the ones that were claimed
// before and have no reply yet, oldest first. What cannot be read now is left for the next call.
func (b Box) Claim() (messages []Message) {
	entries, _ := os.ReadDir(b.dir)
	for _, entry := range entries {
		stage := Stage(filepath.Ext(entry.Name()))
		if !entry.Type().IsRegular() || stage != Posted && stage != Claimed {
			continue
		}
		id := strings.TrimSuffix(entry.Name(), string(stage))
		if stage == Posted && os.Rename(b.path(id, Posted), b.path(id, Claimed)) != nil {
			continue
		}
		if body, err := os.ReadFile(b.path(id, Claimed)); err == nil {
			messages = append(messages, Message{id, body})
		}
	}
	return messages
}

// Reply answers a claimed message. If the reply cannot be written, the sender finds the message Gone.
func (b Box) Reply(id string, body []byte) {
	_ = disk.WriteFile(b.path(id, Replied), body, 0o600)
	_ = os.Remove(b.path(id, Claimed))
}

// ReadReply returns the reply to a message, or an fs.ErrNotExist.
func (b Box) ReadReply(id string) ([]byte, error) { return os.ReadFile(b.path(id, Replied)) }

// Remove deletes a message and its reply. Unless it is Replied, no driver may hold the run.
func (b Box) Remove(id string) {
	for _, stage := range []Stage{Posted, Claimed, Replied} {
		_ = os.Remove(b.path(id, stage))
	}
}

// PostCancel asks for the run to be cancelled. That message is an empty file of a fixed name,
// which every release of vernier honours. It needs no reply, as its sender waits for the run's end.
func (b Box) PostCancel() error { return os.WriteFile(b.cancel, nil, 0o600) }

// CancelPosted reports whether somebody has asked for the run to be cancelled.
func (b Box) CancelPosted() bool {
	_, err := os.Stat(b.cancel)
	return err == nil
}

// RemoveCancel deletes the request, once the run has ended.
func (b Box) RemoveCancel() { _ = os.Remove(b.cancel) }
