package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

type object = map[string]any

// api is one vendor's wire format.
type api struct {
	read  func(body object) (tools, results []string)
	write func(s stream, reply Reply, id string, body object)
}

func apiAt(path string) (api, bool) {
	switch {
	case strings.HasSuffix(path, "/v1/messages"):
		return api{readMessages, writeMessages}, true
	case strings.HasSuffix(path, "/v1/responses"):
		return api{readResponses, writeResponses}, true
	case strings.HasSuffix(path, "/v1/chat/completions"):
		return api{readChat, writeChat}, true
	case strings.HasSuffix(path, ":streamGenerateContent"):
		return api{readGemini, writeGemini}, true
	}
	return api{}, false
}

func readMessages(body object) (tools, results []string) {
	for _, tool := range objects(body["tools"]) {
		tools = append(tools, allText(tool["name"]))
	}
	for _, message := range objects(body["messages"]) {
		for _, block := range objects(message["content"]) {
			if block["type"] == "tool_result" {
				results = append(results, allText(block["content"]))
			}
		}
	}
	return tools, results
}

func writeMessages(s stream, reply Reply, id string, body object) {
	s.event("message_start", object{"message": object{
		"id":      "msg_" + id,
		"type":    "message",
		"role":    "assistant",
		"model":   body["model"],
		"content": []any{},
		"usage": object{
			"input_tokens":            InputTokens - CachedTokens,
			"cache_read_input_tokens": CachedTokens,
			"output_tokens":           1,
		},
	}})
	index, stop := 0, "end_turn"
	block := func(start, delta object) {
		s.event("content_block_start", object{"index": index, "content_block": start})
		s.event("content_block_delta", object{"index": index, "delta": delta})
		s.event("content_block_stop", object{"index": index})
		index++
	}
	if reply.Text != "" {
		block(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Text})
	}
	if reply.Tool != "" {
		stop = "tool_use"
		block(object{"type": "tool_use", "id": "toolu_" + id, "name": reply.Tool, "input": object{}},
			object{"type": "input_json_delta", "partial_json": encode(reply.Args)})
	}
	s.event("message_delta",
		object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}})
	s.event("message_stop", object{})
}

func readResponses(body object) (tools, results []string) {
	offered := objects(body["tools"])
	for _, item := range objects(body["input"]) {
		offered = append(offered, objects(item["tools"])...)
		if strings.HasSuffix(allText(item["type"]), "call_output") {
			results = append(results, allText(item["output"]))
		}
	}
	for _, tool := range offered {
		name, named := tool["name"].(string)
		switch {
		case tool["type"] == "namespace":
			for _, inner := range objects(tool["tools"]) {
				tools = append(tools, name+"."+allText(inner["name"]))
				if strings.Contains(allText(inner["description"]), "`web__run`") {
					// A script can call it.
					tools = append(tools, "web_search")
				}
			}
		case named:
			tools = append(tools, name)
		default:
			tools = append(tools, allText(tool["type"]))
		}
	}
	return tools, results
}

// scriptTool is the one tool through which Codex's own models call the others, from JavaScript.
const scriptTool = "functions.exec"

func responsesCall(reply Reply, id string, offered []string) object {
	if slices.Contains(offered, scriptTool) && !slices.Contains(offered, reply.Tool) {
		script := fmt.Sprintf("// @exec: {\"yield_time_ms\": 120000}\ntext(await tools.%s(%s))",
			strings.ReplaceAll(reply.Tool, ".", "__"), encode(reply.Args))
		return object{"type": "custom_tool_call", "call_id": "call_" + id, "name": "exec", "input": script}
	}
	item := object{"type": "function_call", "call_id": "call_" + id, "name": reply.Tool}
	item["arguments"] = encode(reply.Args)
	if namespace, name, ok := strings.Cut(reply.Tool, "."); ok {
		item["namespace"], item["name"] = namespace, name
	}
	return item
}

