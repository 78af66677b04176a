package opencodeconfig

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// Examine says which login will be billed, and what of the user's set-up holds under vernier.
func Examine(program adapter.Program, source string) (found executor.Findings) {
	program.WarnOfInherited(&found, executor.InheritCommands)
	project, err := readProject(source)
	var s *setup
	if err == nil {
		s, err = readSetup(program.Getenv, project)
	}
	if err != nil {
		found.Problems = append(found.Problems, err.Error())
		return found
	}
	model, _ := s.values["model"].(string)
	provider, _, _ := strings.Cut(cmp.Or(program.Settings.Model, model), "/")
	found.Login = adapter.StoredLogin(folder(program.Getenv, "data"), provider)

	for _, file := range s.files {
		rules := append(file.list(), file.Agent[s.defaultAgent()].list()...)
		if slices.ContainsFunc(rules, userRule.refuses) {
			found.Kept = append(found.Kept, "the deny rules of "+file.origin)
		}
		if slices.ContainsFunc(rules, func(r userRule) bool { return r.action == "allow" }) {
			found.LeftOut = append(found.LeftOut, "the allow rules of "+file.origin)
		}
	}
	s.examinePlugins(program, &found)
	s.examineExtras(program, &found)
	return found
}

func (s *setup) examinePlugins(program adapter.Program, found *executor.Findings) {
	var names []string
	for _, p := range s.plugins {
		names = append(names, p.Spec)
		if p.Name != "" && p.installed(program.Getenv) == "" {
			found.Warnings = append(found.Warnings, fmt.Sprintf(
				"the plugin %s is not installed, so the first attempt runs all its hooks; run `opencode` once", p.Spec))
		}
	}
	if len(names) > 0 {
		found.Kept = append(found.Kept, "the guards and logins of the plugins "+strings.Join(names, ", "))
		program.Inheritable(found, executor.InheritHooks, "the other hooks of those plugins")
	}
	if hasFolder(filepath.Join(program.Getenv("HOME"), ".opencode"), "plugin") {
		found.Warnings = append(found.Warnings,
			"opencode runs all the hooks of the plugins in ~/.opencode; move them to ~/.config/opencode")
	}
}

func (s *setup) examineExtras(program adapter.Program, found *executor.Findings) {
	if len(s.projectServers) > 0 {
		what := "the project's MCP servers " + strings.Join(s.projectServers, ", ")
		program.Inheritable(found, executor.InheritMCP, what)
	}
	own := slices.DeleteFunc(slices.Sorted(maps.Keys(adapter.Section(s.values, "mcp"))), func(name string) bool {
		return slices.Contains(s.projectServers, name)
	})
	if len(own) > 0 {
		found.LeftOut = append(found.LeftOut, "your own MCP servers "+strings.Join(own, ", "))
	}
	if names := s.subagents(); len(names) > 0 {
		program.Inheritable(found, executor.InheritAgents, "the subagents "+strings.Join(names, ", "))
	}
	project := filepath.Join(s.project.Top(), s.project.Dir, ".opencode")
	for _, dir := range []string{folder(program.Getenv, "config"), project} {
		for _, kind := range []string{"command", "tool"} {
			if hasFolder(dir, kind) {
				found.LeftOut = append(found.LeftOut, fmt.Sprintf("the %ss defined in %s", kind, dir))
			}
		}
	}
}

// hasFolder reports whether a settings folder has the folder for a kind of thing, in the singular or the plural.
func hasFolder(dir, kind string) bool {
	return adapter.Exists(dir, kind) || adapter.Exists(dir, kind+"s")
}
