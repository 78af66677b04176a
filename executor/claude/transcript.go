package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/transcript"
)

func init() { transcript.Register(transcribe) }

func transcribe(eventType string, line []byte) []transcript.Entry {
	var e event
	if !slices.Contains([]string{"system", "assistant", "user", "result"}, eventType) || !adapter.Decode(line, &e) {
		return nil
	}
	switch {
	case e.Subtype == "api_retry":
		return transcript.RetryNote(transcript.Words(e.Error))
	case e.Type == "system":
		return transcript.ModelNote(e.Model)
	case e.IsError:
		cause := cmp.Or(e.Result.Whole(), strings.Join(e.Errors, "\n"), e.Subtype)
		return []transcript.Entry{{Kind: transcript.Error, Text: cause}}
	}
	var entries []transcript.Entry
	for _, block := range e.Message.Content {
		switch {
		case block.Type == "text" && e.Type == "assistant":
			entries = append(entries, transcript.Entry{Kind: transcript.Text, Text: block.Text.Whole()})
		case block.Type == "thinking":
			entries = append(entries, transcript.Entry{Kind: transcript.Thinking, Text: block.Thinking.Whole()})
		case block.Type == "tool_use":
			entries = append(entries, transcript.NewCall(block.ID, block.Name, block.Input.Raw))
		case block.Type == "tool_result":
			output := transcript.Words(block.Content)
			entries = append(entries, transcript.NewResult(block.ToolUseID, output, block.IsError))
		}
	}
	return entries
}
