package codex

import (
	"bytes"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func replay(req executor.Request, events []byte) executor.Result {
	return New(executor.Settings{}).program.Replay(req, bytes.NewReader(events), func(t *adapter.Turn) func([]byte) {
		schema := strict([]byte(`{"type":"object","properties":{"a":{"type":"integer"}}}`))
		return (&stream{record: newRecord(t, ""), schema: schema}).hear
	})
}

func TestEvents(t *testing.T) { replaytest.Streams(t, replay, streams) }
func FuzzEvents(f *testing.F) { replaytest.FuzzStreams(f, replay, streams) }

const (
	warning = `{"type":"item.completed","item":{"type":"error","message":"Model metadata for m1 not found."}}` + "\n"
	working = `{"type":"item.completed","item":{"type":"agent_message","text":"Looking."}}` + "\n"
	done    = `{"type":"item.completed","item":{"type":"agent_message","text":"Hi."}}
{"type":"turn.completed","usage":{"input_tokens":10,"cached_input_tokens":4,"output_tokens":2}}`
	retry = `{"type":"error","message":"Reconnecting... 1/5 (unexpected status 401 Unauthorized: no, url: http://127.0.0.1:500/v1)"}` + "\n"
)

var streams = []replaytest.Stream{
	{Name: "the last message is the answer", Text: "Hi.", Usage: "10/4/2 ?", Events: warning + working + done},
	{Name: "an error is not final", Text: "Hi.", Usage: "10/4/2 ?", Events: retry + done},
	{
		Name:    "a bad login is not repeated",
		Class:   executor.Login,
		Message: "401",
		Usage:   "0/0/0 $0",
		Events:  warning + retry + retry,
	},
	{
		Name:  "a refusal after work has an unknown cost",
		Class: executor.RateLimit,
		Text:  "Looking.",
		Usage: "0/0/0 ?",
		Events: working +
			`{"type":"turn.failed","error":{"message":"exceeded retry limit, last status: 429 Too Many Requests"}}`,
	},
	{
		Name:   "null stands for absent",
		Text:   `{"a":null}`,
		Output: `{}`,
		Usage:  "0/0/0 ?",
		Events: `{"type":"item.completed","item":{"type":"agent_message","text":"{\"a\":null}"}}
{"type":"turn.completed"}`,
	},
	{Name: "cut short", Class: executor.Failed, Text: "Looking.", Usage: "0/0/0 ?", Events: working},
}
