package opencode

import (
	"cmp"
	"slices"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/transcript"
)

func init() { transcript.Register(transcribe) }

func transcribe(eventType string, line []byte) []transcript.Entry {
	var e event
	if !slices.Contains([]string{"text", "reasoning", "tool_use", "error"}, eventType) || !adapter.Decode(line, &e) {
		return nil
	}
	switch part := &e.Part; {
	case e.Type == "text":
		return []transcript.Entry{{Kind: transcript.Text, Text: part.Text.Whole()}}
	case e.Type == "reasoning":
		return []transcript.Entry{{Kind: transcript.Thinking, Text: part.Text.Whole()}}
	case e.Type == "error":
		var whole struct{ Error adapter.Value }
		adapter.Decode(line, &whole)
		cause := cmp.Or(e.Error.Data.Message.Whole(), transcript.Words(whole.Error))
		return []transcript.Entry{{Kind: transcript.Error, Text: cause}}
	case part.Tool != "":
		output := cmp.Or(part.State.Output.Whole(), part.State.Error.Whole())
		return []transcript.Entry{
			transcript.NewCall(part.CallID, part.Tool, part.State.Input.Raw),
			transcript.NewResult(part.CallID, output, part.State.Status == "error"),
		}
	}
	return nil
}
