package opencode

import (
	"bytes"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func replay(req executor.Request, events []byte) executor.Result {
	hear := func(t *adapter.Turn) func([]byte) {
		return (&parser{Turn: t, idle: true, counted: map[string]bool{}}).hear
	}
	return New(executor.Settings{}).program.Replay(req, bytes.NewReader(events), hear)
}

func TestEvents(t *testing.T) { replaytest.Streams(t, replay, streams) }
func FuzzEvents(f *testing.F) { replaytest.FuzzStreams(f, replay, streams) }

const (
	reading = `{"type":"step_start"}
{"type":"text","part":{"text":"Looking."}}
{"type":"tool_use","part":{"tool":"read","state":{"status":"completed","input":{"filePath":"../run/greet/SKILL.md"}}}}
{"type":"step_finish","part":{"reason":"tool-calls","cost":0.25,"tokens":{"input":5,"output":1,"reasoning":2,"cache":{"read":4,"write":1}}}}
`
	done = `{"type":"step_start"}
{"type":"text","part":{"text":"Hi."}}
{"type":"step_finish","part":{"reason":"stop","cost":0,"tokens":{"input":10,"output":1}}}
`
)

var streams = []replaytest.Stream{
	{Name: "steps add up", Text: "Hi.", Loaded: executor.Read, Usage: "20/4/4 $0.25", Events: reading + done},
	{Name: "a model with no price", Text: "Hi.", Usage: "10/0/1 ?", Events: done},
	{
		Name:   "ends after a tool call",
		Class:  executor.Failed,
		Text:   "Looking.",
		Loaded: executor.Read,
		Usage:  "10/4/3 $0.25",
		Events: reading,
	},
	{
		Name:   "a failed read is no load",
		Text:   "Hi.",
		Usage:  "10/0/1 ?",
		Events: `{"type":"tool_use","part":{"tool":"read","state":{"status":"error","input":{"filePath":"/run/greet/SKILL.md"}}}}` + "\n" + done,
	},
	{
		Name:    "out of room",
		Class:   executor.Failed,
		Message: "length",
		Usage:   "1/0/0 ?",
		Events:  `{"type":"step_finish","part":{"reason":"length","tokens":{"input":1}}}`,
	},
	{
		Name:    "the cause outlasts a vaguer error",
		Class:   executor.Login,
		Message: "No.",
		Usage:   "0/0/0 $0",
		Events: `{"type":"error","error":{"name":"APIError","data":{"message":"No.","statusCode":401}}}
{"type":"error","error":{"name":"UnknownError"}}`,
	},
}

func TestACallThatIsReportedTwiceCountsOnce(t *testing.T) {
	const call = `{"type":"step_finish","part":{"id":"prt_1","reason":"stop","tokens":{"input":5},"cost":0.5}}` + "\n"
	replaytest.Streams(t, replay, []replaytest.Stream{{Name: "twice", Events: call + call, Usage: "5/0/0 $0.5"}})
}
