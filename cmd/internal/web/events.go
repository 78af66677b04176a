package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// event is an agent's JSON. A field that is absent, or of another shape, reads as empty.
type event struct{ value any }

func (e event) at(path ...string) event {
	for _, key := range path {
		object, _ := e.value.(map[string]any)
		e.value = object[key]
	}
	return e
}

func (e event) str(path ...string) string {
	text, _ := e.at(path...).value.(string)
	return text
}

func (e event) is(path ...string) bool { return e.at(path...).value == true }

func (e event) list(path ...string) (events []event) {
	values, _ := e.at(path...).value.([]any)
	for _, value := range values {
		events = append(events, event{value})
	}
	return events
}

// text gives the words of a string or of content blocks, and anything else as JSON.
func (e event) text() string {
	switch value := e.value.(type) {
	case nil:
		return ""
	case string:
		return value
	case []any:
		var parts []string
		for _, block := range e.list() {
			parts = append(parts, block.text())
		}
		return strings.Join(parts, "\n")
	}
	switch {
	case e.str("type") == "image":
		return "[an image]"
	case e.str("type") == "text":
		return e.str("text")
	case e.at("content").value != nil:
		return e.at("content").text()
	}
	return e.json()
}

func (e event) json() string {
	if e.value == nil {
		return ""
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	// What was decoded can be encoded.
	_ = encoder.Encode(e.value)
	return strings.TrimSpace(out.String())
}

func call(id, tool string, input event) entry {
	e := entry{Kind: entryCall, ID: id, Tool: brief(tool), Text: input.json()}
	for _, key := range []string{"command", "skill", "pattern", "file_path", "filePath", "path", "url", "query", "name", "description"} {
		if e.Subject = brief(input.str(key)); e.Subject != "" {
			break
		}
	}
	return e
}

func result(id string, output event, failed bool) entry {
	return entry{Kind: entryResult, ID: id, Text: output.text(), Failed: failed}
}

// entriesOf reads one line of any agent's events. A run does not record which
// program an executor stood for, but their events cannot be taken for each other.
func entriesOf(line []byte) []entry {
	// Each of pi's updates repeats the whole message so far.
	if len(line) == 0 || bytes.HasPrefix(line, []byte(`{"type":"message_update"`)) {
		return nil
	}
	var e event
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.UseNumber()
	if line[0] != '{' || decoder.Decode(&e.value) != nil {
		return []entry{{Kind: entryNote, Text: string(line)}}
	}
	switch kind := e.str("type"); {
	case e.str("jsonrpc") != "":
		return acpEntries(e)
	case kind == "error", kind == "turn.failed", kind == "result" && (e.is("is_error") || e.str("status") == "error"):
		why := cmp.Or(e.str("message"), e.str("error", "message"), e.str("error", "data", "message"), e.str("result"),
			e.at("errors").text(), e.str("subtype"), e.at("error").text())
		return []entry{{Kind: entryError, Text: why}}
	case kind == "system" && e.str("subtype") == "api_retry", kind == "auto_retry_start":
		return []entry{
			{
				Kind: entryNote,
				Text: "The agent tries its model again: " + cmp.Or(e.at("error").text(), e.str("errorMessage")),
			},
		}
	case (kind == "system" || kind == "init") && e.str("model") != "":
		return []entry{{Kind: entryNote, Text: "Model: " + e.str("model")}}
	case kind == "assistant", kind == "user", kind == "message_end":
		return messageEntries(e.at("message"), kind == "assistant" || e.str("message", "role") == "assistant")
	case strings.HasPrefix(kind, "item."):
		return codexEntries(e.at("item"), kind)
	case e.at("part").value != nil:
		return opencodeEntries(e.at("part"), kind)
	case kind == "message" && e.str("role") == "assistant":
		return []entry{{Kind: entryText, Text: e.str("content"), Part: e.is("delta")}}
	case kind == "tool_use":
		return []entry{call(e.str("tool_id"), e.str("tool_name"), e.at("parameters"))}
	case kind == "tool_result":
		return []entry{
			result(e.str("tool_id"), event{cmp.Or(e.str("output"), e.str("error", "message"))},
				e.str("status") != "success"),
		}
	case kind == "tool_execution_start":
		return []entry{call(e.str("toolCallId"), e.str("toolName"), e.at("args"))}
	case kind == "tool_execution_end":
		return []entry{result(e.str("toolCallId"), e.at("result"), e.is("isError"))}
	}
	return nil
}

// messageEntries reads a message of claude or pi.
func messageEntries(message event, assistant bool) (entries []entry) {
	for _, block := range message.list("content") {
		switch kind := block.str("type"); {
		case kind == "text" && assistant:
			entries = append(entries, entry{Kind: entryText, Text: block.str("text")})
		case kind == "thinking":
			entries = append(entries, entry{Kind: entryThinking, Text: block.str("thinking")})
		case kind == "tool_use":
			entries = append(entries, call(block.str("id"), block.str("name"), block.at("input")))
		case kind == "tool_result":
			entries = append(entries, result(block.str("tool_use_id"), block.at("content"), block.is("is_error")))
		}
	}
	return append(entries, entry{Kind: entryError, Text: message.str("errorMessage")})
}

func codexEntries(item event, kind string) []entry {
	id, done := item.str("id"), kind == "item.completed"
	var start entry
	var output event
	switch what := item.str("type"); {
	case what == "agent_message" && done:
		return []entry{{Kind: entryText, Text: item.str("text")}}
	case what == "reasoning" && done:
		return []entry{{Kind: entryThinking, Text: item.str("text")}}
	case what == "error":
		return []entry{{Kind: entryNote, Text: item.str("message")}}
	case what == "command_execution":
		start, output = entry{
			Tool:    "Run",
			Subject: brief(item.str("command")),
			Text:    item.str("command"),
		}, item.at(
			"aggregated_output",
		)
	case what == "mcp_tool_call":
		start, output = call(
			id, item.str("server")+" "+item.str("tool"), item.at("arguments"),
		), event{
			cmp.Or(item.at("result").text(), item.str("error", "message")),
		}
	case what == "web_search":
		start = entry{Tool: "Search", Subject: brief(item.str("query"))}
	case what == "file_change":
		var paths []string
		for _, change := range item.list("changes") {
			paths = append(paths, change.str("path"))
		}
		start = entry{Tool: "Edit", Subject: brief(strings.Join(paths, ", ")), Text: item.at("changes").json()}
	default:
		return nil
	}
	// Some items have no event for their start. The page shows one call for each id.
	start.Kind, start.ID = entryCall, id
	if !done {
		return []entry{start}
	}
	return []entry{start, result(id, output, slices.Contains([]string{"failed", "declined"}, item.str("status")))}
}

func opencodeEntries(part event, kind string) []entry {
	switch kind {
	case "text":
		return []entry{{Kind: entryText, Text: part.str("text")}}
	case "reasoning":
		return []entry{{Kind: entryThinking, Text: part.str("text")}}
	case "tool_use":
		id, state := part.str("callID"), part.at("state")
		return []entry{
			call(id, part.str("tool"), state.at("input")),
			result(id, event{cmp.Or(state.str("output"), state.str("error"))}, state.str("status") == "error"),
		}
	}
	return nil
}

func acpEntries(e event) (entries []entry) {
	update := e.at("params", "update")
	id, status := update.str("toolCallId"), update.str("status")
	switch update.str("sessionUpdate") {
	case "agent_message_chunk":
		return []entry{{Kind: entryText, Text: update.at("content").text(), Part: true}}
	case "agent_thought_chunk":
		return []entry{{Kind: entryThinking, Text: update.at("content").text(), Part: true}}
	case "tool_call":
		start := call(id, cmp.Or(update.str("kind"), "tool"), update.at("rawInput"))
		start.Subject = cmp.Or(brief(update.str("title")), start.Subject)
		entries = append(entries, start)
	}
	if status == "completed" || status == "failed" {
		entries = append(entries, result(id, update.at("content"), status == "failed"))
	}
	return append(entries, entry{Kind: entryError, Text: e.str("error", "message")})
}
