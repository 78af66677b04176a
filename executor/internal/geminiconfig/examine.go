package geminiconfig

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/amount"
)

// Examine says what holds of the user's set-up in source.
func Examine(ctx context.Context, program adapter.Program, source string) executor.Findings {
	found := program.Examine(ctx)
	if err := examine(&found, program, source); err != nil {
		found.Problems = append(found.Problems, err.Error())
	}
	return found
}

func examine(found *executor.Findings, program adapter.Program, source string) error {
	s, err := readHome(program)
	if err != nil {
		return err
	}
	p, err := s.readProject(source)
	if err != nil {
		return err
	}
	if err := s.addProject(p); err != nil {
		return err
	}
	if found.Login = s.login(); found.Login == googleLogin {
		found.Warnings = append(found.Warnings, "Google no longer serves this login to free, Pro and Ultra accounts; "+
			"unless yours is an organization's, choose an API key with /auth in `gemini`")
	}
	if !s.hooksAreOn() {
		found.Warnings = append(found.Warnings, "with hooks off in its settings, an answer that was cut off can pass")
	}
	s.examineFiles(found, source)
	s.examineParts(found, program, source)
	return s.examineRules(found)
}

func (s *settings) examineFiles(found *executor.Findings, source string) {
	for _, dir := range append([]string{s.folder}, adapter.Descent(s.project.Top(), source)...) {
		for _, name := range s.instructionNames() {
			if adapter.Exists(dir, name) {
				found.Kept = append(found.Kept, "the instructions in "+filepath.Join(dir, name))
			}
		}
	}
	if adapter.Exists(source, ignoreFile) {
		found.Kept = append(found.Kept, ignoreFile)
	}
	if entries, _ := os.ReadDir(filepath.Join(s.folder, "extensions")); len(entries) > 0 {
		found.Kept = append(found.Kept, "extensions, with all their hooks, but without their skills and MCP servers")
	}
	own := filepath.Join(source, folderName) == s.folder
	if adapter.Exists(source, settingsFile) && !own && !slices.Contains(s.project.Trusted, trusted) {
		found.LeftOut = append(found.LeftOut, settingsFile+": you have not told gemini to trust this folder")
	}
}

func (s *settings) examineParts(found *executor.Findings, program adapter.Program, source string) {
	for _, h := range s.hooks {
		what := fmt.Sprintf("the %s hook in %s", h.event, h.file)
		if why := s.leftOut(h, program.Inherits(executor.InheritHooks)); why != "" {
			found.LeftOut = append(found.LeftOut, what+": "+why)
		} else {
			found.Kept = append(found.Kept, what)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(section(s.values, "mcpServers"))) {
		if what := "the MCP server " + name; s.projectServers[name] != nil {
			program.Inheritable(found, executor.InheritMCP, what)
		} else {
			found.LeftOut = append(found.LeftOut, what+`: add it to "mcpServers", and to a step's tools`)
		}
	}
	if adapter.Exists(s.folder, "agents") || adapter.Exists(source, folderName, "agents") {
		program.Inheritable(found, executor.InheritAgents, "subagents")
	}
	if adapter.Exists(s.folder, "commands") || adapter.Exists(source, folderName, "commands") {
		program.Inheritable(found, executor.InheritCommands, "slash commands")
	}
}

func (s *settings) examineRules(found *executor.Findings) error {
	for _, file := range s.policyFiles() {
		refusing, others, err := readRules(file)
		if err != nil {
			return err
		}
		if len(refusing) > 0 {
			found.Kept = append(found.Kept, amount.Count(len(refusing), "refusing rule")+" in "+file)
		}
		if others > 0 {
			found.LeftOut = append(found.LeftOut, amount.Count(others, "other rule")+" in "+file+": only a step grants")
		}
	}
	if len(list(section(s.values, "tools"), "allowed")) > 0 {
		found.LeftOut = append(found.LeftOut, "tools.allowed: only a step grants")
	}
	return nil
}
