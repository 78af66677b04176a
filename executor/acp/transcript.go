package acp

import (
	"cmp"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/transcript"
)

func init() { transcript.Register(transcribe) }

func transcribe(eventType string, line []byte) []transcript.Entry {
	var m struct {
		message
		JSONRPC string
	}
	if eventType != "" || !adapter.Decode(line, &m) || m.JSONRPC == "" {
		return nil
	}
	if m.Error != nil {
		return []transcript.Entry{{Kind: transcript.Error, Text: m.Error.Message.Whole()}}
	}
	var params struct {
		Update struct {
			report
			SessionUpdate string
		}
	}
	adapter.Decode(m.Params, &params)
	update := &params.Update
	content := transcript.Words(update.Content)
	var entries []transcript.Entry
	switch update.SessionUpdate {
	case "agent_message_chunk":
		return []transcript.Entry{{Kind: transcript.Text, Text: content, Part: true}}
	case "agent_thought_chunk":
		return []transcript.Entry{{Kind: transcript.Thinking, Text: content, Part: true}}
	case "tool_call":
		call := transcript.NewCall(update.ToolCallID, cmp.Or(update.Kind, "tool"), update.RawInput.Raw)
		call.Subject = cmp.Or(transcript.Brief(update.Title.String()), call.Subject)
		entries = append(entries, call)
	case "tool_call_update":
		// opencode announces a call before it has the arguments. Its updates with content only repeat them.
		call := transcript.NewCall(update.ToolCallID, cmp.Or(update.Kind, "tool"), update.RawInput.Raw)
		if update.Status == "in_progress" && call.Subject != "" && content == "" {
			entries = append(entries, call)
		}
	}
	if update.Status == "completed" || update.Status == "failed" {
		entries = append(entries, transcript.NewResult(update.ToolCallID, content, update.Status == "failed"))
	}
	return entries
}
