package copilot

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

type event struct {
	Type     string
	ExitCode int
	Data     struct {
		// ParentToolCallID marks what a subagent does.
		ParentToolCallID                string
		Model, ToolCallID, ToolName     string
		Content, ReasoningText, Message adapter.Value
		Arguments                       adapter.Subject
		Success                         bool
		Result                          struct{ Content adapter.Value }
		Error                           struct {
			Code    string
			Message adapter.Value
		}
		InfoType, ErrorType, ErrorCode, ProviderErrorType string
		ErrorMessage                                      adapter.Value
		StatusCode                                        int
		Servers                                           []struct{ Name, Status, Error string }
	}
}

type parser struct {
	*adapter.Turn
	calls adapter.Calls
	// session is the program's own record, which alone has the usage. counted is how far that has been read.
	session   string
	counted   int64
	compacted bool
	// refusal is the API's answer to the latest call that failed.
	refusal executor.Failure
}

func (p *parser) hear(line []byte) {
	var e event
	if !adapter.Decode(line, &e) {
		return
	}
	switch data := &e.Data; e.Type {
	case "session.mcp_servers_loaded":
		for _, server := range data.Servers {
			p.checkServer(server.Name, server.Status, server.Error)
		}
	case "assistant.message":
		p.Working()
		if data.ParentToolCallID != "" {
			return
		}
		p.Answerer = data.Model
		p.Answer.Reset()
		data.Content.CopyTo(&p.Answer)
	case "assistant.turn_end":
		p.countUsage()
	case "tool.execution_start":
		p.toolStart(&e)
	case "tool.execution_complete":
		p.toolEnd(&e)
	case "session.compaction_complete":
		p.compacted = p.compacted || data.Success
	case "model.call_failure":
		message := cmp.Or(data.ErrorMessage.String(), "the model's API cannot be reached")
		p.refusal = adapter.Transient(data.StatusCode, message, data.ErrorCode, data.ErrorType)
	case "session.info":
		if data.InfoType == "model_retry" {
			p.Retrying(cmp.Or(p.refusal, executor.Failure{Class: executor.Outage, Message: data.Message.String()}))
		}
	case "session.error":
		p.Fail(classify(&e))
	case "result":
		if e.ExitCode == 0 && !p.Failed() {
			p.Finish()
		}
	}
}

// checkServer stops a step that would have to go on without an MCP server that it asked for.
func (p *parser) checkServer(name, status, cause string) {
	granted := slices.ContainsFunc(p.Servers, func(s executor.Server) bool { return s.Name == name })
	if granted && status != "connected" && status != "pending" {
		message := fmt.Sprintf("the MCP server %q did not start: %s", name, cmp.Or(cause, status))
		p.Fail(executor.Failure{Class: executor.Setup, Message: message, Advice: "check that it runs by hand"})
		p.Stop()
	}
}

func (p *parser) toolStart(e *event) {
	call := adapter.Call{Tool: e.Data.ToolName, Subject: e.Data.Arguments.String()}
	if call.Tool == "apply_patch" {
		args := decodeArguments([]byte(e.Data.Arguments.Raw))
		call.Subject = strings.Join(patchedFiles(args.Input+"\n"+args.Patch), ", ")
	}
	p.Using(call.Tool, call.Subject)
	p.calls.Open(e.Data.ToolCallID, call)
}

func (p *parser) toolEnd(e *event) {
	call := p.calls.Close(e.Data.ToolCallID)
	cause := e.Data.Error.Message.String()
	switch {
	case e.Data.Error.Code == "denied":
		p.Refused(call.Tool, call.Subject, strings.TrimPrefix(cause, "Denied by preToolUse hook: "))
	case cause == fmt.Sprintf("Tool '%s' does not exist.", call.Tool):
		p.Refused(call.Tool, call.Subject, "the step does not grant this tool")
	case !e.Data.Success:
	case e.Data.ParentToolCallID != "":
		// A skill that only a subagent has read was not delivered.
	case call.Tool == "view":
		p.Read(call.Subject)
	case call.Tool == "bash":
		p.Ran(call.Subject, e.Data.Result.Content)
	}
}

func (p *parser) countUsage() {
	p.counted = adapter.FollowLines(p.session, p.counted, func(line []byte) {
		var record struct {
			Data struct {
				Usage struct{ InputTokens, CacheReadTokens, OutputTokens int }
			}
		}
		if bytes.HasPrefix(line, []byte(`{"type":"session.usage_record"`)) && adapter.Decode(line, &record) {
			u := record.Data.Usage
			p.AddUsage(executor.Usage{
				InputTokens: u.InputTokens, CachedTokens: u.CacheReadTokens, OutputTokens: u.OutputTokens,
			})
		}
	})
}

// classify goes by the program's own kind of error, where that leaves no doubt.
func classify(e *event) executor.Failure {
	data := &e.Data
	f := adapter.Classify(data.StatusCode, data.Message.String(), data.ErrorCode, data.ProviderErrorType)
	switch data.ErrorType {
	case "authentication", "authorization":
		f.Class = executor.Login
	case "quota":
		f.Class, f.Advice = executor.Setup, adapter.AddCredit
	case "policy":
		f.Class, f.Advice = executor.Setup, "ask whoever manages your organization's Copilot policies"
	case "context_limit":
		f.Class, f.Advice = executor.Overflow, adapter.ShortenTask
	case "rate_limit":
		if f.Class != executor.Setup {
			f = adapter.Classify(429, f.Message)
		}
	}
	return f
}
