package adapter

import (
	"crypto/rand"
	"errors"
	"fmt"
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
