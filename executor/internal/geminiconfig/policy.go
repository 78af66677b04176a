package geminiconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// The highest priority wins. The program gives up to 300 to what the user's
// settings allow, and 400 to what they exclude.
const (
	denyPriority  = 310
	grantPriority = 320
	writePriority = 410
	lastPriority  = 999
)

// policy returns the step's policy file. It replaces the user's policies, so it repeats their denials.
func policy(t *adapter.Turn, userPolicies string, ask bool) ([]byte, error) {
	yes, otherwise := "allow", "deny"
	if ask {
		// Over ACP no rule for an MCP server matches, so the client must be asked about its tools.
		yes, otherwise = "ask_user", "ask_user"
	}
	rule := func(decision string, priority int, tools ...string) object {
		return object{"toolName": tools, "decision": decision, "priority": priority}
	}
	rules := []object{
		rule(otherwise, denyPriority, "*"),
		// Entering and leaving plan mode would lift every limit.
		rule("deny", denyPriority+1, "enter_plan_mode", "exit_plan_mode", "activate_skill", "invoke_agent", "ask_user",
			"write_file", "replace", "run_shell_command", "web_fetch", "google_web_search"),
		rule("allow", grantPriority, "read_file", "read_many_files", "list_directory", "glob", "grep_search",
			"write_todos", "update_topic"),
	}
	if t.Shell {
		shell := rule(yes, grantPriority, "run_shell_command")
		shell["allowRedirection"], shell["allowCommandSubstitution"] = true, true
		rules = append(rules, shell,
			rule("allow", grantPriority, "list_background_processes", "read_background_output"))
	}
	if t.Web {
		rules = append(rules, rule("allow", grantPriority, "web_fetch", "google_web_search"))
	}
	for _, server := range t.Servers {
		tools := rule("allow", grantPriority, "*")
		tools["mcpName"] = server.Name
		rules = append(rules, tools)
	}
	if writes := adapter.Rules(t.Writes); len(writes) > 0 && ask {
		rules = append(rules, rule(yes, grantPriority, "write_file", "replace"))
	} else if len(writes) >= lastPriority-writePriority-1 {
		return nil, fmt.Errorf(
			"the step's writes come to %d patterns, more than gemini's policy can order; use wider globs",
			len(writes),
		)
	} else if len(writes) > 0 {
		for i, edit := range edits(t, writes) {
			edit["toolName"], edit["priority"] = []string{"write_file", "replace"}, writePriority+i
			rules = append(rules, edit)
		}
	}
	entries, _ := os.ReadDir(userPolicies)
	for _, entry := range entries {
		var theirs struct{ Rule []object }
		if !strings.HasSuffix(entry.Name(), ".toml") {
			continue
		}
		if err := adapter.ReadSettings(filepath.Join(userPolicies, entry.Name()), &theirs); err != nil {
			return nil, err
		}
		for _, denial := range theirs.Rule {
			if denial["decision"] == "deny" {
				denial["priority"] = lastPriority
				rules = append(rules, denial)
			}
		}
	}
	return toml.Marshal(object{"rule": rules})
}

// edits returns the rules for a scope, from the weakest to the strongest. They see the
// path as the model wrote it, so one that could lead elsewhere is refused.
func edits(t *adapter.Turn, writes []adapter.Rule) []object {
	const argument = `\x00"file_path":"`
	var tops []string
	for _, workdir := range adapter.Spellings(t.Workdir) {
		tops = append(tops, regexp.QuoteMeta(workdir))
	}
	top := "(?:" + strings.Join(tops, "|") + ")"
	deny := func(pattern string) object {
		message := fmt.Sprintf("This step may only change %s in %s. Give a plain absolute path.",
			strings.Join(t.Writes, ", "), t.Workdir)
		return object{"decision": "deny", "argsPattern": argument + pattern, "denyMessage": message}
	}
	rules := []object{deny("")}
	for _, write := range writes {
		pattern := top + write.Regexp()
		if t.Dir == t.Workdir {
			pattern = "(?:" + pattern + "|" + write.RelativeRegexp() + ")"
		}
		if write.Exclude {
			rules = append(rules, deny(pattern+`"`))
		} else {
			rules = append(rules, object{"decision": "allow", "argsPattern": argument + pattern + `"`})
		}
	}
	return append(rules, deny(`(?:[@~\s]|(?:[^"]*/|)\.\.?/|[^"]*//|[^"]*\\|(?:`+top+`|[^/"])[^"]*%[0-9A-Fa-f]{2})`))
}
