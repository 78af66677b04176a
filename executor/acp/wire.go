package acp

import (
	"sync/atomic"
	"time"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// cancelGrace is how long an agent may take to end a turn that was cancelled.
var cancelGrace = time.Second

type object = map[string]any

// message is a JSON-RPC message from the agent.
type message struct {
	ID, Params, Result adapter.Value
	Method             string
	Error              *agentError
}

// agentError is the agent's refusal of a request.
type agentError struct {
	Code          int
	Message, Data adapter.Value
}

func (e *agentError) text() string {
	text := e.Message.String()
	if e.Data.Present() && len(e.Data) > 2 && len(e.Data) < 4096 {
		text += " " + string(e.Data)
	}
	return text
}

// rpcError is a refusal of one of the agent's requests.
type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// The protocol's error codes.
const (
	authRequired   = -32000
	notFound       = -32002
	methodNotFound = -32601
	invalidParams  = -32602
)

// connection is the part of a session that other goroutines may use.
type connection struct {
	// grace is how long a cancelled turn may take to end.
	grace time.Duration
	out   *adapter.Outbox
	// kill ends the program.
	kill func()
	// prompted is the session's id while the agent works on the prompt.
	prompted  atomic.Pointer[string]
	cancelled atomic.Bool
}

func newConnection(kill func()) *connection {
	return &connection{out: adapter.NewOutbox(), kill: kill, grace: cancelGrace}
}

func (c *connection) send(m object) bool {
	m["jsonrpc"] = "2.0"
	return c.out.Send(m)
}

// cancel asks the agent to end its turn, so that it stops its commands and says what it has used.
// Then it ends the program.
func (c *connection) cancel() {
	c.cancelled.Store(true)
	id := c.prompted.Load()
	if id == nil || !c.send(object{"method": "session/cancel", "params": object{"sessionId": *id}}) {
		c.kill()
		return
	}
	time.AfterFunc(c.grace, c.kill)
}
