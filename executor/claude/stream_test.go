package claude

import (
	"bytes"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/replaytest"
)

func replay(req executor.Request, events []byte) executor.Result {
	return New(executor.Settings{}).program.Replay(req, bytes.NewReader(events), func(t *adapter.Turn) func([]byte) {
		s := newStream(t, t.Getenv)
		s.input.close()
		return s.hear
	})
}

func TestEvents(t *testing.T) { replaytest.Streams(t, replay, streams) }
func FuzzEvents(f *testing.F) { replaytest.FuzzStreams(f, replay, streams) }

const (
	invoke = `{"type":"assistant","message":{"id":"m1","usage":{"input_tokens":6,"cache_read_input_tokens":4,"output_tokens":1},"content":[{"type":"tool_use","id":"t1","name":"Skill","input":{"skill":"vernier-skills:greet"}}]}}` + "\n"
	done   = `{"type":"result","subtype":"success","is_error":false,"result":"Hi.","total_cost_usd":0.5,"usage":{"input_tokens":12,"cache_creation_input_tokens":100,"cache_read_input_tokens":8,"output_tokens":9}}` + "\n"
	retry  = `{"type":"system","subtype":"api_retry","retry_delay_ms":500.5,"error_status":529,"error":"overloaded"}` + "\n"
)

var streams = []replaytest.Stream{
	{Name: "a skill is invoked", Text: "Hi.", Loaded: executor.Invoked, Usage: "120/8/9 $0.5", Events: invoke +
		`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1"}]},"tool_use_result":{"success":true}}` + "\n" + done},
	{Name: "a refused call is no load", Text: "Hi.", Usage: "120/8/9 $0.5", Events: invoke +
		`{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t1","is_error":true}]},"tool_use_result":"Error"}` + "\n" + done},
	{
		Name:   "noise and CRLF",
		Text:   "Hi.",
		Usage:  "120/8/9 $0.5",
		Events: "Update available\r\n{broken\n\n" + done[:len(done)-1] + "\r\n",
	},
	{
		Name:    "cut short, a message counts once",
		Class:   executor.Failed,
		Message: "without finishing",
		Usage:   "10/4/1 ?",
		Events:  invoke + invoke,
	},
	{
		Name:   "structured",
		Text:   `{"a":1}`,
		Output: `{"a":1}`,
		Usage:  "0/0/0 ?",
		Events: `{"type":"result","subtype":"success","result":"","structured_output":{"a":1}}`,
	},
	{
		Name:    "an error with the subtype success",
		Class:   executor.Login,
		Message: "bad key [hidden]",
		Usage:   "0/0/0 $0",
		Events: `{"type":"assistant","message":{"id":"x","model":"<synthetic>","content":[{"type":"text","text":"bad key"}]}}
{"type":"result","subtype":"success","is_error":true,"api_error_status":401,"result":"bad key sk-ant-0123456789","total_cost_usd":0}`,
	},
	{
		Name:    "gives up early when nothing is spent",
		Class:   executor.Outage,
		Message: "529",
		Usage:   "0/0/0 $0",
		Events:  retry + retry,
	},
	{
		Name:   "rides out a blip once work is paid for",
		Text:   "Hi.",
		Usage:  "120/8/9 $0.5",
		Events: invoke + retry + retry + retry + done,
	},
	{
		Name:   "leaves a long wait to the engine",
		Class:  executor.RateLimit,
		Usage:  "10/4/1 ?",
		Events: invoke + `{"type":"system","subtype":"api_retry","retry_delay_ms":900000,"error_status":429}`,
	},
	{Name: "an answer that is continued is whole", Text: "One, two.", Usage: "120/8/9 $0.5", Events: `{"type":"assistant","message":{"id":"a","content":[{"type":"text","text":"One, "}]}}
{"type":"user","isSynthetic":true,"message":{"content":[{"type":"text","text":"Output token limit hit. Resume directly"}]}}
{"type":"assistant","message":{"id":"b","content":[{"type":"text","text":"two."}]}}
` + done},
	{Name: "a later turn is paid for, and is not the answer", Text: "Hi.", Usage: "300/0/20 $1", Events: done + `{"type":"assistant","message":{"id":"b","content":[{"type":"text","text":"It finished."}]}}
{"type":"result","subtype":"success","result":"It finished.","total_cost_usd":1,"usage":{"input_tokens":1},"modelUsage":{"a":{"inputTokens":100,"outputTokens":20},"b":{"inputTokens":200}}}`},
	{Name: "a subagent's load is none", Text: "Hi.", Usage: "120/8/9 $0.5", Events: invoke +
		`{"type":"user","parent_tool_use_id":"t0","message":{"content":[{"type":"tool_result","tool_use_id":"t1"}]},"tool_use_result":{"success":true}}` + "\n" + done},
	{Name: "the model declines", Class: executor.Declined, Message: "flagged", Usage: "0/0/0 $0", Events: `{"type":"result","subtype":"success","is_error":true,"stop_reason":"refusal","result":"flagged; check your API key"}`},
	{Name: "a code beats the words", Class: executor.RateLimit, Usage: "0/0/0 $0", Events: `{"type":"result","subtype":"success","is_error":true,"api_error":"usage_limit_reached","result":"You've hit your spend limit"}`},
	{Name: "too old", Class: executor.Setup, Message: "2.1.197 is too old", Usage: "0/0/0 $0", Events: `{"type":"system","subtype":"init","claude_code_version":"2.1.197"}`},
	{
		Name:   "budget",
		Class:  executor.Budget,
		Usage:  "5/0/0 $2",
		Events: `{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":2,"usage":{"input_tokens":5}}`,
	},
	{
		Name:    "turn limit",
		Class:   executor.Failed,
		Message: "maximum",
		Usage:   "10/4/1 ?",
		Events:  invoke + `{"type":"result","subtype":"error_max_turns","errors":["Reached maximum number of turns"]}`,
	},
}
