package pi

import (
	"bytes"
	"cmp"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

type content []struct{ Text, Thinking adapter.Value }

type usage struct {
	Input, Output, CacheRead, CacheWrite int
	Cost                                 struct{ Total *float64 }
}

func (u usage) common() executor.Usage {
	return executor.Usage{
		InputTokens:  u.Input + u.CacheRead + u.CacheWrite,
		CachedTokens: u.CacheRead,
		OutputTokens: u.Output,
		CostUSD:      u.Cost.Total,
	}
}

type message struct {
	Role, StopReason, Provider, Model string
	ErrorMessage                      adapter.Value
	Content                           content
	Usage                             usage
}

type event struct {
	Type, ID             string
	Message              message
	ToolCallID, ToolName string
	Args                 adapter.Subject
	Result               struct {
		Content content
		// Summary and Usage belong to a compaction.
		Summary adapter.Value
		Usage   usage
	}
	IsError      bool
	ErrorMessage adapter.Value
}

// The program exits with 0 after a failure, and may try again after agent_end,
// so the last message of the model decides.
type parser struct {
	*adapter.Turn
	calls     adapter.Calls
	sessionID string
	compacted bool
	answered  bool
	// retryAt is the time that the provider's latest refusal named in its headers.
	retryAt time.Time
}

func (p *parser) hear(line []byte) {
	var e event
	// Updates are most of the stream, and message_end repeats them.
	if bytes.HasPrefix(line, []byte(`{"type":"message_update"`)) || !adapter.Decode(line, &e) {
		return
	}
	switch e.Type {
	case "session":
		p.sessionID = e.ID
	case "message_end":
		switch e.Message.Role {
		case "assistant":
			p.message(&e.Message)
		case "user":
			p.userMessage(&e.Message)
		}
	case "auto_retry_start":
		p.Retrying(p.withReset(adapter.Transient(0, e.ErrorMessage.String())))
	case "compaction_start":
		// One that follows the answer is paid for, and must not be cut short.
		if p.answered {
			p.Working()
		}
	case "compaction_end":
		p.compacted = p.compacted || e.Result.Summary.Present()
		p.AddUsage(e.Result.Usage.common())
		if p.answered {
			p.Finish()
		}
	case "tool_execution_start":
		p.toolStart(e.ToolCallID, adapter.Call{Tool: e.ToolName, Subject: e.Args.String()})
	case "tool_execution_end":
		switch call := p.calls.Close(e.ToolCallID); {
		case e.IsError:
		case call.Tool == "read":
			p.Read(call.Subject)
		case call.Tool == "bash" && len(e.Result.Content) > 0:
			p.Ran(call.Subject, e.Result.Content[0].Text)
		}
	}
}

func (p *parser) toolStart(id string, call adapter.Call) {
	p.Using(call.Tool, call.Subject)
	p.calls.Open(id, call)
	// The extension never hears of a call of a tool that is not on offer.
	writes := call.Tool == "write" || call.Tool == "edit"
	if call.Tool == "bash" && !p.Shell || writes && !p.WritesFiles() {
		p.Refused(call.Tool, call.Subject, "the step does not grant this tool")
	}
}

// userMessage hears the prompt, or notes. After an answer, those start more work.
func (p *parser) userMessage(m *message) {
	for _, block := range m.Content {
		p.Told(block.Text)
	}
	p.answered = false
	p.Continue()
}

func (p *parser) message(m *message) {
	if m.StopReason != "error" && m.StopReason != "aborted" {
		p.Replied()
	}
	p.Provider, p.Answerer = cmp.Or(m.Provider, p.Provider), cmp.Or(m.Model, p.Answerer)
	p.AddUsage(m.Usage.common())
	p.Answer.Reset()
	for _, block := range m.Content {
		block.Text.CopyTo(&p.Answer)
	}
	p.answered = m.StopReason == "stop"
	switch m.StopReason {
	case "stop":
		p.Finish()
	case "toolUse":
		p.Continue()
	case "error":
		p.Fail(p.withReset(adapter.Classify(0, m.ErrorMessage.String())))
	default:
		cause := cmp.Or(m.ErrorMessage.String(), m.StopReason)
		p.Fail(executor.Failure{Class: executor.Failed, Message: "the model stopped early: " + cause})
	}
}

func (p *parser) withReset(f executor.Failure) executor.Failure {
	if f.ResetAt.IsZero() && time.Until(p.retryAt) > time.Minute {
		adapter.ResetsAt(&f, p.retryAt)
	}
	return f
}

// hearNotice hears what vernier's extension reports.
func (p *parser) hearNotice(line []byte) {
	var n struct {
		Fault    *struct{ Message, Advice string }
		Refused  *executor.Refusal
		Response *struct{ RetryAfter float64 }
	}
	switch {
	case !adapter.Notice(line, &n):
	case n.Fault != nil:
		p.Fail(executor.Failure{Class: executor.Setup, Message: n.Fault.Message, Advice: n.Fault.Advice})
		p.Stop()
	case n.Refused != nil:
		p.Refused(n.Refused.Tool, n.Refused.Subject, n.Refused.Reason)
	case n.Response != nil:
		p.retryAt = time.Now().Add(adapter.Wait(n.Response.RetryAfter))
	}
}
