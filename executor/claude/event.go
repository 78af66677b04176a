package claude

import (
	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// event is a line that the program prints. Each type fills a few of the fields.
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
	// Parent is set in the messages of a subagent.
	Parent string `json:"parent_tool_use_id"`
	// IsSynthetic marks a user's message that the program wrote.
	IsSynthetic bool
	// IsReplay marks the echo of a message that the program was sent.
	IsReplay       bool
	ToolUseResult  struct{ Success bool } `json:"tool_use_result"`
	ToolResultMeta []struct {
		ID                 string
		CallEnded          string                    `json:"call_ended"`
		PermissionDecision struct{ Decision string } `json:"permission_decision"`
	} `json:"tool_result_meta"`

	RequestID string `json:"request_id"`
	Request   question

	SessionID    string `json:"session_id"`
	Version      string `json:"claude_code_version"`
	APIKeySource string
	PluginErrors []struct{ Message string }      `json:"plugin_errors"`
	MCPServers   []struct{ Name, Status string } `json:"mcp_servers"`

	Error         adapter.Value
	ErrorStatus   int     `json:"error_status"`
	RetryDelayMS  float64 `json:"retry_delay_ms"`
	RateLimitInfo struct {
		Status   string
		ResetsAt int64
	} `json:"rate_limit_info"`

	IsError          bool   `json:"is_error"`
	APIErrorStatus   int    `json:"api_error_status"`
	APIError         string `json:"api_error"`
	APIErrorType     string `json:"api_error_type"`
	TerminalReason   string `json:"terminal_reason"`
	StopReason       string `json:"stop_reason"`
	Result           adapter.Value
	Errors           []string
	StructuredOutput adapter.Value `json:"structured_output"`
	Usage            usage
	ModelUsage       usageByModel
	TotalCostUSD     *float64 `json:"total_cost_usd"`
}

// echoed returns the message in an echo, whose content is a text or blocks of text.
func echoed(line []byte) adapter.Value {
	var e struct {
		Message struct{ Content adapter.Value }
	}
	adapter.Decode(line, &e)
	return e.Message.Content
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

// usageByModel counts a whole conversation, with its subagents and its compactions.
type usageByModel map[string]struct {
	InputTokens, CacheReadInputTokens, CacheCreationInputTokens, OutputTokens int
}

func (models usageByModel) sum(cost *float64) executor.Usage {
	total := executor.Usage{CostUSD: cost}
	for _, u := range models {
		total.InputTokens += u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens
		total.CachedTokens += u.CacheReadInputTokens
		total.OutputTokens += u.OutputTokens
	}
	return total
}
