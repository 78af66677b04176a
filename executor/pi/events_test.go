package pi

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func replay(req executor.Request, events []byte) executor.Result {
	parser := func(t *adapter.Turn) func([]byte) { return (&parser{Turn: t}).hear }
	return New(executor.Settings{}).program.Replay(req, bytes.NewReader(events), parser)
}

func TestEvents(t *testing.T) { replaytest.Streams(t, replay, streams) }
func FuzzEvents(f *testing.F) { replaytest.FuzzStreams(f, replay, streams) }

const (
	failed = `{"type":"message_end","message":{"role":"assistant","content":[],"stopReason":"error","errorMessage":"429 slow down"}}
{"type":"agent_end"}
`
	retry = `{"type":"auto_retry_start","errorMessage":"429 slow down"}` + "\n"
	done  = `{"type":"message_update","message":{"role":"assistant","content":[{"text":"H"}]}}
{"type":"message_end","message":{"role":"assistant","content":[{"type":"thinking","thinking":"Hm."},{"type":"text","text":"Hi."}],"stopReason":"stop","usage":{"input":5,"cacheRead":4,"cacheWrite":1,"output":2,"cost":{"total":0.5}}}}
`
)

var streams = []replaytest.Stream{
	{
		Name:   "a read",
		Text:   "Hi.",
		Loaded: executor.Read,
		Usage:  "10/4/2 $0.5",
		Events: `{"type":"tool_execution_start","toolCallId":"1","toolName":"read","args":{"path":"/run/greet/SKILL.md"}}
{"type":"tool_execution_end","toolCallId":"1","isError":false}
{"type":"message_end","message":{"role":"toolResult","content":[{"text":"Body"}]}}
` + done,
	},
	{
		Name:    "exit code 0 is no success",
		Class:   executor.RateLimit,
		Message: "slow down",
		Usage:   "0/0/0 $0",
		Events:  failed,
	},
	{Name: "a retry follows the end", Text: "Hi.", Usage: "10/4/2 $0.5", Events: failed + retry + done},
	{
		Name:    "out of room",
		Class:   executor.Failed,
		Message: "length",
		Usage:   "1/0/0 ?",
		Events:  `{"type":"message_end","message":{"role":"assistant","stopReason":"length","usage":{"input":1}}}`,
	},
	{
		Name:  "a compaction after the answer is paid for",
		Text:  "Hi.",
		Usage: "17/4/3 $0.75",
		Events: done + `{"type":"compaction_start"}
{"type":"compaction_end","result":{"summary":"S","usage":{"input":7,"output":1,"cost":{"total":0.25}}}}`,
	},
	{Name: "silence", Class: executor.Setup, Usage: "0/0/0 $0"},
}

func TestASubscriptionsResetIsRead(t *testing.T) {
	events := `{"type":"message_end","message":{"role":"assistant","stopReason":"error",` +
		`"errorMessage":"You have hit your ChatGPT usage limit (plus plan). Try again in ~173 min."}}`
	req := executor.Request{Events: io.Discard, Stdout: io.Discard, Final: io.Discard}
	f := replay(req, []byte(events)).Failure
	if f.Class != executor.RateLimit || f.RetryAfter != 173*time.Minute || f.ResetAt.IsZero() {
		t.Errorf("the failure is %+v", f)
	}
}
