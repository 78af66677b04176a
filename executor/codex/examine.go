package codex

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
	"github.com/vernier-loops/vernier/internal/amount"
)

// Examine says what holds of the user's set-up in source, and tries the program's sandbox.
func (e *Executor) Examine(ctx context.Context, source string) executor.Findings {
	found := e.program.Examine(ctx)
	s, p, err := e.read(source)
	if err == nil {
		err = cmp.Or(s.addProject(p), s.checkGuards())
	}
	if err != nil {
		found.Problems = append(found.Problems, err.Error())
		return found
	}
	_, err = e.program.Ask(ctx, nil, "sandbox", "-c", `default_permissions=":read-only"`, "--", "true")
	if err != nil && strings.Contains(err.Error(), "bwrap") {
		cause := err.Error()[strings.LastIndex(err.Error(), "bwrap"):]
		problem := fmt.Sprintf("its sandbox does not start, so it can read no file (%s); %s", cause, sandboxAdvice)
		found.Problems = append(found.Problems, problem)
	}
	if found.Login = s.login(e.program.Getenv); found.Login == "" {
		found.Warnings = append(found.Warnings, "it has no login; run `codex login`")
	}
	if s.inKeyring(e.program.Getenv) {
		found.Warnings = append(found.Warnings, "a login in the keyring works only from your own codex folder, so "+
			"settings are read as they are at each step, all hooks run, and neither conversations nor command lists "+
			`work; set cli_auth_credentials_store = "file" and log in again`)
	}
	e.examineRules(&found, s)
	e.examineRest(&found, s, p)
	return found
}

func (e *Executor) examineRules(found *executor.Findings, s *settings) {
	for _, h := range s.hooks {
		what := fmt.Sprintf("the %s hook in %s", h.event, h.file)
		if why := h.leftOut(e.program.Inherits(executor.InheritHooks)); why != "" {
			found.LeftOut = append(found.LeftOut, what+": "+why)
		} else {
			found.Kept = append(found.Kept, what)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(s.rules)) {
		count := func(pattern string) int { return len(regexp.MustCompile(pattern).FindAllString(s.rules[path], -1)) }
		refusing := count(`(?m)^[^#\n]*decision\s*=\s*["'](forbidden|prompt|deny)`)
		if refusing > 0 {
			found.Kept = append(found.Kept, amount.Count(refusing, "rule")+" against commands in "+path)
		}
		if allowing := count(`(?m)^[^#\n]*(prefix|network)_rule\(`) - refusing; allowing > 0 {
			line := amount.Count(allowing, "allow rule") + " in " + path + ": only a step grants"
			found.LeftOut = append(found.LeftOut, line)
		}
	}
	paths := s.paths()
	maps.DeleteFunc(paths, func(_, mode string) bool { return mode != deny })
	if len(paths) > 0 {
		profile := text(s.config, "default_permissions")
		found.Kept = append(found.Kept, amount.Count(len(paths), "denied path")+" of the permission profile "+profile)
	}
}

func (e *Executor) examineRest(found *executor.Findings, s *settings, p *pinned.Project) {
	for _, dir := range append([]string{s.home}, adapter.Descent(p.Top(), filepath.Join(p.Top(), p.Dir))...) {
		name, _ := firstFile(s.instructionNames(), dir)
		if name != "" && (dir == s.home || !slices.Contains(p.Trusted, untrusted)) {
			found.Kept = append(found.Kept, "the instructions in "+filepath.Join(dir, name))
		}
	}
	folder := filepath.Join(p.Top(), projectFolder)
	if adapter.Exists(folder) && folder != s.home && !slices.Contains(p.Trusted, trusted) {
		found.LeftOut = append(found.LeftOut, "the settings in .codex: you have not told codex to trust this project")
	}
	for _, name := range slices.Sorted(maps.Keys(adapter.Section(s.config, "mcp_servers"))) {
		if what := "the MCP server " + name; slices.Contains(s.projectServers, name) {
			e.program.Inheritable(found, executor.InheritMCP, what)
		} else {
			found.LeftOut = append(found.LeftOut, what+`: add it to "mcpServers", and to a step's tools`)
		}
	}
	if s.config["notify"] != nil {
		e.program.Inheritable(found, executor.InheritHooks, "the notify command")
	}
	if n := len(s.subagents(p)); n > 0 {
		e.program.Inheritable(found, executor.InheritAgents, amount.Count(n, "subagent"))
	}
	if len(adapter.Section(s.config, "plugins")) > 0 {
		found.LeftOut = append(found.LeftOut, "plugins, with their hooks: they bring skills that no step has bound")
	}
	if e.program.Inherits(executor.InheritCommands) {
		found.LeftOut = append(found.LeftOut, "slash commands: codex has them only in its terminal interface")
	}
}
