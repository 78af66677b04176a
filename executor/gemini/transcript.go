package gemini

import (
	"cmp"
	"slices"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/transcript"
)

func init() { transcript.Register(transcribe) }

func transcribe(eventType string, line []byte) []transcript.Entry {
	var e event
	told := []string{"init", "message", "tool_use", "tool_result", "error", "result"}
	if !slices.Contains(told, eventType) || !adapter.Decode(line, &e) {
		return nil
	}
	switch {
	case e.Type == "init":
		return transcript.ModelNote(e.Model)
	case e.Type == "message" && e.Role == "assistant":
		return []transcript.Entry{{Kind: transcript.Text, Text: e.Content.Whole(), Part: e.Delta}}
	case e.Type == "tool_use" && e.ToolName != "":
		return []transcript.Entry{transcript.NewCall(e.ToolID, e.ToolName, e.Parameters.Raw)}
	case e.Type == "tool_result":
		output := cmp.Or(e.Output.Whole(), e.Error.Message.Whole())
		return []transcript.Entry{transcript.NewResult(e.ToolID, output, e.Status != "success")}
	case e.Type == "error":
		return []transcript.Entry{{Kind: transcript.Error, Text: e.Message.Whole()}}
	case e.Type == "result" && e.Status == "error":
		var whole struct{ Error adapter.Value }
		adapter.Decode(line, &whole)
		cause := cmp.Or(e.Error.Message.Whole(), transcript.Words(whole.Error))
		return []transcript.Entry{{Kind: transcript.Error, Text: cause}}
	}
	return nil
}
