package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vernier-loops/vernier/internal/inbox"
)

// delivery is a message on its way to the driver.
type delivery struct {
	Message
	// id is the message's in the inbox, or empty if it comes from this process.
	id string
	// reply, if set, is called once: when the message has been accepted or refused, or the driver has left.
	reply func(Receipt, error)
}

func (m *delivery) answer(receipt Receipt, refused error) {
	if m.reply != nil {
		m.reply(receipt, refused)
	}
}

// mailbox is the one queue of a run's messages, whether they come from its inbox or from this process.
// Any goroutine may use it.
type mailbox struct {
	inbox inbox.Box
	// arrived wakes the driver.
	arrived chan struct{}

	mu    sync.Mutex
	queue []*delivery
	// collected holds the ids of the inbox's messages that have been queued, and cancelled the same for a cancel.
	collected map[string]bool
	cancelled bool
	// closed is the reply to every message once the driver has left.
	closed error
}

func newMailbox(runDir string) *mailbox {
	return &mailbox{inbox: inbox.Of(runDir), arrived: make(chan struct{}, 1), collected: map[string]bool{}}
}

func (b *mailbox) put(m *delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.enqueue(m)
}

func (b *mailbox) enqueue(m *delivery) {
	if b.closed != nil {
		m.answer(Receipt{}, b.closed)
		return
	}
	b.queue = append(b.queue, m)
	wake(b.arrived)
}

// withdraw refuses a message, unless the driver has taken it already.
func (b *mailbox) withdraw(m *delivery, cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.queue, m); i >= 0 {
		b.queue = slices.Delete(b.queue, i, i+1)
		m.answer(Receipt{}, cause)
	}
}

// collect queues what is new in the inbox, and reports whether any message waits for the driver.
func (b *mailbox) collect() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed != nil {
		return false
	}
	if !b.cancelled && b.inbox.CancelPosted() {
		b.cancelled = true
		b.enqueue(&delivery{Message: Message{Cancel: true}})
	}
	for _, claimed := range b.inbox.Claim() {
		if b.collected[claimed.ID] {
			continue
		}
		b.collected[claimed.ID] = true
		m := &delivery{id: claimed.ID, reply: func(receipt Receipt, refused error) {
			// A message that this driver did not get to stays, for its sender or the next driver.
			if !errors.Is(refused, ErrNoDriver) {
				b.inbox.Reply(claimed.ID, encodeReply(receipt, refused))
			}
		}}
		if err := json.Unmarshal(claimed.Body, &m.Message); err != nil {
			m.answer(Receipt{}, fmt.Errorf("the message cannot be read: %w", err))
			continue
		}
		b.enqueue(m)
	}
	return len(b.queue) > 0
}

// watch collects from the inbox until ctx ends. It goes on while the driver is busy,
// so that a sender can tell a slow driver from a process that takes no messages.
func (b *mailbox) watch(ctx context.Context) {
	poll := time.NewTicker(inboxPoll)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-poll.C:
			b.collect()
		}
	}
}

// next returns the oldest message, or nil.
func (b *mailbox) next() *delivery {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		return nil
	}
	m := b.queue[0]
	b.queue = b.queue[1:]
	return m
}

// close refuses the messages that wait, and all later ones.
func (b *mailbox) close(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = cause
	for _, m := range b.queue {
		m.answer(Receipt{}, cause)
	}
	b.queue = nil
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
