package acp

import (
	"bytes"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func replay(req executor.Request, events []byte) executor.Result {
	hear := func(t *adapter.Turn) func([]byte) {
		s, _ := newSession(t, newConnection(func() {}), quirks{})
		return s.hear
	}
	return New(executor.Settings{}).program.Replay(req, bytes.NewReader(events), hear)
}

func TestEvents(t *testing.T) { replaytest.Streams(t, replay, streams) }
func FuzzEvents(f *testing.F) { replaytest.FuzzStreams(f, replay, streams) }

const (
	opening = `{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1}}
{"jsonrpc":"2.0","id":2,"result":{"sessionId":"s"}}
`
	greeting = `{"method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Hi."}}}}` + "\n"
)

var streams = []replaytest.Stream{
	{Name: "a turn", Text: "Hi.", Loaded: executor.Read, Usage: "10/4/3 $0.5", Events: opening + greeting +
		`{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"1","kind":"read","locations":[{"path":"/run/greet/SKILL.md"}]}}}
{"id":"x","method":"session/request_permission","params":{"toolCall":{"toolCallId":"1"},"options":[{"optionId":"y","kind":"allow_once"}]}}
{"method":"session/update","params":{"update":{"sessionUpdate":"tool_call_update","toolCallId":"1","status":"completed"}}}
{"method":"session/update","params":{"update":{"sessionUpdate":"usage_update","cost":{"amount":0.5,"currency":"USD"}}}}
` + greeting + `{"id":3,"result":{"stopReason":"end_turn","usage":{"inputTokens":6,"cachedReadTokens":4,"outputTokens":2,"thoughtTokens":1,"totalTokens":13}}}
` + greeting},
	{
		Name:   "no usage",
		Text:   "Hi.",
		Usage:  "0/0/0 ?",
		Events: opening + greeting + `{"id":3,"result":{"stopReason":"end_turn"}}`,
	},
	{
		Name:    "refusal",
		Class:   executor.Declined,
		Message: "refusal",
		Usage:   "0/0/0 ?",
		Events:  opening + `{"id":3,"result":{"stopReason":"refusal"}}`,
	},
	{Name: "login", Class: executor.Login, Usage: "0/0/0 $0", Events: `{"id":1,"result":{"protocolVersion":1}}
{"id":2,"error":{"code":-32000,"message":"Authentication required"}}`},
	{
		Name:   "the cause is in the data",
		Class:  executor.RateLimit,
		Usage:  "0/0/0 $0",
		Events: opening + `{"id":3,"error":{"code":-32603,"message":"Internal error","data":{"details":"Rate limit reached"}}}`,
	},
	{
		Name:    "another version",
		Class:   executor.Setup,
		Message: "version 2",
		Usage:   "0/0/0 $0",
		Events:  `{"id":1,"result":{"protocolVersion":2}}`,
	},
}
