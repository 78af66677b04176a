package gemini

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

type event struct {
	Type, Role, Status, Severity, Model string
	Delta                               bool
	Content, Output, Message            adapter.Value
	SessionID                           string `json:"session_id"`
	ToolName                            string `json:"tool_name"`
	ToolID                              string `json:"tool_id"`
	Parameters                          adapter.Subject
	Error                               struct {
		Type    string
		Message adapter.Value
	}
	Stats struct {
		Total  int `json:"total_tokens"`
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
		Cached int
	}
}

// statusOf gives the HTTP status that a type of the program's errors stands for.
var statusOf = map[string]int{
	"TerminalQuotaError": 429, "RetryableQuotaError": 429, "FatalAuthenticationError": 401, "ModelNotFoundError": 404,
}

// stream hears the events of one attempt.
type stream struct {
	*adapter.Turn
	// ending returns the model's reason for ending its latest answer, if that is known.
	ending  func() string
	session string
	calls   adapter.Calls
	// warning is the latest error event that the model has not spoken after.
	warning string
}

func (s *stream) hear(line []byte) {
	var e event
	if !adapter.Decode(line, &e) {
		return
	}
	switch e.Type {
	case "init":
		s.session = e.SessionID
	case "message":
		if e.Role == "assistant" {
			s.Working()
			s.warning = ""
			e.Content.CopyTo(&s.Answer)
		}
	case "tool_use":
		s.Answer.Reset()
		s.Using(e.ToolName, e.Parameters.String())
		s.calls.Open(e.ToolID, adapter.Call{Tool: e.ToolName, Subject: e.Parameters.String()})
	case "tool_result":
		s.toolResult(&e)
	case "error":
		s.warning = e.Message.String()
	case "result":
		// Only the total counts the model's thinking, which is billed as output.
		output := max(e.Stats.Output, e.Stats.Total-e.Stats.Input)
		s.SetUsage(executor.Usage{InputTokens: e.Stats.Input, CachedTokens: e.Stats.Cached, OutputTokens: output})
		if f := s.failure(&e); f.Class != "" {
			s.Fail(f)
		} else {
			s.Finish()
		}
	}
}

func (s *stream) toolResult(e *event) {
	call := s.calls.Close(e.ToolID)
	switch {
	case e.Status != "success":
		if reason := refusal(call.Tool, e.Error.Type, e.Error.Message.String()); reason != "" {
			s.Refused(call.Tool, call.Subject, reason)
		}
	case call.Tool == "read_file":
		s.Read(call.Subject)
	case call.Tool == "run_shell_command":
		s.Ran(call.Subject, e.Output)
	}
}

// refusal returns the reason for which a call was refused, or "" if it merely failed.
func refusal(tool, errorType, message string) string {
	granted := []string{"write_file", "replace", "run_shell_command"}
	switch {
	case errorType == "tool_not_registered" && slices.Contains(granted, tool):
		return "the step does not have this tool"
	case errorType == "policy_violation", errorType == "path_not_in_workspace",
		strings.HasPrefix(message, "Tool execution blocked"), strings.HasPrefix(message, "Path not in workspace"):
		return message
	}
	return ""
}

// failure says what a result stands for. The program reports success for many a turn that was cut off.
func (s *stream) failure(result *event) executor.Failure {
	message := cmp.Or(result.Error.Message.String(), s.warning)
	answer, _ := s.Answer.Whole()
	switch ending := s.ending(); {
	case strings.HasPrefix(message, "The model response was blocked"):
		return executor.Failure{Class: executor.Declined, Message: message}
	case result.Status != "success":
		return adapter.Classify(statusOf[result.Error.Type], message)
	case strings.HasPrefix(message, "Agent execution blocked") && !s.Counted():
		return executor.Failure{Class: executor.Setup, Message: message, Advice: "see your BeforeAgent hooks"}
	case message != "":
		return executor.Failure{Class: executor.Failed, Message: message}
	case slices.Contains([]string{"SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"}, ending):
		return executor.Failure{Class: executor.Declined, Message: "the model's answer was blocked: " + ending}
	case ending != "" && ending != "STOP":
		return executor.Failure{Class: executor.Failed, Message: "the model stopped early: " + ending}
	case answer == "" && !s.Counted():
		// The program says nothing when it finds that a request would not fit.
		const full = "gemini ended without calling its model, as it does when the context is full"
		return executor.Failure{Class: executor.Overflow, Message: full, Advice: adapter.ShortenTask}
	case answer == "":
		return executor.Failure{Class: executor.Failed, Message: "gemini ended its turn without an answer"}
	}
	return executor.Failure{}
}
