package copilot

import (
	"cmp"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/transcript"
)

func init() { transcript.Register(transcribe) }

func transcribe(eventType string, line []byte) []transcript.Entry {
	var e event
	if !strings.Contains(eventType, ".") || !adapter.Decode(line, &e) {
		return nil
	}
	switch data := &e.Data; e.Type {
	case "assistant.message":
		return []transcript.Entry{
			{Kind: transcript.Thinking, Text: data.ReasoningText.Whole()},
			{Kind: transcript.Text, Text: data.Content.Whole()},
		}
	case "tool.execution_start":
		return []transcript.Entry{transcript.NewCall(data.ToolCallID, data.ToolName, data.Arguments.Raw)}
	case "tool.execution_complete":
		text := cmp.Or(data.Result.Content.Whole(), data.Error.Message.Whole())
		return []transcript.Entry{transcript.NewResult(data.ToolCallID, text, !data.Success)}
	case "model.call_failure":
		text := "A call of the model failed: " + data.ErrorMessage.Whole()
		return []transcript.Entry{{Kind: transcript.Note, Text: text}}
	case "session.error":
		return []transcript.Entry{{Kind: transcript.Error, Text: data.Message.Whole()}}
	}
	return nil
}
