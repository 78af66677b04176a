package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
)

// expandServers fills in ${NAME} and ${NAME:-default}, as .mcp.json has them.
func expandServers(servers []executor.Server, env []string) []executor.Server {
	expand := func(text string) string {
		var b strings.Builder
		for {
			before, rest, opened := strings.Cut(text, "${")
			inner, after, closed := strings.Cut(rest, "}")
			if !opened || !closed {
				return b.String() + text
			}
			name, fallback, hasFallback := strings.Cut(inner, ":-")
			if !hasFallback {
				fallback = "${" + inner + "}"
			}
			b.WriteString(before + cmp.Or(getenv(env, name), fallback))
			text = after
		}
	}
	servers = slices.Clone(servers)
	for i := range servers {
		s := &servers[i]
		s.Command, s.URL, s.Args = expand(s.Command), expand(s.URL), slices.Clone(s.Args)
		s.Cwd = expand(s.Cwd)
		s.Env, s.Headers = maps.Clone(s.Env), maps.Clone(s.Headers)
		for j, arg := range s.Args {
			s.Args[j] = expand(arg)
		}
		for _, values := range []map[string]string{s.Env, s.Headers} {
			for name, value := range values {
				values[name] = expand(value)
			}
		}
		if s.URL != "" {
			s.Type = cmp.Or(s.Type, "http")
		}
	}
	return servers
}

// Starter returns a command that starts an MCP server from a private script. Its
// arguments and variables then need not pass through the agent's command line, its
// environment, or its own rules for expanding them.
func (t *Turn) Starter(server executor.Server) []string {
	var b strings.Builder
	if server.Cwd != "" {
		b.WriteString("cd " + Quote(t.Abs(server.Cwd)) + " || exit\n")
	}
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		b.WriteString("export " + Quote(name+"="+server.Env[name]) + "\n")
	}
	b.WriteString("exec")
	for _, word := range append([]string{server.Command}, server.Args...) {
		b.WriteString(" " + Quote(word))
	}
	return []string{"/bin/sh", t.File(fmt.Sprintf("server-%x.sh", server.Name), []byte(b.String()+"\n"))}
}

// Quote returns a word as the shell reads it back.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Headers returns a server's headers with those that its HeadersHelper prints, for a program that has no such key.
func (t *Turn) Headers(server executor.Server) (map[string]string, error) {
	if server.HeadersHelper == "" {
		return server.Headers, nil
	}
	ctx, cancel := context.WithTimeout(t.ctx, 30*time.Second)
	defer cancel()
	printed := &executor.Text{Limit: 64 << 10}
	argv := []string{"/bin/sh", "-c", server.HeadersHelper}
	command := proc.Command{Argv: argv, Dir: t.Dir, Env: t.env, Stdout: printed, Stderr: t.Stderr}
	exit, err := t.Supervisor.Run(ctx, command)
	var more map[string]string
	switch {
	case err != nil:
		return nil, fmt.Errorf("the headersHelper of the MCP server %q: %w", server.Name, err)
	case exit.Code != 0:
		return nil, fmt.Errorf("the headersHelper of the MCP server %q exited with code %d", server.Name, exit.Code)
	case json.Unmarshal([]byte(printed.String()), &more) != nil:
		return nil, fmt.Errorf("the headersHelper of the MCP server %q must print a JSON object of strings",
			server.Name)
	}
	headers := map[string]string{}
	maps.Copy(headers, server.Headers)
	for name, value := range more {
		headers[name] = value
		t.Conceal("MCP_HEADERS", strings.TrimPrefix(value, "Bearer "))
	}
	return headers, nil
}
