package claude

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// stream follows the program's events through one turn.
type stream struct {
	*adapter.Turn
	input  *input
	getenv func(string) string
	calls  adapter.Calls

	session string
	// message is the id of the latest message. Each of its blocks is an event, and repeats its usage.
	message string
	// errorCode is the program's own name for its latest error.
	errorCode string
	resets    time.Time
	// before and total count the whole conversation: as the attempt began, and as the program last gave it.
	before, total executor.Usage
	// continued says that the answer reached the limit of output tokens, and goes on in the next message.
	continued        bool
	compacted, ended bool
	// notesFollow says that a turn has ended with notes still to be taken up, for which the program starts another.
	notesFollow bool
}

func newStream(t *adapter.Turn, getenv func(string) string) *stream {
	s := &stream{Turn: t, input: newInput(t.Writes), getenv: getenv}
	if t.TakesUp() {
		s.before, s.total = t.Conversation.Total, t.Conversation.Total
	}
	return s
}

func (s *stream) hear(line []byte) {
	s.input.silence.Stop()
	var e event
	if !adapter.Decode(line, &e) {
		return
	}
	switch {
	case e.Type == "result":
		s.result(&e)
	case s.ended:
		// A turn that the program starts by itself is paid for, but does not give the step's answer.
	case e.Type == "system":
		s.system(&e)
	case e.Type == "assistant":
		s.assistant(&e)
	case e.Type == "user" && e.IsReplay:
		s.Told(echoed(line))
	case e.Type == "user":
		s.user(&e)
	case e.Type == "control_request" && e.Request.Subtype == "can_use_tool":
		s.input.answer(e.RequestID, decide(s.Turn, e.Request))
	case e.Type == "control_request":
		s.input.decline(e.RequestID)
	case e.Type == "rate_limit_event" && e.RateLimitInfo.Status == "rejected":
		s.resets = time.Unix(e.RateLimitInfo.ResetsAt, 0)
	case e.Type == "rate_limit_event":
		s.resets = time.Time{}
	}
}

func (s *stream) system(e *event) {
	switch e.Subtype {
	case "init":
		s.begin(e)
	case "api_retry":
		s.Retrying(s.retryFailure(e))
	case "compact_boundary":
		s.compacted = s.compacted || e.Parent == ""
	}
}

func (s *stream) begin(e *event) {
	if s.notesFollow {
		// The turn that the notes have started gives the step's answer.
		s.notesFollow, s.continued, s.Output = false, false, nil
		s.Continue()
	}
	s.session, s.Provider = e.SessionID, "anthropic"
	if e.APIKeySource != "" {
		s.Login = billed(e.APIKeySource, s.getenv)
	}
	s.RequireVersion(e.Version)
	// The program would carry on, at the user's cost, without what the step was granted.
	stop := func(message, advice string) {
		s.Fail(executor.Failure{Class: executor.Setup, Message: message, Advice: advice})
		s.Stop()
	}
	for _, fault := range e.PluginErrors {
		stop("claude could not load the step's skills: "+fault.Message, `give the executor "delivery": "prompt"`)
	}
	statuses := map[string]string{}
	for _, server := range e.MCPServers {
		statuses[server.Name] = server.Status
	}
	for _, server := range s.Servers {
		switch status := statuses[server.Name]; {
		case status == "failed", status == "needs-auth":
			message := fmt.Sprintf("claude could not connect to the MCP server %q (%s)", server.Name, status)
			stop(message, `check its entry in "mcpServers"`)
		case status == "" && e.MCPServers != nil:
			message := fmt.Sprintf("claude's settings do not allow the MCP server %q", server.Name)
			stop(message, "see allowedMcpServers and deniedMcpServers in them")
		}
	}
}

