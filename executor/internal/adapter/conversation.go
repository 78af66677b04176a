package adapter

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
)

// ErrGone is the error with which an adapter declines to start when it cannot find the conversation to take up.
var ErrGone = errors.New("the conversation is no longer in the run's folder")

// TakesUp reports whether the attempt goes on with an earlier conversation.
func (t *Turn) TakesUp() bool { return t.Conversation != nil && t.Conversation.ID != "" }

// NewUUID returns a random id in the form that programs want for a conversation.
func NewUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// A WorkingCopy is a conversation's file of JSON lines, at the place where a program wants it during an attempt.
// The program only appends to it.
type WorkingCopy struct {
	// Path is the program's file, and Start its length before the attempt.
	Path  string
	Start int64

	kept string
}

// NewWorkingCopy copies the conversation's file of that name to path, unless the conversation is a new one.
// header, if set, may change the first line.
func NewWorkingCopy(c executor.Conversation, name, path string, header func([]byte) []byte) (*WorkingCopy, error) {
	w := &WorkingCopy{Path: path, kept: filepath.Join(c.Dir, name)}
	if c.ID == "" {
		return w, nil
	}
	kept, err := os.Open(w.kept)
	if err != nil {
		return nil, ErrGone
	}
	defer kept.Close()
	rest := bufio.NewReader(kept)
	first, err := rest.ReadBytes('\n')
	if err != nil || !Decode(first, &struct{}{}) {
		return nil, ErrGone
	}
	if header != nil {
		first = append(header(first), '\n')
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return w, disk.Write(path, 0o600, func(to io.Writer) (err error) {
		w.Start, err = io.Copy(to, io.MultiReader(bytes.NewReader(first), rest))
		return err
	})
}

// Keep appends the whole lines that the program has added to the conversation's file, and reports whether that now
// holds a conversation. A line that has errorMark in it is an API's error, which may repeat a credential.
func (w *WorkingCopy) Keep(t *Turn, errorMark string) bool {
	working, err := os.Open(w.Path)
	if err != nil {
		return false
	}
	defer working.Close()
	kept, err := os.OpenFile(w.kept, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return false
	}
	added := bufio.NewReader(io.NewSectionReader(working, w.Start, 1<<62))
	for err == nil {
		var line []byte
		if line, err = added.ReadBytes('\n'); err != nil {
			break
		}
		if bytes.Contains(line, []byte(errorMark)) {
			line = []byte(t.Redact(string(line)))
		}
		_, err = kept.Write(line)
	}
	return kept.Close() == nil && errors.Is(err, io.EOF)
}
