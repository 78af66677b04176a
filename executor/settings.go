package executor

// Settings configure an adapter, as an entry of the config's `executors` does.
type Settings struct {
	// Command replaces the adapter's program, and Args are added to its arguments.
	Command, Args []string
	// Env is never stored in a run.
	Env   map[string]string
	Model string
	// Prompt forces skills to be embedded in the prompt.
	Prompt bool
	// Prices give a cost to an agent that reports only tokens.
	Prices *Prices
	// Effort is the reasoning effort, in the program's own words.
	Effort string
	// Inherit names more of the user's own set-up to keep.
	Inherit []Inherited
}

// Inherited is a part of the user's set-up that is left out unless Settings.Inherit names it.
type Inherited string

// The parts that can be inherited.
const (
	// InheritHooks keeps the hooks that do not guard. Those that do are always kept.
	InheritHooks Inherited = "hooks"
	// InheritAgents keeps subagents, InheritCommands slash commands, and InheritMCP the project's MCP servers.
	InheritAgents   Inherited = "agents"
	InheritCommands Inherited = "commands"
	InheritMCP      Inherited = "mcp"
)

// Prices are US dollars per million tokens.
type Prices struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
	// Cached is the price of input that was read from a cache. With none, that costs as much as other input.
	Cached *float64 `json:"cached,omitempty"`
}

// Cost prices tokens, none of which was read from a cache.
func (p Prices) Cost(input, output int) float64 {
	return (float64(input)*p.Input + float64(output)*p.Output) / 1e6
}

// Of prices an attempt's tokens.
func (p Prices) Of(u Usage) float64 {
	if p.Cached == nil {
		return p.Cost(u.InputTokens, u.OutputTokens)
	}
	return p.Cost(u.InputTokens-u.CachedTokens, u.OutputTokens) + float64(u.CachedTokens)*(*p.Cached)/1e6
}
