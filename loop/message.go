package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/vernier-loops/vernier/internal/inbox"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// Message is something to tell the driver of a live run. It cancels, pauses, answers, ends a wait or
// gives a note, and does only one of those.
type Message struct {
	// Cancel stops the run for good. Only its `finally` steps go on.
	Cancel bool `json:"cancel,omitempty"`
	// Pause lets the running attempts finish, and starts no more.
	Pause bool `json:"pause,omitempty"`

	// Answer, Step, All and Rollback are as in Resume.
	Answer   *journal.Answer `json:"answer,omitempty"`
	Step     string          `json:"step,omitempty"`
	All      bool            `json:"all,omitempty"`
	Rollback bool            `json:"rollback,omitempty"`
	// Seen is as in Resume, and an answer needs it.
	Seen int `json:"seen,omitempty"`

	// Note is for the run's agents, as in Project.Tell.
	Note *journal.Note `json:"note,omitempty"`

	// Now is as in Resume. Executors rebinds steps or roles, and is taken only if that ends a wait.
	Now       bool              `json:"now,omitempty"`
	Executors map[string]string `json:"executors,omitempty"`
}

// Receipt says that a driver has accepted a message. What it recorded for it is durable.
type Receipt struct {
	// Answered holds the addresses of the gates that an answer went to.
	Answered []string `json:"answered,omitempty"`
	// Warning names the files that an approval covers although they changed after their checks.
	Warning string `json:"warning,omitempty"`
	// Note is the number that a note was given. Turns holds the addresses of the attempts into whose
	// running turns it goes. With none, it waits for the next attempt.
	Note  int      `json:"note,omitempty"`
	Turns []string `json:"turns,omitempty"`
	// Stopping says that the run starts no more work but its `finally` steps.
	Stopping bool `json:"stopping,omitempty"`
}

// ErrNoDriver says that a message was not taken, because the run has no driver or its driver has left.
var ErrNoDriver = errors.New("no process is running it")

// storedReply is the reply to a message in the inbox.
type storedReply struct {
	Receipt
	// Refused is why the message was not accepted, and Stale marks an ErrGateGone.
	Refused string `json:"refused,omitempty"`
	Stale   bool   `json:"stale,omitempty"`
}

func encodeReply(receipt Receipt, refused error) []byte {
	reply := storedReply{Receipt: receipt}
	if refused != nil {
		reply.Refused, reply.Stale = refused.Error(), errors.Is(refused, ErrGateGone)
	}
	body, _ := json.Marshal(reply) // Strings always marshal.
	return body
}

func decodeReply(body []byte) (Receipt, error) {
	var reply storedReply
	switch err := json.Unmarshal(body, &reply); {
	case err != nil:
		return Receipt{}, fmt.Errorf("the reply to the message cannot be read: %w", err)
	case reply.Stale:
		return Receipt{}, gateGone(reply.Refused)
	case reply.Refused != "":
		return Receipt{}, errors.New(reply.Refused)
	}
	return reply.Receipt, nil
}

// Send gives a message to the run's driver, and returns when that has accepted it. After an error
// the message has had no effect, unless Drive fails too.
// Any goroutine may call it, but not a function of a Drive that has a Relay or a Recall.
func (r *Run) Send(ctx context.Context, m Message) (Receipt, error) {
	var receipt Receipt
	replied := make(chan error, 1)
	sent := &delivery{Message: m, reply: func(accepted Receipt, refused error) {
		receipt = accepted
		replied <- refused
	}}
	r.mail.put(sent)
	defer context.AfterFunc(ctx, func() { r.mail.withdraw(sent, context.Cause(ctx)) })()
	refused := <-replied
	return receipt, refused
}

const (
	// inboxPoll is how often a driver looks in its inbox, and replyPoll how often a sender does.
	inboxPoll = 100 * time.Millisecond
	replyPoll = 25 * time.Millisecond
	// claimWait is how long a sender waits for a process that holds the run to claim its message.
	claimWait = 5 * time.Second
)

// Send is Run.Send for a run that any process drives. If none does, the error is ErrNoDriver.
// If the process that holds the run does not look in its inbox, it is a *journal.HeldError.
func (p *Project) Send(ctx context.Context, ref string, m Message) (Receipt, error) {
	dir, err := history.Find(p.Root(), ref)
	if err != nil {
		return Receipt{}, err
	}
	body, err := json.Marshal(m)
	if err != nil {
		return Receipt{}, err
	}
	box := inbox.Of(dir)
	id, err := box.Post(body)
	if err != nil {
		return Receipt{}, fmt.Errorf("cannot leave a message for run %s: %w", filepath.Base(dir), err)
	}
	for waited := time.Duration(0); ; waited += replyPoll {
		if stage := box.Stage(id); stage == inbox.Replied || stage == inbox.Gone {
			return outcomeOf(dir, id)
		}
		pid, held := journal.Holder(dir)
		switch {
		case !held && box.Withdraw(id):
			return Receipt{}, noDriver(dir)
		case !held:
			// A driver claimed the message and left. The lock keeps the next one from taking it meanwhile.
			lock, err := journal.Acquire(dir)
			if err == nil {
				defer func() { _ = lock.Release() }()
				return outcomeOf(dir, id)
			}
			if _, taken := errors.AsType[*journal.HeldError](err); !taken {
				return Receipt{}, err
			}
		case ctx.Err() != nil && box.Withdraw(id):
			return Receipt{}, context.Cause(ctx)
		case ctx.Err() != nil:
			return Receipt{}, fmt.Errorf("%w; the run has the message already, and may still act on it",
				context.Cause(ctx))
		case waited > claimWait && box.Withdraw(id):
			return Receipt{}, fmt.Errorf("%w, which takes no messages now: it is suspended, still preparing "+
				"the run, or an older vernier\nnothing was changed; try again when the run goes on or has parked",
				&journal.HeldError{Dir: dir, PID: pid})
		}
		time.Sleep(replyPoll)
	}
}

// outcomeOf says what became of a message that no driver is working on, and removes it from the inbox.
func outcomeOf(dir, id string) (Receipt, error) {
	box := inbox.Of(dir)
	defer box.Remove(id)
	if body, err := box.ReadReply(id); err == nil {
		return decodeReply(body)
	}
	taken := receipts{}
	if err := journal.Scan(runfolder.Folder(dir).Journal(), taken.note); err != nil {
		return Receipt{}, err
	}
	if receipt, recorded := taken[id]; recorded {
		return receipt, nil
	}
	return Receipt{}, noDriver(dir)
}

func noDriver(dir string) error {
	return fmt.Errorf("run %s did not take the message: %w", filepath.Base(dir), ErrNoDriver)
}

// receipts holds, by id, the messages that a journal has records of.
type receipts map[string]Receipt

func (all receipts) note(r *journal.Record) {
	if r.Message == "" {
		return
	}
	receipt := all[r.Message]
	if r.Answer != nil {
		receipt.Answered = append(receipt.Answered, r.Address)
	}
	if r.Note != nil {
		receipt.Note = r.Note.Number
	}
	all[r.Message] = receipt
}
