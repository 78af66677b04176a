package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/document"
	"github.com/vernier-loops/vernier/internal/suggest"
	"github.com/vernier-loops/vernier/journal"
)

func executorKeys() []string {
	return []string{"type", "command", "args", "env", "model", "effort", "delivery", "prices", "inherit", "fallback"}
}

func serverKeys() []string {
	return []string{"type", "command", "args", "env", "cwd", "url", "headers", "headersHelper", "oauth", "timeout"}
}

func (r *reader) executors(v *document.Node) {
	if typeOf(v) == jsonList {
		modules := 0
		for _, element := range v.Content {
			if r.module(element) {
				modules++
			}
		}
		if modules > 0 {
			return
		}
	}
	for id, m := range r.members(v, "`executors`") {
		if id == journal.ScriptExecutor || id == "" || strings.ContainsAny(id, "=, \t\n") {
			r.Faultf(m.name, "an executor cannot be named %.80q", id).
				Hintf("%q is what runs commands, and a name has no space, comma or `=`", journal.ScriptExecutor)
		}
		if !r.module(m.value) {
			r.Entries[id] = r.executor(id, m)
			r.give("executors." + id)
		}
	}
}

func (r *reader) executor(id string, entry member) (e Entry) {
	s, before := &e.Settings, r.Failures
	if slices.Contains(types(), id) {
		e.Type = id
	}
	for key, m := range r.members(entry.value, "`executors."+id+"`", executorKeys()...) {
		v, what := m.value, "`executors."+id+"."+key+"`"
		switch key {
		case "type":
			e.Type = r.oneOf(v, what, types()...)
		case "command":
			s.Command = r.words(v, what)
			if len(s.Command) > 0 {
				s.Command[0] = r.program(s.Command[0])
			}
		case "args":
			s.Args = r.words(v, what)
		case "env":
			s.Env = r.variables(v, what)
		case "model":
			s.Model = r.expand(v, r.name(v, what))
		case "effort":
			s.Effort = r.expand(v, r.name(v, what))
		case "inherit":
			s.Inherit = r.inherited(v, what)
		case "fallback":
			e.Fallback, r.fallbacks[id] = r.name(v, what), r.Doc.Pos(v)
		case "delivery":
			s.Prompt = r.oneOf(v, what, "auto", "prompt") == "prompt"
		case "prices":
			s.Prices = r.prices(v, what)
		}
	}
	switch {
	case r.Failures > before:
	case e.Type == "":
		r.Faultf(entry.name, "executor %q has no `type`", id).Hintf("give it one of: %s", strings.Join(types(), ", "))
	case !slices.Contains(Agents(), e.Type) && (len(s.Command) == 0 || s.Command[0] == ""):
		r.Faultf(entry.name, "executor %q has no `command`", id).
			Hintf(`type %q needs the program to start, as in "command": ["./bin/my-agent"]`, e.Type)
	}
	return e
}

func (r *reader) inherited(v *document.Node, what string) (parts []executor.Inherited) {
	for _, element := range r.elements(v, what) {
		part := r.oneOf(element, "an entry of "+what, string(executor.InheritHooks), string(executor.InheritAgents),
			string(executor.InheritCommands), string(executor.InheritMCP))
		parts = append(parts, executor.Inherited(part))
	}
	return parts
}

func (r *reader) prices(v *document.Node, what string) *executor.Prices {
	prices, before := map[string]*float64{}, r.Failures
	for key, m := range r.members(v, what, "input", "cached", "output") {
		if !r.is(m.value, jsonNumber, "a price", "a number of US dollars per million tokens") {
			continue
		}
		price, err := strconv.ParseFloat(m.value.Value, 64)
		if err != nil || price < 0 {
			r.Faultf(m.value, "a price must be zero or more, and finite")
		}
		prices[key] = &price
	}
	if prices["input"] != nil && prices["output"] != nil {
		return &executor.Prices{Input: *prices["input"], Output: *prices["output"], Cached: prices["cached"]}
	}
	if r.Failures == before {
		r.Faultf(v, "%s needs both `input` and `output`", what).
			Hintf(`they are US dollars per million tokens, as in { "input": 1.25, "output": 10 }`)
	}
	return nil
}

// checkFallbacks checks each `fallback`, once all executors are known.
func (r *reader) checkFallbacks(ids []string) {
	for _, id := range slices.Sorted(maps.Keys(r.fallbacks)) {
		switch fallback := r.Entries[id].Fallback; {
		case fallback == id:
			r.Fail(r.fallbacks[id].Faultf("executor %q cannot be its own fallback", id))
		case fallback != "" && !r.hasExecutor(fallback):
			r.Fail(r.fallbacks[id].Faultf("%q falls back to executor %.80q, which does not exist", id, fallback).
				Hintf("%s", suggest.Choices(fallback, "add it under `executors`, or use one of:", ids)))
		}
	}
}

// hasExecutor reports whether id names an executor, perhaps with a model, as in claude:opus.
func (c *Config) hasExecutor(id string) bool {
	name, model, _ := strings.Cut(id, ":")
	_, whole := c.Entries[id]
	_, named := c.Entries[name]
	return whole || named && model != ""
}

