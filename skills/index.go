package skills

import (
	"fmt"
	"strings"
)

// The names of the MCP server that serves skills, and of its own tools.
const (
	ServerName     = "vernier-skills"
	ToolList       = "list_skills"
	ToolGet        = "get_skill"
	ToolRead       = "read_skill_file"
	ToolDeactivate = "deactivate_skill"
)

// IndexOptions says who reads a catalogue.
type IndexOptions struct {
	// MCP says that the agent loads skills from the server. Without it, each line gives a path.
	MCP bool
	// Orchestrator says that the agent hands work to others.
	Orchestrator bool
}

// Index returns the catalogue of skills that an agent may load, in the order given, or "" if it would be
// empty. Each skill that is left out has a warning.
func Index(offered []*Skill, o IndexOptions) (block string, warnings []string) {
	var lines strings.Builder
	for _, s := range offered {
		if why := s.Unlisted(); why != "" {
			warnings = append(warnings, fmt.Sprintf("skill %q is left out of the catalogue: %s", s.Name, why))
			continue
		}
		fmt.Fprintf(&lines, "- %s: %s", oneLine(s.Name), s.Trigger())
		if !o.MCP {
			fmt.Fprintf(&lines, " (%s)", s.Path())
		}
		lines.WriteByte('\n')
	}
	if lines.Len() == 0 {
		return "", warnings
	}
	block = "## Your skills\n\nBefore any non-trivial work, check whether a skill below covers it. " +
		"Load at most one or two, and follow their steps and their output format.\n"
	if o.MCP {
		block += fmt.Sprintf("To load a skill, call the `%s` tool of the `%s` MCP server with its name. "+
			"If that tool is deferred, load the tool first.\n", ToolGet, ServerName)
	} else {
		block += "To load a skill, read the file named at the end of its line. " +
			"Paths in it are relative to its folder.\n"
	}
	if o.Orchestrator {
		block += "When work matches a skill that a specialist owns, " +
			"route it to that specialist rather than doing it yourself.\n"
	}
	return block + "\n" + lines.String(), warnings
}

// Unlisted says why the choice to load this skill must not be left to an agent, or returns "".
func (s *Skill) Unlisted() string {
	if s.manual {
		return "it sets disable-model-invocation; bind it with `skills:` where it should apply"
	}
	if _, use := triggerParts(s.Description); strings.HasPrefix(use, "MUST USE for every") {
		return "it must be used every time; bind it with `skills:` instead of offering it"
	}
	return ""
}
