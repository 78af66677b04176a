package acp

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/scope"
)

const protocolVersion = 1

// session is the client's side of one turn. It handles each message as it is read, so
// an agent that sends faster than that is slowed down, and nothing piles up.
type session struct {
	*adapter.Turn
	out      *adapter.Outbox
	scope    scope.Scope
	starters map[string][]string
	quirks
	// notice, if set, hears the agent's thoughts.
	notice func([]byte)

	id string
	// One request is open at a time: serial is its id, and then takes its result.
	serial int
	method string
	then   func(result adapter.Value)

	calls map[string]*toolCall
	cost  *float64
}

func newSession(t *adapter.Turn, out *adapter.Outbox, q quirks, notice func([]byte)) *session {
	s := &session{
		Turn:     t,
		out:      out,
		quirks:   q,
		notice:   notice,
		scope:    scope.New(t.Writes),
		calls:    map[string]*toolCall{},
		starters: map[string][]string{},
	}
	for _, server := range t.Servers {
		if server.URL == "" {
			s.starters[server.Name] = t.Starter(server)
		}
	}
	s.request("initialize", object{
		"protocolVersion":    protocolVersion,
		"clientCapabilities": object{"fs": object{"readTextFile": !q.ownFiles, "writeTextFile": !q.ownFiles}},
	}, s.initialized)
	return s
}

func (s *session) request(method string, params object, then func(adapter.Value)) {
	s.serial, s.method, s.then = s.serial+1, method, then
	s.send(object{"id": s.serial, "method": method, "params": params})
}

func (s *session) send(m object) {
	m["jsonrpc"] = "2.0"
	if !s.out.Send(m) {
		s.giveUp(
			executor.Failure{Class: executor.Failed, Message: "the agent does not read the answers to its requests"},
		)
	}
}

func (s *session) giveUp(f executor.Failure) {
	s.Fail(f)
	s.end()
}

// end stops the program, as nothing in the protocol makes it exit.
func (s *session) end() {
	s.then = nil
	s.Stop()
}

func (s *session) hear(line []byte) {
	var m message
	switch {
	case s.then == nil || !adapter.Decode(line, &m):
	case m.Method == "session/update":
		s.update(m.Params)
	case m.Method != "" && m.ID.Present():
		if result, refusal := s.serve(m.Method, m.Params); refusal != nil {
			s.send(object{"id": json.RawMessage(m.ID), "error": refusal})
		} else {
			s.send(object{"id": json.RawMessage(m.ID), "result": result})
		}
	case string(m.ID) != strconv.Itoa(s.serial):
	case m.Error != nil:
		text := m.Error.Message.String()
		if data := m.Error.Data; data.Present() && len(data) > 2 && len(data) < 4096 {
			text += " " + string(data)
		}
		status := 0
		if m.Error.Code >= 400 && m.Error.Code < 600 {
			status = m.Error.Code
		}
		f := adapter.Classify(status, text)
		if m.Error.Code == authRequired && f.Class == executor.Failed &&
			strings.Contains(strings.ToLower(text), "auth") {
			f.Class = executor.Login
		} else if f.Class == executor.Failed &&
			s.method != "session/prompt" {
			f.Class, f.Message = executor.Setup, fmt.Sprintf("the agent refused %s: %s", s.method, text)
		}
		s.giveUp(f)
	default:
		s.then(m.Result)
	}
}

func (s *session) initialized(result adapter.Value) {
	var agent struct {
		ProtocolVersion   int
		AgentCapabilities struct{ MCPCapabilities map[string]bool }
	}
	if adapter.Decode(result, &agent); agent.ProtocolVersion != protocolVersion {
		s.giveUp(
			executor.Failure{
				Class: executor.Setup,
				Message: fmt.Sprintf("the agent speaks version %d of the protocol, and vernier version %d",
					agent.ProtocolVersion, protocolVersion),
			},
		)
		return
	}
	servers := []object{}
	for _, server := range s.Servers {
		switch {
		case server.URL == "":
			starter := s.starters[server.Name]
			servers = append(servers,
				object{"name": server.Name, "command": starter[0], "args": starter[1:], "env": []object{}})
		case agent.AgentCapabilities.MCPCapabilities[server.Type]:
			headers := []object{}
			for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
				headers = append(headers, object{"name": name, "value": server.Headers[name]})
			}
			servers = append(servers,
				object{"name": server.Name, "type": server.Type, "url": server.URL, "headers": headers})
		default:
			s.giveUp(
				executor.Failure{
					Class:   executor.Setup,
					Message: fmt.Sprintf("the agent cannot reach the MCP server %q over %s", server.Name, server.Type),
					Advice:  `give that server a "command"`,
				},
			)
			return
		}
	}
	s.request("session/new", object{"cwd": s.Dir, "mcpServers": servers}, s.opened)
}

func (s *session) opened(result adapter.Value) {
	var opened struct {
		SessionID     string
		ConfigOptions []struct{ ID, Category string }
	}
	adapter.Decode(result, &opened)
	s.id = opened.SessionID
	if s.Model == "" {
		s.prompt(nil)
		return
	}
	for _, option := range opened.ConfigOptions {
		if option.Category == "model" {
			s.request("session/set_config_option", object{"sessionId": s.id, "configId": option.ID, "value": s.Model},
				s.prompt)
			return
		}
	}
	s.request("session/set_model", object{"sessionId": s.id, "modelId": s.Model}, s.prompt)
}

func (s *session) prompt(adapter.Value) {
	s.Answer.Reset()
	s.request("session/prompt",
		object{"sessionId": s.id, "prompt": []object{{"type": "text", "text": s.PlainPrompt()}}}, s.answered)
}

func (s *session) answered(result adapter.Value) {
	var turn struct {
		StopReason string
		Usage      struct{ InputTokens, CachedReadTokens, OutputTokens, ThoughtTokens, TotalTokens int }
	}
	adapter.Decode(result, &turn)
	if u := turn.Usage; !s.lastCallOnly {
		// Agents differ on whether the input counts what was cached. The total always does.
		output := u.OutputTokens + u.ThoughtTokens
		s.SetUsage(
			executor.Usage{
				InputTokens:  max(u.InputTokens, u.TotalTokens-output),
				CachedTokens: u.CachedReadTokens,
				OutputTokens: output,
				CostUSD:      s.cost,
			},
		)
	}
	if s.Working(); turn.StopReason != "end_turn" {
		s.giveUp(executor.Failure{Class: executor.Failed, Message: "the agent stopped early: " + turn.StopReason})
		return
	}
	s.Finish()
	s.end()
}

func (s *session) update(params adapter.Value) {
	var p struct {
		Update struct {
			report
			SessionUpdate string
			Cost          struct {
				Amount   float64
				Currency string
			}
		}
	}
	adapter.Decode(params, &p)
	switch u := &p.Update; u.SessionUpdate {
	case "agent_message_chunk":
		var chunk struct{ Text adapter.Value }
		adapter.Decode(u.Content, &chunk)
		chunk.Text.CopyTo(&s.Answer)
		s.Working()
	case "agent_thought_chunk":
		var chunk struct{ Text adapter.Value }
		if adapter.Decode(u.Content, &chunk); s.notice != nil {
			s.notice([]byte(chunk.Text.String()))
		}
	case "tool_call", "tool_call_update":
		s.toolUpdate(&u.report)
	case "usage_update":
		if u.Cost.Currency == "USD" {
			s.cost = new(u.Cost.Amount)
			s.SetUsage(executor.Usage{CostUSD: s.cost})
		}
	}
}
