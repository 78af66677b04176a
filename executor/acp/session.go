package acp

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/gate"
)

// session is the client's side of one turn. It handles each message as it is read, so
// an agent that sends faster than that is slowed down, and nothing piles up.
type session struct {
	*adapter.Turn
	*connection
	quirks
	grants  gate.Grants
	servers []object

	agent agent
	login login
	id    string
	// One request is open at a time: serial is its id, and then takes its result.
	serial int
	method string
	then   func(result adapter.Value)

	calls map[string]*toolCall
	// asked says that the prompt has been sent, and total is the cost of the whole session as last reported.
	asked bool
	total *float64
	// used is the size of the context. The protocol has no word for a compaction, but that makes it shrink.
	used      int
	compacted bool
}

func newSession(t *adapter.Turn, c *connection, q quirks) (*session, error) {
	servers, err := describeServers(t)
	if err != nil {
		return nil, err
	}
	s := &session{
		Turn: t, connection: c, quirks: q, grants: gate.Of(t), servers: servers, calls: map[string]*toolCall{},
	}
	s.initialize()
	return s, nil
}

func (s *session) request(method string, params object, then func(adapter.Value)) {
	s.serial, s.method, s.then = s.serial+1, method, then
	s.post(object{"id": s.serial, "method": method, "params": params})
}

func (s *session) post(m object) {
	if !s.send(m) {
		s.giveUp(executor.Failed, "the agent does not read the answers to its requests", "")
	}
}

func (s *session) giveUp(class executor.Class, message, advice string) {
	s.fail(executor.Failure{Class: class, Message: message, Advice: advice})
}

// fail also stops the program, as nothing in the protocol makes it exit.
func (s *session) fail(f executor.Failure) {
	s.then = nil
	s.Fail(f)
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
			s.post(object{"id": json.RawMessage(m.ID), "error": refusal})
		} else {
			s.post(object{"id": json.RawMessage(m.ID), "result": result})
		}
	case string(m.ID) != strconv.Itoa(s.serial):
	case m.Error != nil:
		s.refusedBy(m.Error)
	default:
		s.then(m.Result)
	}
}

// refusedBy handles the agent's refusal of the open request.
func (s *session) refusedBy(e *agentError) {
	status := 0
	if e.Code >= 400 && e.Code < 600 {
		status = e.Code
	}
	f := adapter.Classify(status, e.text())
	// Agents use this code for other errors too.
	speaksOfLogin := f.Class == executor.Login || strings.Contains(strings.ToLower(f.Message), "auth")
	needsLogin := e.Code == authRequired && speaksOfLogin
	switch {
	case s.cancelled.Load():
		s.kill()
		return
	case needsLogin && s.id == "" && s.login.timer == nil:
		s.authenticate(f)
		return
	case f.Class == executor.RateLimit, f.Class == executor.Outage:
	case needsLogin, s.method == "authenticate":
		f.Class = executor.Login
	case s.method == s.agent.resumeMethod():
		f = executor.Failure{Class: executor.Gone, Message: "the agent cannot take up the conversation: " + f.Message}
	case f.Class == executor.Failed && !s.asked:
		f.Class, f.Message = executor.Setup, fmt.Sprintf("the agent refused %s: %s", s.method, f.Message)
	}
	s.fail(f)
}

func (s *session) prompt() {
	if s.ready != nil && !s.ready() {
		return
	}
	s.asked = true
	s.Answer.Reset()
	prompt := []object{{"type": "text", "text": s.PlainPrompt()}}
	s.request("session/prompt", object{"sessionId": s.id, "prompt": prompt}, s.answered)
	s.prompted.Store(new(s.id))
}

func (s *session) answered(result adapter.Value) {
	var turn struct {
		StopReason string
		Usage      struct{ InputTokens, CachedReadTokens, OutputTokens, ThoughtTokens, TotalTokens int }
	}
	adapter.Decode(result, &turn)
	s.prompted.Store(nil)
	s.Working()
	if u := turn.Usage; !s.ownUsage {
		// Agents differ on whether the input counts what was cached. The total always does.
		output := u.OutputTokens + u.ThoughtTokens
		s.SetUsage(executor.Usage{
			InputTokens:  max(u.InputTokens, u.TotalTokens-output),
			CachedTokens: u.CachedReadTokens,
			OutputTokens: output,
			CostUSD:      s.cost(),
		})
	}
	switch {
	case s.cancelled.Load():
		s.kill()
	case turn.StopReason == "end_turn":
		// The end of its input lets the program store its session and exit. One that lingers is stopped.
		s.then = nil
		s.Finish()
		s.out.Close()
	case turn.StopReason == "refusal":
		s.giveUp(executor.Declined, "the agent stopped early: refusal", "")
	default:
		s.giveUp(executor.Failed, "the agent stopped early: "+turn.StopReason, "")
	}
}

// cost returns the attempt's share of the session's cost.
// An agent that starts its count afresh reports less than before.
func (s *session) cost() *float64 {
	if s.total == nil || s.resume == "" {
		return s.total
	}
	if before := s.Conversation.Total.CostUSD; before != nil && *before <= *s.total {
		return new(*s.total - *before)
	}
	return s.total
}

func (s *session) update(params adapter.Value) {
	var p struct {
		Update struct {
			report
			SessionUpdate string
			Used          int
			Cost          struct {
				Amount   float64
				Currency string
			}
		}
	}
	// What comes before the prompt is the replay of a loaded session.
	if !s.asked || !adapter.Decode(params, &p) {
		return
	}
	var chunk struct{ Text adapter.Value }
	switch u := &p.Update; u.SessionUpdate {
	case "agent_message_chunk":
		adapter.Decode(u.Content, &chunk)
		chunk.Text.CopyTo(&s.Answer)
		s.Working()
	case "agent_thought_chunk":
		if s.thought != nil && adapter.Decode(u.Content, &chunk) {
			s.thought([]byte(chunk.Text.String()))
		}
	case "tool_call", "tool_call_update":
		s.toolUpdate(&u.report)
	case "usage_update":
		s.compacted, s.used = s.compacted || u.Used < s.used, u.Used
		if u.Cost.Currency == "USD" && !s.ownUsage {
			s.total = new(u.Cost.Amount)
			s.SetUsage(executor.Usage{CostUSD: s.cost()})
		}
	}
}

// ended is called once the program is gone.
func (s *session) ended() {
	s.endLogin()
	if s.configured || !s.asked || s.Conversation == nil || s.agent.resumeMethod() == "" {
		return
	}
	if keepSession(s.Conversation, s.id) {
		s.Kept = &executor.Kept{ID: s.id, Total: s.Conversation.Total, Compacted: s.compacted}
		if s.total != nil {
			s.Kept.Total.CostUSD = s.total
		}
	}
}