func (s *stream) assistant(e *event) {
	// The program words its own errors as messages of a model with this name.
	if e.Message.Model == "<synthetic>" {
		s.errorCode = e.Error.String()
		return
	}
	if e.Message.ID != s.message {
		s.message = e.Message.ID
		s.AddUsage(e.Message.Usage.total())
	}
	if e.Parent == "" {
		s.Answerer = cmp.Or(e.Message.Model, s.Answerer)
		s.Replied()
	}
	for _, block := range e.Message.Content {
		switch {
		case block.Type == "text" && e.Parent == "":
			if !s.continued {
				s.Answer.Reset()
			}
			block.Text.CopyTo(&s.Answer)
		case block.Type == "tool_use":
			s.continued = false
			s.Using(block.Name, block.Input.String())
			s.calls.Open(block.ID, adapter.Call{Tool: block.Name, Subject: block.Input.String()})
		}
	}
}

func (s *stream) user(e *event) {
	for _, block := range e.Message.Content {
		if block.Type == "text" && e.Parent == "" {
			s.continued = e.IsSynthetic && strings.HasPrefix(block.Text.String(), "Output token limit")
		}
		call := s.calls.Close(block.ToolUseID)
		switch {
		case block.IsError && e.refuses(block.ToolUseID):
			s.Refused(call.Tool, call.Subject, refusalReason(block.Content.String()))
		case block.IsError, e.Parent != "":
			// A skill that only a subagent saw has not reached the agent.
		case call.Tool == "Skill" && e.ToolUseResult.Success:
			name := strings.TrimPrefix(strings.TrimPrefix(call.Subject, "/"), executor.PluginName+":")
			s.Loaded(name, executor.Invoked)
		case call.Tool == "Read":
			s.Read(call.Subject)
		case call.Tool == "Bash":
			s.Ran(call.Subject, block.Content)
		}
	}
}

// refuses reports whether a call failed because it was not allowed, or the step has no such tool.
func (e *event) refuses(call string) bool {
	for _, meta := range e.ToolResultMeta {
		if meta.ID == call {
			return meta.PermissionDecision.Decision == "reject" || meta.CallEnded == "target_unavailable"
		}
	}
	return false
}

// refusalReason takes the program's own wrapping off what the model was told.
func refusalReason(told string) string {
	if _, said, byHook := strings.Cut(told, "|| exit 2]: "); byHook {
		return "A hook refused it: " + said
	}
	return strings.TrimSuffix(strings.TrimPrefix(told, "<tool_use_error>"), "</tool_use_error>")
}

func (s *stream) result(e *event) {
	total := e.ModelUsage.sum(e.TotalCostUSD)
	if e.ModelUsage == nil {
		total = e.Usage.total()
		total.CostUSD = e.TotalCostUSD
	}
	if total.InputTokens > 0 {
		s.countTotal(total)
	}
	if s.ended {
		return
	}
	f := s.failure(e)
	// If no such turn begins, the program is stopped as one that lingers, and this answer stands.
	s.notesFollow = f == nil && s.AwaitsNotes()
	if !s.notesFollow {
		s.ended = true
		s.input.close()
	}
	if f != nil {
		s.Fail(*f)
		if s.AwaitsNotes() {
			// They would start a turn whose work nobody follows.
			s.Stop()
		}
		return
	}
	switch {
	case e.StructuredOutput.Present():
		s.Output = bytes.Clone(e.StructuredOutput)
		s.Answer.Reset()
		_, _ = s.Answer.Write(s.Output)
	case !s.continued:
		s.Answer.Reset()
		e.Result.CopyTo(&s.Answer)
	}
	s.Finish()
}

// countTotal takes the program's count for the whole conversation, and reports the attempt's share of it.
func (s *stream) countTotal(total executor.Usage) {
	s.total = total
	share := total
	// A count below the earlier one has started again from zero.
	if total.InputTokens >= s.before.InputTokens {
		share.InputTokens -= s.before.InputTokens
		share.CachedTokens -= s.before.CachedTokens
		share.OutputTokens -= s.before.OutputTokens
		if total.CostUSD != nil && s.before.CostUSD != nil {
			share.CostUSD = new(*total.CostUSD - *s.before.CostUSD)
		}
	}
	s.SetUsage(share)
}
