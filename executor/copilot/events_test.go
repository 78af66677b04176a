package copilot

import (
	"bytes"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func replay(req executor.Request, events []byte) executor.Result {
	hear := func(t *adapter.Turn) func([]byte) { return (&parser{Turn: t}).hear }
	return New(executor.Settings{}).program.Replay(req, bytes.NewReader(events), hear)
}

func TestEvents(t *testing.T) { replaytest.Streams(t, replay, streams) }
func FuzzEvents(f *testing.F) { replaytest.FuzzStreams(f, replay, streams) }

const retry = `{"type":"model.call_failure","data":{"statusCode":429,"errorMessage":"slow down"}}
{"type":"session.info","data":{"infoType":"model_retry","message":"Retrying..."}}
`

func failure(name, data string, class executor.Class) replaytest.Stream {
	events := `{"type":"session.error","data":` + data + "}\n" + `{"type":"result","exitCode":1}`
	return replaytest.Stream{Name: name, Events: events, Class: class, Usage: "0/0/0 $0"}
}

var streams = []replaytest.Stream{
	{
		Name: "a read", Text: "Hi.", Loaded: executor.Read, Usage: "0/0/0 ?",
		Events: `{"type":"assistant.message","data":{"content":"First I read."}}
{"type":"tool.execution_start","data":{"toolCallId":"1","toolName":"view","arguments":{"path":"/run/greet/SKILL.md"}}}
{"type":"tool.execution_complete","data":{"toolCallId":"1","success":true,"result":{"content":"Body"}}}
` + retry + `{"type":"assistant.message","data":{"content":"Hi."}}
{"type":"result","exitCode":0}`,
	},
	{Name: "a second retry before any work", Class: executor.RateLimit, Message: "slow down", Usage: "0/0/0 $0", Events: retry + retry},
	failure("no credits", `{"errorType":"quota","statusCode":402,"message":"None left."}`, executor.Setup),
	failure("a weekly limit", `{"errorType":"rate_limit","message":"Please wait."}`, executor.RateLimit),
	failure("a policy", `{"errorType":"policy","statusCode":403,"message":"Not enabled."}`, executor.Setup),
	failure("too long", `{"errorType":"context_limit","message":"Too much."}`, executor.Overflow),
	failure("no login", `{"errorType":"authentication","message":"Who?"}`, executor.Login),
	{Name: "silence", Class: executor.Setup, Usage: "0/0/0 $0"},
}