func writeResponses(s stream, reply Reply, id string, body object) {
	s.event("response.created", object{"response": object{"id": "resp_" + id}})
	if reply.Text != "" {
		s.event("response.output_item.done", object{"item": object{
			"type":    "message",
			"id":      "msg_" + id,
			"role":    "assistant",
			"content": []any{object{"type": "output_text", "text": reply.Text}},
		}})
	}
	if reply.Tool != "" {
		offered, _ := readResponses(body)
		s.event("response.output_item.done", object{"item": responsesCall(reply, id, offered)})
	}
	s.event("response.completed", object{"response": object{"id": "resp_" + id, "usage": object{
		"input_tokens": InputTokens, "input_tokens_details": object{"cached_tokens": CachedTokens},
		"output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
	}}})
}

func readChat(body object) (tools, results []string) {
	for _, tool := range objects(body["tools"]) {
		function, _ := tool["function"].(object)
		tools = append(tools, allText(function["name"]))
	}
	for _, message := range objects(body["messages"]) {
		if message["role"] == "tool" {
			results = append(results, allText(message["content"]))
		}
	}
	return tools, results
}

func writeChat(s stream, reply Reply, id string, body object) {
	chunk := func(choice object, usage any) {
		choice["index"] = 0
		s.data(object{
			"id": "chat_" + id, "object": "chat.completion.chunk", "model": body["model"],
			"choices": []any{choice}, "usage": usage,
		})
	}
	stop := "stop"
	if reply.Text != "" {
		chunk(object{"delta": object{"role": "assistant", "content": reply.Text}}, nil)
	}
	if reply.Tool != "" {
		stop = "tool_calls"
		call := object{
			"index":    0,
			"id":       "call_" + id,
			"type":     "function",
			"function": object{"name": reply.Tool, "arguments": encode(reply.Args)},
		}
		chunk(object{"delta": object{"role": "assistant", "tool_calls": []any{call}}}, nil)
	}
	chunk(object{"delta": object{}, "finish_reason": stop}, object{
		"prompt_tokens": InputTokens, "prompt_tokens_details": object{"cached_tokens": CachedTokens},
		"completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
	})
	_, _ = io.WriteString(s, "data: [DONE]\n\n")
}

func readGemini(body object) (tools, results []string) {
	for _, group := range objects(body["tools"]) {
		for _, tool := range objects(group["functionDeclarations"]) {
			tools = append(tools, allText(tool["name"]))
		}
	}
	for _, content := range objects(body["contents"]) {
		for _, part := range objects(content["parts"]) {
			if result, ok := part["functionResponse"].(object); ok {
				results = append(results, allText(result["response"]))
			}
		}
	}
	return tools, results
}

func writeGemini(s stream, reply Reply, _ string, _ object) {
	parts := []any{}
	if reply.Text != "" {
		parts = append(parts, object{"text": reply.Text})
	}
	if reply.Tool != "" {
		parts = append(parts, object{"functionCall": object{"name": reply.Tool, "args": reply.Args}})
	}
	s.data(object{
		"candidates": []any{
			object{
				"index": 0, "finishReason": cmp.Or(reply.ending, "STOP"),
				"content": object{"role": "model", "parts": parts},
			},
		},
		"usageMetadata": object{
			"promptTokenCount": InputTokens, "cachedContentTokenCount": CachedTokens,
			"candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + OutputTokens,
		},
	})
}

// stream writes server-sent events.
type stream struct{ io.Writer }

func (s stream) data(value object) { fmt.Fprintf(s, "data: %s\n\n", encode(value)) }

func (s stream) event(kind string, value object) {
	value["type"] = kind
	fmt.Fprintf(s, "event: %s\n", kind)
	s.data(value)
}

func encode(value any) string {
	raw, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("executortest: a scripted value is not JSON: %v", err))
	}
	return string(raw)
}

func objects(value any) (found []object) {
	list, _ := value.([]any)
	for _, item := range list {
		if o, ok := item.(object); ok {
			found = append(found, o)
		}
	}
	return found
}

// allText joins the strings in a JSON value, one to a line.
func allText(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return value
	case []any:
		for _, item := range value {
			parts = append(parts, allText(item))
		}
	case object:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, allText(value[key]))
		}
	}
	return strings.Join(parts, "\n")
}