func (r *reader) servers(v *document.Node) {
	for name, entry := range r.members(v, "`mcpServers`") {
		s, before := executor.Server{Name: name}, r.Failures
		if name == "" || name == executor.PluginName ||
			strings.ContainsFunc(name, func(c rune) bool { return !isNameRune(c) && c != '-' }) {
			r.Faultf(entry.name, "an MCP server cannot be named %.80q", name).
				Hintf("a name has letters, digits, `_` and `-`, and %q is vernier's own", executor.PluginName)
		}
		for key, m := range r.members(entry.value, "`mcpServers."+name+"`", serverKeys()...) {
			v, what := m.value, "`mcpServers."+name+"."+key+"`"
			switch key {
			case "type":
				s.Type = strings.TrimPrefix(r.oneOf(v, what, "stdio", "http", "streamable-http", "sse"), "streamable-")
			case "cwd":
				s.Cwd = r.resolve(r.expand(v, r.name(v, what)))
			case "headersHelper":
				s.HeadersHelper = r.name(v, what)
			case "oauth":
				s.OAuth = r.object(v, what)
			case "timeout":
				s.TimeoutMs = r.milliseconds(v, what)
			case "command":
				s.Command = r.program(r.expand(v, r.name(v, what)))
			case "args":
				for _, word := range r.words(v, what) {
					s.Args = append(s.Args, r.expand(v, word))
				}
			case "env":
				s.Env = r.variables(v, what)
			case "url":
				s.URL = r.expand(v, r.name(v, what))
			case "headers":
				s.Headers = r.variables(v, what)
			}
		}
		remote := s.Type == "http" || s.Type == "sse"
		if r.Failures == before && ((s.Command == "") == (s.URL == "") || s.Type != "" && remote != (s.URL != "")) {
			r.Faultf(entry.name, "MCP server %q needs either a `command` (type stdio) or a `url` (type http or sse)",
				name)
		}
		if s.URL != "" {
			s.Type = cmp.Or(s.Type, "http")
		}
		r.Project.Servers = merged(r.Project.Servers, map[string]executor.Server{name: s})
		r.give("mcpServers." + name)
	}
}

// object reads an object whose keys are another program's.
func (r *reader) object(v *document.Node, what string) json.RawMessage {
	if !r.is(v, jsonObject, what, "an object") {
		return nil
	}
	return document.AppendJSON(nil, v)
}

func (r *reader) milliseconds(v *document.Node, what string) int {
	if !r.is(v, jsonNumber, what, "a number of milliseconds") {
		return 0
	}
	ms, err := strconv.ParseFloat(v.Value, 64)
	if err != nil || ms < 1 || ms > math.MaxInt32 || ms != math.Trunc(ms) {
		r.Faultf(v, "%s must be a whole number of milliseconds, from 1 to %d", what, math.MaxInt32)
	}
	return int(ms)
}

// words reads arguments. A program starts in its step's folder, so a word that
// names a file beside the config, as in ["sh", "./agent.sh"], is made absolute.
func (r *reader) words(v *document.Node, what string) (words []string) {
	if typeOf(v) == jsonText && strings.Contains(v.Value, " ") {
		r.Faultf(v, "%s must be a list of words, as no shell splits it", what).
			Hintf(`write ["%.200s"]`, strings.Join(strings.Fields(v.Value), `", "`))
	}
	for _, element := range r.elements(v, what) {
		word := r.string(element, "a word of "+what)
		if strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../") || strings.HasPrefix(word, "~/") {
			if info, err := os.Stat(r.resolve(word)); err == nil && !info.IsDir() {
				word = r.resolve(word)
			}
		}
		words = append(words, word)
	}
	return words
}

// program resolves a program that is given by its path, and leaves a bare name to the PATH.
func (r *reader) program(name string) string {
	if strings.Contains(name, "/") {
		return r.resolve(name)
	}
	return name
}

func (r *reader) variables(v *document.Node, what string) map[string]string {
	values := map[string]string{}
	for name, m := range r.members(v, what) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			r.Faultf(m.name, "%.80q cannot be a name in %s", name, what)
		}
		values[name] = r.expand(m.value, r.string(m.value, fmt.Sprintf("%q in %s", name, what)))
	}
	return values
}

// expand fills in ${NAME} and ${NAME:-default}, which keep secrets out of the file.
// An unset one stays as written: an empty key might select another account.
func (r *reader) expand(v *document.Node, text string) string {
	var out strings.Builder
	for {
		before, rest, _ := strings.Cut(text, "${")
		inner, after, closed := strings.Cut(rest, "}")
		if !closed {
			return out.String() + text
		}
		name, fallback, hasFallback := strings.Cut(inner, ":-")
		value, set := os.LookupEnv(name)
		if value == "" && hasFallback {
			value = fallback
		} else if !set {
			value = "${" + inner + "}"
			if len(r.Warnings) < maxFaults {
				r.Warnings = append(r.Warnings,
					fmt.Sprintf("%s: the variable %.80s is not set, so ${%.80[2]s} stays as written", r.line(v), name))
			}
		}
		out.WriteString(before + value)
		text = after
	}
}

func isNameRune(c rune) bool {
	return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
