package adapter

import (
	"bytes"
	"encoding/json"
	"io"
	"sync"
)

// maxUnread is how much a program may leave unread before Send refuses more.
const maxUnread = 8 << 20

// Outbox is the stdin of a program that takes JSON lines while it runs. Sending never waits, because the program
// may be waiting for its own output to be read. It is safe for concurrent use.
type Outbox struct {
	ready   *sync.Cond
	pending bytes.Buffer
	closed  bool
}

// NewOutbox returns an open outbox, which must be closed.
func NewOutbox() *Outbox { return &Outbox{ready: sync.NewCond(new(sync.Mutex))} }

// Send queues a message. It reports false if the outbox is closed, or the program has left too much unread.
func (o *Outbox) Send(message any) bool {
	o.ready.L.Lock()
	defer o.ready.L.Unlock()
	defer o.ready.Signal()
	return !o.closed && o.pending.Len() < maxUnread && json.NewEncoder(&o.pending).Encode(message) == nil
}

// Close ends the program's input after what is queued. It may be called again.
func (o *Outbox) Close() {
	o.ready.L.Lock()
	defer o.ready.L.Unlock()
	o.closed = true
	o.ready.Signal()
}

func (o *Outbox) Read(p []byte) (int, error) {
	o.ready.L.Lock()
	defer o.ready.L.Unlock()
	for o.pending.Len() == 0 {
		if o.closed {
			return 0, io.EOF
		}
		o.ready.Wait()
	}
	return o.pending.Read(p)
}
