package codex

import (
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

type event struct {
	Type    string
	Message adapter.Value
	Error   struct{ Message adapter.Value }
	Item    item
	Usage   struct {
		Input  int `json:"input_tokens"`
		Cached int `json:"cached_input_tokens"`
		Output int `json:"output_tokens"`
	}
}

type item struct {
	ID, Type, Status, Server, Tool                            string
	Text, Message, Command, Query, Arguments, Result, Changes adapter.Value
	Output                                                    adapter.Value `json:"aggregated_output"`
	Error                                                     struct{ Message adapter.Value }
}

func (it *item) paths() (paths []string) {
	var changes []struct{ Path string }
	adapter.Decode(it.Changes, &changes)
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths
}

func parser(t *adapter.Turn, schema *shape) func([]byte) {
	return func(line []byte) {
		var e event
		if !adapter.Decode(line, &e) {
			return
		}
		switch e.Type {
		case "item.started", "item.completed":
			hearItem(t, &e)
		case "error":
			// Any other error of this kind is repeated by turn.failed, if it is final.
			if notice, ok := strings.CutPrefix(e.Message.String(), "Reconnecting... "); ok {
				_, cause, _ := strings.Cut(notice, " (")
				t.Retrying(adapter.Transient(0, strings.TrimSuffix(cause, ")")))
			}
		case "turn.failed":
			t.Fail(adapter.Classify(0, e.Error.Message.String()))
		case "turn.completed":
			t.AddUsage(
				executor.Usage{InputTokens: e.Usage.Input, CachedTokens: e.Usage.Cached, OutputTokens: e.Usage.Output},
			)
			if text, whole := t.Answer.Whole(); whole && schema != nil {
				t.Output = schema.restore(text)
			}
			t.Finish()
		}
	}
}

func hearItem(t *adapter.Turn, e *event) {
	if e.Item.Type != "error" {
		t.Working()
	}
	switch e.Type + " " + e.Item.Type {
	case "item.completed agent_message":
		t.Answer.Reset()
		e.Item.Text.CopyTo(&t.Answer)
	case "item.started command_execution":
		t.Using("Run", e.Item.Command.String())
	case "item.completed command_execution":
		t.Ran(e.Item.Command.String(), e.Item.Output)
	case "item.started mcp_tool_call":
		t.Using(e.Item.Server, e.Item.Tool)
	case "item.completed web_search":
		t.Using("Search", e.Item.Query.String())
	case "item.completed file_change":
		for _, path := range e.Item.paths() {
			t.Using("Edit", path)
		}
	}
}
