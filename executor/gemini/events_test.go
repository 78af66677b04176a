package gemini

import (
	"bytes"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func replay(req executor.Request, events []byte) executor.Result {
	return New(
		executor.Settings{},
	).program.Replay(req, bytes.NewReader(events),
		func(t *adapter.Turn) func([]byte) {
			return (&stream{Turn: t, ending: func() string { return "" }}).hear
		})
}

func TestEvents(t *testing.T) { replaytest.Streams(t, replay, streams) }
func FuzzEvents(f *testing.F) { replaytest.FuzzStreams(f, replay, streams) }

var streams = []replaytest.Stream{
	{
		Name:   "deltas join, and thinking is output",
		Text:   "Hi there.",
		Loaded: executor.Read,
		Usage:  "10/4/5 ?",
		Events: `{"type":"message","role":"user","content":"Greet."}
{"type":"message","role":"assistant","content":"Looking.","delta":true}
{"type":"tool_use","tool_name":"read_file","tool_id":"1","parameters":{"file_path":"/run/greet/SKILL.md"}}
{"type":"tool_result","tool_id":"1","status":"success"}
{"type":"message","role":"assistant","content":"Hi ","delta":true}
{"type":"message","role":"assistant","content":"there.","delta":true}
{"type":"result","status":"success","stats":{"total_tokens":15,"input_tokens":10,"output_tokens":2,"cached":4}}`,
	},
	{
		Name:   "a bad key is a 400",
		Class:  executor.Login,
		Usage:  "0/0/0 $0",
		Events: `{"type":"result","status":"error","error":{"message":"[API Error: {\"error\":{\"code\":400,\"message\":\"API key not valid.\"}}]"}}`,
	},
	{
		Name:    "the cause comes before the result",
		Class:   executor.Failed,
		Message: "Loop detected",
		Usage:   "3/0/0 ?",
		Events: `{"type":"error","severity":"error","message":"Loop detected"}
{"type":"result","status":"error","stats":{"input_tokens":3}}`,
	},
	{
		Name: "a loop that was stopped is no success", Class: executor.Failed, Message: "Loop detected", Usage: "3/0/0 ?",
		Events: `{"type":"error","severity":"warning","message":"Loop detected, stopping execution"}
{"type":"result","status":"success","stats":{"input_tokens":3}}`,
	},
	{
		Name: "the type of an error decides", Class: executor.RateLimit, Usage: "0/0/0 $0",
		Events: `{"type":"result","status":"error","error":{"type":"TerminalQuotaError","message":"Use an API key."}}`,
	},
	{Name: "a full context", Class: executor.Overflow, Usage: "0/0/0 $0", Events: `{"type":"result","status":"success"}`},
}
