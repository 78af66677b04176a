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

type event struct {
	Type, Subtype, Model string
	Message              struct {
		ID, Model string
		Usage     usage
		Content   []struct {
			Type, ID, Name          string
			Text, Thinking, Content adapter.Value
			Input                   adapter.Subject
			ToolUseID               string `json:"tool_use_id"`
			IsError                 bool   `json:"is_error"`
		}
	}
	ToolUseResult struct{ Success bool } `json:"tool_use_result"`

	PluginErrors []struct{ Message string }      `json:"plugin_errors"`
	MCPServers   []struct{ Name, Status string } `json:"mcp_servers"`

	Error         adapter.Value
	ErrorStatus   int     `json:"error_status"`
	RetryDelayMS  float64 `json:"retry_delay_ms"`
	RateLimitInfo struct {
		Status   string
		ResetsAt int64
	} `json:"rate_limit_info"`

	IsError          bool `json:"is_error"`
	APIErrorStatus   int  `json:"api_error_status"`
	Result           adapter.Value
	Errors           []string
	StructuredOutput adapter.Value `json:"structured_output"`
	Usage            usage
	TotalCostUSD     *float64 `json:"total_cost_usd"`
}

type usage struct {
	Input      int `json:"input_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Output     int `json:"output_tokens"`
}

func (u usage) total() executor.Usage {
	return executor.Usage{
		InputTokens:  u.Input + u.CacheRead + u.CacheWrite,
		CachedTokens: u.CacheRead,
		OutputTokens: u.Output,
	}
}

type stream struct {
	*adapter.Turn
	calls adapter.Calls
	// message is the id of the latest message. Each of its blocks is an event, and repeats its usage.
	message string
	resets  time.Time
}

func parser(t *adapter.Turn) func([]byte) { return (&stream{Turn: t, calls: adapter.Calls{}}).hear }

func (s *stream) hear(line []byte) {
	var e event
	if !adapter.Decode(line, &e) {
		return
	}
	switch e.Type {
	case "system":
		s.system(&e)
	case "assistant":
		s.assistant(&e)
	case "user":
		s.toolResults(&e)
	case "rate_limit_event":
		if s.resets = (time.Time{}); e.RateLimitInfo.Status == "rejected" {
			s.resets = time.Unix(e.RateLimitInfo.ResetsAt, 0)
		}
	case "result":
		s.result(&e)
	}
}

func (s *stream) system(e *event) {
	if e.Subtype == "api_retry" {
		message := "the model's API could not be reached"
		if e.ErrorStatus != 0 {
			message = fmt.Sprintf("the model's API answered %d (%s)", e.ErrorStatus, e.Error)
		}
		f := adapter.Transient(e.ErrorStatus, message)
		f.RetryAfter = adapter.Wait(e.RetryDelayMS / 1000)
		s.Retrying(f)
		return
	}
	// The program would carry on, at the user's cost, without what the step was granted.
	for _, fault := range e.PluginErrors {
		s.Fail(
			executor.Failure{
				Class:   executor.Setup,
				Message: "claude could not load the step's skills: " + fault.Message,
				Advice:  `give the executor "delivery": "prompt"`,
			},
		)
		s.Stop()
	}
	for _, server := range e.MCPServers {
		if server.Status == "failed" || server.Status == "needs-auth" {
			s.Fail(
				executor.Failure{
					Class: executor.Setup,
					Message: fmt.Sprintf("claude could not connect to the MCP server %q (%s)",
						server.Name, server.Status),
					Advice: `check its entry in "mcpServers"`,
				},
			)
			s.Stop()
		}
	}
}

func (s *stream) assistant(e *event) {
	// The program words its own errors as messages of a model with this name.
	if e.Message.Model == "<synthetic>" {
		return
	}
	if e.Message.ID != s.message {
		s.message = e.Message.ID
		s.AddUsage(e.Message.Usage.total())
	}
	for _, block := range e.Message.Content {
		switch block.Type {
		case "text":
			s.Answer.Reset()
			block.Text.CopyTo(&s.Answer)
		case "tool_use":
			s.Using(block.Name, block.Input.String())
			s.calls.Open(block.ID, adapter.Call{Tool: block.Name, Subject: block.Input.String()})
		}
	}
}

func (s *stream) toolResults(e *event) {
	for _, block := range e.Message.Content {
		switch call := s.calls.Close(block.ToolUseID); {
		case block.IsError:
		case call.Tool == "Skill" && e.ToolUseResult.Success:
			s.Loaded(strings.TrimPrefix(strings.TrimPrefix(call.Subject, "/"), executor.PluginName+":"),
				executor.Invoked)
		case call.Tool == "Read":
			s.Read(call.Subject)
		case call.Tool == "Bash":
			s.Ran(call.Subject, block.Content)
		}
	}
}

func (s *stream) result(e *event) {
	if total := e.Usage.total(); total.InputTokens > 0 {
		total.CostUSD = e.TotalCostUSD
		s.SetUsage(total)
	}
	switch {
	case e.Subtype == "error_max_budget_usd":
		s.Fail(
			executor.Failure{
				Class:   executor.Budget,
				Message: fmt.Sprintf("claude stopped at the $%.4g that was left of the budget", s.MaxUSD),
			},
		)
	case e.Subtype != "success":
		s.Fail(executor.Failure{Class: executor.Failed, Message: cmp.Or(strings.Join(e.Errors, "; "), e.Subtype)})
	case e.IsError:
		f := adapter.Classify(e.APIErrorStatus, e.Result.String())
		if wait := time.Until(s.resets); f.Class == executor.RateLimit && wait > 0 {
			f.RetryAfter = adapter.Wait(wait.Seconds())
		}
		s.Fail(f)
	case len(e.StructuredOutput) > executor.MaxText:
		s.Fail(
			executor.Failure{
				Class: executor.Failed,
				Message: fmt.Sprintf("the answer has %d bytes of JSON, over the limit of 1 MiB",
					len(e.StructuredOutput)),
			},
		)
	default:
		s.Answer.Reset()
		if e.StructuredOutput.Present() {
			s.Output = bytes.Clone(e.StructuredOutput)
			_, _ = s.Answer.Write(s.Output)
		} else {
			e.Result.CopyTo(&s.Answer)
		}
		s.Finish()
	}
}
