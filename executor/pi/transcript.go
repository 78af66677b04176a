package pi

import (
	"slices"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/transcript"
)

func init() { transcript.Register(transcribe) }

func transcribe(eventType string, line []byte) []transcript.Entry {
	var e struct {
		event
		Result adapter.Value
	}
	told := []string{"message_end", "auto_retry_start", "tool_execution_start", "tool_execution_end"}
	if !slices.Contains(told, eventType) || !adapter.Decode(line, &e) {
		return nil
	}
	switch e.Type {
	case "auto_retry_start":
		return transcript.RetryNote(e.ErrorMessage.Whole())
	case "tool_execution_start":
		return []transcript.Entry{transcript.NewCall(e.ToolCallID, e.ToolName, e.Args.Raw)}
	case "tool_execution_end":
		return []transcript.Entry{transcript.NewResult(e.ToolCallID, transcript.Words(e.Result), e.IsError)}
	}
	if e.Message.Role != "assistant" {
		return nil
	}
	var entries []transcript.Entry
	for _, block := range e.Message.Content {
		entries = append(entries,
			transcript.Entry{Kind: transcript.Thinking, Text: block.Thinking.Whole()},
			transcript.Entry{Kind: transcript.Text, Text: block.Text.Whole()},
		)
	}
	return append(entries, transcript.Entry{Kind: transcript.Error, Text: e.Message.ErrorMessage.Whole()})
}
