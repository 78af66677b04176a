package gemini

import (
	"cmp"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

type event struct {
	Type, Role, Status, Severity, Model string
	Delta                               bool
	Content, Output, Message            adapter.Value
	ToolName                            string `json:"tool_name"`
	ToolID                              string `json:"tool_id"`
	Parameters                          adapter.Subject
	Error                               struct{ Message adapter.Value }
	Stats                               struct {
		Total  int `json:"total_tokens"`
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
		Cached int
	}
}

func parser(t *adapter.Turn) func([]byte) {
	calls := adapter.Calls{}
	var lastError string
	return func(line []byte) {
		var e event
		if !adapter.Decode(line, &e) {
			return
		}
		switch e.Type {
		case "message":
			if e.Role == "assistant" {
				t.Working()
				e.Content.CopyTo(&t.Answer)
			}
		case "tool_use":
			t.Answer.Reset()
			t.Using(e.ToolName, e.Parameters.String())
			calls.Open(e.ToolID, adapter.Call{Tool: e.ToolName, Subject: e.Parameters.String()})
		case "tool_result":
			switch call := calls.Close(e.ToolID); {
			case e.Status != "success":
			case call.Tool == "read_file":
				t.Read(call.Subject)
			case call.Tool == "run_shell_command":
				t.Ran(call.Subject, e.Output)
			}
		case "error":
			lastError = e.Message.String()
		case "result":
			// Only the total counts the model's thinking, which is billed as output.
			t.SetUsage(
				executor.Usage{
					InputTokens:  e.Stats.Input,
					CachedTokens: e.Stats.Cached,
					OutputTokens: max(e.Stats.Output, e.Stats.Total-e.Stats.Input),
				},
			)
			if e.Status == "success" {
				t.Finish()
			} else {
				t.Fail(adapter.Classify(0, cmp.Or(e.Error.Message.String(), lastError)))
			}
		}
	}
}
