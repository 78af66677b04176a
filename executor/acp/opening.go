package acp

import (
	"cmp"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

const (
	protocolVersion = 1
	// loginVariable names the way to log in, for an agent that offers several.
	loginVariable = "VERNIER_ACP_LOGIN"
)

// loginLimit ends a login that waits for a person, as one that opens a browser does.
var loginLimit = 30 * time.Second

// agent is what the program says of itself.
type agent struct {
	ProtocolVersion   int
	AgentCapabilities struct {
		LoadSession         bool
		MCPCapabilities     map[string]bool
		SessionCapabilities struct{ Resume *struct{} }
	}
	AuthMethods []struct{ ID, Type string }
}

// resumeMethod prefers the method that does not replay the conversation. It is "" if the agent has neither.
func (a agent) resumeMethod() string {
	switch {
	case a.AgentCapabilities.SessionCapabilities.Resume != nil:
		return "session/resume"
	case a.AgentCapabilities.LoadSession:
		return "session/load"
	}
	return ""
}

func (s *session) initialize() {
	version := "devel"
	if build, ok := debug.ReadBuildInfo(); ok {
		version = cmp.Or(build.Main.Version, version)
	}
	s.request("initialize", object{
		"protocolVersion":    protocolVersion,
		"clientInfo":         object{"name": "vernier", "version": version},
		"clientCapabilities": object{"fs": object{"readTextFile": !s.ownFiles, "writeTextFile": !s.ownFiles}},
	}, s.initialized)
}

func (s *session) initialized(result adapter.Value) {
	adapter.Decode(result, &s.agent)
	if version := s.agent.ProtocolVersion; version != protocolVersion {
		message := fmt.Sprintf("the agent speaks version %d of ACP, and vernier version %d", version, protocolVersion)
		s.giveUp(executor.Setup, message, "")
		return
	}
	for _, server := range s.Servers {
		if server.URL != "" && !s.agent.AgentCapabilities.MCPCapabilities[server.Type] {
			message := fmt.Sprintf("the agent cannot reach the MCP server %q over %s", server.Name, server.Type)
			s.giveUp(executor.Setup, message, `give that server a "command"`)
			return
		}
	}
	s.open()
}

func describeServers(t *adapter.Turn) ([]object, error) {
	servers := []object{}
	for _, server := range t.Servers {
		if server.URL == "" {
			starter := t.Starter(server)
			servers = append(servers,
				object{"name": server.Name, "command": starter[0], "args": starter[1:], "env": []object{}})
			continue
		}
		values, err := t.Headers(server)
		if err != nil {
			return nil, err
		}
		headers := []object{}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			headers = append(headers, object{"name": name, "value": values[name]})
		}
		servers = append(servers,
			object{"name": server.Name, "type": server.Type, "url": server.URL, "headers": headers})
	}
	return servers, nil
}

// open begins a session, or takes one up.
func (s *session) open() {
	params := object{"cwd": s.Dir, "mcpServers": s.servers}
	switch method := s.agent.resumeMethod(); {
	case s.resume == "":
		s.request("session/new", params, s.opened)
	case method == "":
		s.giveUp(executor.Gone, "the agent cannot take up a conversation", "")
	default:
		params["sessionId"] = s.resume
		s.request(method, params, s.opened)
	}
}

// login is the state of the one login that a session may try.
type login struct {
	timer *time.Timer
	late  atomic.Bool
}

// authenticate logs in, after the agent has asked for that. It does not choose among several ways,
// since they may bill different accounts.
func (s *session) authenticate(refusal executor.Failure) {
	var offered []string
	for _, method := range s.agent.AuthMethods {
		// The other types need a person at a terminal.
		if method.Type == "" || method.Type == "agent" {
			offered = append(offered, method.ID)
		}
	}
	chosen := s.Getenv(loginVariable)
	if chosen == "" && len(offered) == 1 {
		chosen = offered[0]
	}
	if !slices.Contains(offered, chosen) {
		refusal.Class = executor.Login
		if len(offered) > 0 {
			refusal.Advice = fmt.Sprintf(
				`log in with the agent itself, or set %s in the executor's "env" to one of: %s`,
				loginVariable, strings.Join(offered, ", "))
		}
		s.fail(refusal)
		return
	}
	s.login.timer = time.AfterFunc(loginLimit, func() {
		s.login.late.Store(true)
		s.kill()
	})
	s.request("authenticate", object{"methodId": chosen}, func(adapter.Value) {
		s.login.timer.Stop()
		s.Login = chosen
		s.open()
	})
}

// endLogin explains a program that was ended because its login took too long.
func (s *session) endLogin() {
	if s.login.timer != nil {
		s.login.timer.Stop()
	}
	if s.login.late.Load() {
		message := fmt.Sprintf("the agent did not log in within %s, and may be waiting for a person", loginLimit)
		s.giveUp(executor.Login, message, "")
	}
}

// choices are what a session lets its client choose.
type choices struct {
	SessionID     string
	ConfigOptions []struct {
		ID, Category string
		CurrentValue any
	}
	// Models comes from an agent that was written before ConfigOptions could name a model.
	Models *struct{}
}

func (c choices) option(category string) string {
	for _, option := range c.ConfigOptions {
		if option.Category == category {
			return option.ID
		}
	}
	return ""
}

// differs reports whether the session has an option of a category, and another value for it than want.
func (c choices) differs(category, want string) bool {
	for _, option := range c.ConfigOptions {
		if option.Category == category {
			return option.CurrentValue != want
		}
	}
	return false
}

func (s *session) opened(result adapter.Value) {
	var c choices
	adapter.Decode(result, &c)
	s.id = cmp.Or(c.SessionID, s.resume)
	if s.mode != "" && c.differs("mode", s.mode) {
		s.setOption(c.option("mode"), s.mode, func(adapter.Value) { s.chooseModel(c) })
		return
	}
	s.chooseModel(c)
}

func (s *session) chooseModel(c choices) {
	modelSet := func(result adapter.Value) {
		// The efforts on offer depend on the model.
		adapter.Decode(result, &c)
		s.chooseEffort(c)
	}
	switch option := c.option("model"); {
	case s.Model == "" || s.configured && s.resume == "" && !c.differs("model", s.Model):
		s.chooseEffort(c)
	case option != "":
		s.setOption(option, s.Model, modelSet)
	case c.Models != nil:
		s.request("session/set_model", object{"sessionId": s.id, "modelId": s.Model}, modelSet)
	default:
		s.giveUp(executor.Setup, "the agent offers no choice of model", `name the model in the executor's "args"`)
	}
}

func (s *session) chooseEffort(c choices) {
	switch option := c.option("thought_level"); {
	case s.Effort == "":
		s.prompt()
	case option == "":
		s.giveUp(executor.Setup, "the agent offers no choice of effort for this model", `remove "effort"`)
	default:
		s.setOption(option, s.Effort, func(adapter.Value) { s.prompt() })
	}
}

func (s *session) setOption(option, value string, then func(adapter.Value)) {
	s.request("session/set_config_option", object{"sessionId": s.id, "configId": option, "value": value}, then)
}
