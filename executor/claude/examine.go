package claude

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/amount"
	"github.com/vernier-loops/vernier/internal/disk"
)

const subscription = "subscription"

// billed names the login that the program uses, from the source of its API key and its variables.
func billed(keySource string, getenv func(string) string) string {
	for _, cloud := range []struct{ variable, name string }{
		{"CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"},
		{"CLAUDE_CODE_USE_VERTEX", "Google Vertex AI"},
		{"CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"},
	} {
		if !slices.Contains([]string{"", "0", "false"}, getenv(cloud.variable)) {
			return cloud.name
		}
	}
	switch {
	case getenv("ANTHROPIC_AUTH_TOKEN") != "":
		return "ANTHROPIC_AUTH_TOKEN"
	case keySource != "" && keySource != "none":
		return keySource
	}
	return subscription
}

// Examine says which login will be billed, and what of the user's set-up holds under vernier.
func (e *Executor) Examine(ctx context.Context, source string) executor.Findings {
	x := examination{Findings: e.program.Examine(ctx), program: e.program, in: folders{e.home(), source}}
	var err error
	if x.setup, err = readSetup(x.in, func(executor.Inherited) bool { return true }); err != nil {
		x.Problems = append(x.Problems, strings.Split(err.Error(), "\n")...)
	}
	x.login(ctx)
	for _, f := range x.Files {
		x.rules(f)
		x.hooks(f)
	}
	x.instructions()
	x.extras()
	effort := e.program.Settings.Effort
	if !slices.Contains([]string{"", "low", "medium", "high", "xhigh", "max"}, effort) {
		x.warn("claude ignores the effort %q; it knows low, medium, high, xhigh and max", effort)
	}
	return x.Findings
}

type examination struct {
	executor.Findings
	*setup
	program adapter.Program
	in      folders
}

func (x *examination) warn(format string, args ...any) {
	x.Warnings = append(x.Warnings, fmt.Sprintf(format, args...))
}

func (x *examination) login(ctx context.Context) {
	values, helper := map[string]string{}, ""
	for _, f := range x.Files {
		if f.Origin == inPlugin || !disk.Within(x.in.project, filepath.Join(x.in.project, f.Dir)) {
			continue
		}
		for name, value := range adapter.Section(f.Values, "env") {
			values[name] = fmt.Sprint(value)
		}
		if f.Values["apiKeyHelper"] != nil {
			helper = "apiKeyHelper"
		}
	}
	maps.Copy(values, x.program.Settings.Env)
	getenv := func(name string) string { return cmp.Or(values[name], x.program.Getenv(name)) }
	keySource := helper
	if getenv("ANTHROPIC_API_KEY") != "" {
		keySource = "ANTHROPIC_API_KEY"
	}
	// Without the key and the user's settings, the program tells of the login that it has stored.
	noKey := []string{"ANTHROPIC_API_KEY=", "ANTHROPIC_AUTH_TOKEN="}
	printed, err := x.program.Ask(ctx, noKey, "--setting-sources=", "auth", "status")
	var stored struct{ APIKeySource, SubscriptionType string }
	adapter.Decode([]byte(printed), &stored)
	x.Login = billed(cmp.Or(keySource, stored.APIKeySource), getenv)
	switch {
	case x.Login == subscription && err != nil:
		x.Login = ""
		x.warn("claude is not logged in; %s", x.program.Login)
	case x.Login == subscription && stored.SubscriptionType != "":
		x.Login += " (" + stored.SubscriptionType + ")"
	case x.Login == "ANTHROPIC_API_KEY" && stored.SubscriptionType != "":
		x.warn("ANTHROPIC_API_KEY is billed, not your %s subscription, even if you declined the key in claude; "+
			`to use the subscription, give the executor "env": {"ANTHROPIC_API_KEY": ""}`, stored.SubscriptionType)
	}
}

func (x *examination) rules(f settingsFile) {
	var file struct{ Permissions rules }
	f.decode(&file)
	if n := len(file.Permissions.Deny) + len(file.Permissions.Ask); n > 0 {
		x.Kept = append(x.Kept, fmt.Sprintf("%s in %s", amount.Count(n, "deny or ask rule"), f))
	}
	if n := len(file.Permissions.Allow); n > 0 {
		what := fmt.Sprintf("%s in %s", amount.Count(n, "allow rule"), f)
		x.LeftOut = append(x.LeftOut, what+"; a step has only its own grants")
	}
	if adapter.Section(f.Values, "sandbox")["enabled"] == true {
		x.Kept = append(x.Kept, fmt.Sprintf("the sandbox in %s", f))
	}
	if names := slices.Sorted(maps.Keys(f.servers())); len(names) > 0 {
		what := fmt.Sprintf("the MCP servers of %s (%s)", f, strings.Join(names, ", "))
		x.program.Inheritable(&x.Findings, executor.InheritMCP, what)
	}
}

func (x *examination) hooks(f settingsFile) {
	events := f.hooks()
	for _, event := range slices.Sorted(maps.Keys(events)) {
		n := 0
		for _, group := range events[event] {
			n += len(group.Hooks)
			if event == beforeTool && slices.ContainsFunc(group.Hooks, callsMCP) {
				x.Problems = append(x.Problems, mcpGuardError(f).Error())
			}
		}
		what := fmt.Sprintf("%s in %s", amount.Count(n, event+" hook"), f)
		switch {
		case n == 0:
		case x.hooksAreOff():
			x.LeftOut = append(x.LeftOut, what+"; your settings have disableAllHooks")
		case event == onQuestion:
			x.LeftOut = append(x.LeftOut, what+"; vernier answers from the step's grants")
		case hookIsKept(event, false):
			x.Kept = append(x.Kept, what)
		default:
			x.program.Inheritable(&x.Findings, executor.InheritHooks, what)
		}
	}
}

func (x *examination) instructions() {
	var found []string
	if adapter.Exists(x.in.home, "CLAUDE.md") {
		found = append(found, "your own CLAUDE.md")
	}
	for _, name := range []string{"CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules"} {
		if adapter.Exists(x.in.project, name) {
			found = append(found, name)
		}
	}
	if len(found) > 0 {
		x.Kept = append(x.Kept, "the instructions in "+strings.Join(found, ", ")+", and those of subfolders")
	}
}

// extras lists subagents, slash commands, plugins and the user's own MCP servers.
func (x *examination) extras() {
	if names := x.defined("agents"); len(names) > 0 {
		x.program.Inheritable(&x.Findings, executor.InheritAgents, amount.Count(len(names), "subagent"))
	}
	if names := x.defined("commands"); len(names) > 0 {
		x.program.Inheritable(&x.Findings, executor.InheritCommands, amount.Count(len(names), "slash command"))
	}
	for _, path := range slices.Sorted(maps.Keys(x.Definitions)) {
		if hasOwnHooks(x.Definitions[path]) {
			x.LeftOut = append(x.LeftOut, path+", as it has hooks of its own")
		}
	}
	if names := x.plugins(); len(names) > 0 {
		x.LeftOut = append(x.LeftOut, "all but the hooks of the plugins "+strings.Join(names, ", "))
	}
	var state struct{ MCPServers map[string]struct{} }
	// The program's own record, which need not be readable for a step to run.
	_ = adapter.ReadSettings(filepath.Join(x.program.Home(homeVariable), ".claude.json"), &state)
	if names := slices.Sorted(maps.Keys(state.MCPServers)); len(names) > 0 {
		x.LeftOut = append(x.LeftOut,
			"your own MCP servers ("+strings.Join(names, ", ")+`); a step gets those of the config's "mcpServers"`)
	}
}
