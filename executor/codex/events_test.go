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
		s := &stream{record: newRecord(t, ""), schema: schema}
		// A stream may also hold the lines that the program writes to its record of the conversation.
		return func(line []byte) {
			s.record.hear(line, true)
			s.hear(line)
		}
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
	{
		Name: "the record has the usage and the code of the error", Class: executor.RateLimit, Usage: "7/0/1 ?",
		Events: `{"type":"token_usage_record","payload":{"response_id":"r","usage":{"input_tokens":7,"output_tokens":1}}}
{"payload":{"type":"function_call","name":"exec_command","call_id":"c","arguments":"{\"cmd\":\"touch a\"}"}}
{"payload":{"type":"function_call_output","call_id":"c","output":"Exit code: 1\ntouch: Read-only file system"}}
{"type":"item.completed","item":{"id":"1","type":"command_execution","command":"ls","aggregated_output":"a"}}
{"type":"item.completed","item":{"id":"2","type":"file_change","changes":[{"path":"a"}]}}
{"payload":{"type":"token_count","rate_limits":{"primary":{"used_percent":100,"resets_at":1900000000000}}}}
{"payload":{"type":"task_complete","error":{"codex_error_info":"usage_limit_exceeded"}}}
{"type":"turn.failed","error":{"message":"No more."}}`,
	},
	{Name: "cut short", Class: executor.Failed, Text: "Looking.", Usage: "0/0/0 ?", Events: working},
}
