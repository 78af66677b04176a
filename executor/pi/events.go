package pi

import (
	"bytes"
	"cmp"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

type content []struct{ Text, Thinking adapter.Value }

type event struct {
	Type    string
	Message struct {
		Role, StopReason string
		ErrorMessage     adapter.Value
		Content          content
		Usage            struct {
			Input, Output, CacheRead, CacheWrite int
			Cost                                 struct{ Total *float64 }
		}
	}
	ToolCallID, ToolName string
	Args                 adapter.Subject
	Result               struct{ Content content }
	IsError              bool
	ErrorMessage         adapter.Value
}

// The program exits with 0 after a failure, and may try again after agent_end,
// so the last message of the model decides.
func parser(t *adapter.Turn) func([]byte) {
	calls := adapter.Calls{}
	return func(line []byte) {
		var e event
		// Each update repeats the whole message so far, which makes them most of the stream.
		if bytes.HasPrefix(line, []byte(`{"type":"message_update"`)) || !adapter.Decode(line, &e) {
			return
		}
		switch e.Type {
		case "message_end":
			if e.Message.Role == "assistant" {
				message(t, &e)
			}
		case "auto_retry_start":
			t.Retrying(adapter.Transient(0, e.ErrorMessage.String()))
		case "tool_execution_start":
			t.Using(e.ToolName, e.Args.String())
			calls.Open(e.ToolCallID, adapter.Call{Tool: e.ToolName, Subject: e.Args.String()})
		case "tool_execution_end":
			switch call := calls.Close(e.ToolCallID); {
			case e.IsError:
			case call.Tool == "read":
				t.Read(call.Subject)
			case call.Tool == "bash" && len(e.Result.Content) > 0:
				t.Ran(call.Subject, e.Result.Content[0].Text)
			}
		}
	}
}

func message(t *adapter.Turn, e *event) {
	m, u := &e.Message, e.Message.Usage
	t.AddUsage(
		executor.Usage{
			InputTokens:  u.Input + u.CacheRead + u.CacheWrite,
			CachedTokens: u.CacheRead,
			OutputTokens: u.Output,
			CostUSD:      u.Cost.Total,
		},
	)
	t.Answer.Reset()
	for _, block := range m.Content {
		block.Text.CopyTo(&t.Answer)
	}
	switch m.StopReason {
	case "stop":
		t.Finish()
	case "toolUse":
		t.Continue()
	case "error":
		t.Fail(adapter.Classify(0, m.ErrorMessage.String()))
	default:
		t.Fail(
			executor.Failure{
				Class:   executor.Failed,
				Message: "the model stopped early: " + cmp.Or(m.ErrorMessage.String(), m.StopReason),
			},
		)
	}
}
