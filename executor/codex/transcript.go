package codex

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
	told := []string{"item.started", "item.updated", "item.completed", "error", "turn.failed"}
	if !slices.Contains(told, eventType) || !adapter.Decode(line, &e) {
		return nil
	}
	if e.Item.Type == "" {
		return []transcript.Entry{{Kind: transcript.Error, Text: cmp.Or(e.Message.Whole(), e.Error.Message.Whole())}}
	}
	return e.Item.entries(e.Type == "item.completed")
}

func (it *item) entries(done bool) []transcript.Entry {
	call := transcript.Entry{Kind: transcript.Call, ID: it.ID}
	var output string
	switch {
	case it.Type == "agent_message" && done:
		return []transcript.Entry{{Kind: transcript.Text, Text: it.Text.Whole()}}
	case it.Type == "reasoning" && done:
		return []transcript.Entry{{Kind: transcript.Thinking, Text: it.Text.Whole()}}
	case it.Type == "error":
		return []transcript.Entry{{Kind: transcript.Note, Text: it.Message.Whole()}}
	case it.Type == "command_execution":
		call.Tool, call.Text, output = "Run", it.Command.Whole(), it.Output.Whole()
		call.Subject = transcript.Brief(call.Text)
	case it.Type == "mcp_tool_call":
		call = transcript.NewCall(it.ID, it.Server+" "+it.Tool, it.Arguments)
		output = cmp.Or(transcript.Words(it.Result), it.Error.Message.Whole())
	case it.Type == "web_search":
		call.Tool, call.Subject = "Search", transcript.Brief(it.Query.String())
	case it.Type == "file_change":
		call.Tool, call.Text = "Edit", transcript.Indent(it.Changes)
		call.Subject = transcript.Brief(strings.Join(it.paths(), ", "))
	default:
		return nil
	}
	if !done {
		return []transcript.Entry{call}
	}
	// Some items have no event for their start, so the call is given again.
	failed := it.Status == "failed" || it.Status == "declined"
	return []transcript.Entry{call, transcript.NewResult(it.ID, output, failed)}
}
