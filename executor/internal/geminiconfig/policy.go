package geminiconfig

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/vernier-loops/vernier/executor"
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

func rule(decision string, priority int, tools ...string) object {
	return object{"toolName": tools, "decision": decision, "priority": priority}
}

// policy returns the step's policy file. It replaces the user's policies, so it repeats their refusals.
func policy(t *adapter.Turn, s *settings, ask bool) ([]byte, error) {
	if t.NoTools {
		return toml.Marshal(object{"rule": []object{rule("deny", lastPriority, "*")}})
	}
	rules := grants(t, s, ask)
	switch writes := adapter.Rules(t.Writes); {
	case !t.WritesFiles():
	case ask:
		rules = append(rules, rule("ask_user", grantPriority, "write_file", "replace"))
	case len(writes) >= lastPriority-writePriority-3:
		return nil, fmt.Errorf("the step's writes come to %d patterns, more than gemini's policy can order; "+
			"use wider globs", len(writes))
	default:
		for i, edit := range edits(t, writes) {
			edit["toolName"], edit["priority"] = []string{"write_file", "replace"}, writePriority+i
			rules = append(rules, edit)
		}
	}
	for _, file := range s.policyFiles() {
		refusing, _, err := readRules(file)
		if err != nil {
			return nil, err
		}
		for _, refusal := range refusing {
			refusal["decision"], refusal["priority"] = "deny", lastPriority
			rules = append(append(rules, refusal), inStepTree(t, refusal)...)
		}
	}
	return toml.Marshal(object{"rule": rules})
}

// grants returns the rules for all that a step may do, but for writing.
func grants(t *adapter.Turn, s *settings, ask bool) []object {
	yes, otherwise := "allow", "deny"
	if ask {
		// Over ACP the program takes no list of a server's tools, so the client must be asked about each call.
		yes, otherwise = "ask_user", "ask_user"
	}
	rules := []object{
		rule(otherwise, denyPriority, "*"),
		// Entering and leaving plan mode would lift every limit.
		rule("deny", denyPriority+1, "enter_plan_mode", "exit_plan_mode", "activate_skill", "invoke_agent", "ask_user",
			"write_file", "replace", "run_shell_command", "web_fetch", "google_web_search"),
		rule("allow", grantPriority,
			"read_file", "read_many_files", "list_directory", "glob", "grep_search", "write_todos", "update_topic"),
	}
	if t.Shell {
		shell := rule(yes, grantPriority, "run_shell_command")
		if len(t.Commands) > 0 && !ask {
			shell["argsPattern"] = commandsPattern(t.Commands)
		} else {
			shell["allowRedirection"], shell["allowCommandSubstitution"] = true, true
		}
		background := rule("allow", grantPriority, "list_background_processes", "read_background_output")
		rules = append(rules, shell, background)
	}
	if t.Web {
		rules = append(rules, rule("allow", grantPriority, "web_fetch", "google_web_search"))
	}
	if t.Inherits(executor.InheritAgents) {
		// A subagent's own calls are held to these same rules.
		rules = append(rules, rule("allow", grantPriority, "invoke_agent"))
	}
	forServer := func(decision, name string) {
		tools := rule(decision, grantPriority, "*")
		tools["mcpName"] = name
		rules = append(rules, tools)
	}
	for _, name := range slices.Sorted(maps.Keys(s.inheritedServers(t))) {
		forServer("allow", name)
	}
	for _, server := range t.Servers {
		forServer(yes, server.Name)
	}
	return rules
}

// commandsPattern matches the JSON of a call whose first command is listed.
// The program then splits the text, and holds each command of it to the same rule.
func commandsPattern(commands []string) string {
	var listed []string
	for _, command := range commands {
		command, anyArguments := strings.CutSuffix(command, " *")
		inJSON := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(command)
		pattern := strings.ReplaceAll(regexp.QuoteMeta(inJSON), `\*`, `[^\x00]*`)
		if anyArguments {
			listed = append(listed, pattern+" ")
		}
		listed = append(listed, pattern+` *(?:"|[;&|]|\\n)`)
	}
	return `\x00"command":"(?:` + strings.Join(listed, "|") + ")"
}

// readRules returns the rules of a policy file that refuse, and counts the others. A rule that asks about particular
// calls refuses, as nobody is there to ask. One that asks about a whole tool only repeats the program's default.
func readRules(file string) (refusing []object, others int, err error) {
	var theirs struct{ Rule []object }
	err = adapter.ReadSettings(file, &theirs)
	for _, r := range theirs.Rule {
		particular := r["argsPattern"] != nil || r["commandPrefix"] != nil || r["commandRegex"] != nil
		if r["decision"] == "deny" || r["decision"] == "ask_user" && particular {
			refusing = append(refusing, r)
		}
	}
	return refusing, len(theirs.Rule) - len(refusing), err
}

// inStepTree returns, for a rule that names a path of the user's own tree, the same rule for the step's tree.
func inStepTree(t *adapter.Turn, r object) []object {
	pattern, _ := r["argsPattern"].(string)
	workdir := regexp.QuoteMeta(t.Workdir)
	moved := strings.NewReplacer(regexp.QuoteMeta(t.Source), workdir, t.Source, workdir).Replace(pattern)
	if moved == pattern || t.Source == t.Workdir {
		return nil
	}
	r = maps.Clone(r)
	r["argsPattern"] = moved
	return []object{r}
}

// mayChange lists the step's scope and its artifacts.
func mayChange(t *adapter.Turn) string {
	all := t.Artifacts
	if len(t.Writes) > 0 {
		all = append([]string{strings.Join(t.Writes, ", ") + " in " + t.Workdir}, all...)
	}
	return strings.Join(all, " and ")
}

// artifactsPattern matches the absolute path of each of the step's artifacts.
func artifactsPattern(t *adapter.Turn) string {
	var paths []string
	for _, artifact := range t.ArtifactSpellings() {
		paths = append(paths, regexp.QuoteMeta(artifact))
	}
	return "(?:" + strings.Join(paths, "|") + ")"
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
		message := "This step may only change " + mayChange(t) + ". Give a plain absolute path."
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
	if !slices.ContainsFunc(t.Writes, func(glob string) bool { return strings.Contains(glob, folderName) }) {
		// What is in there runs later, and its .env is read by the next step.
		settings := deny(`(?:` + top + `/|)\.gemini/`)
		settings["denyMessage"] = "This step may not change " + folderName + "."
		rules = append(rules, settings)
	}
	if len(t.Artifacts) > 0 {
		rules = append(rules, object{"decision": "allow", "argsPattern": argument + artifactsPattern(t) + `"`})
	}
	return append(rules, deny(`(?:[@~\s]|(?:[^"]*/|)\.\.?/|[^"]*//|[^"]*\\|(?:`+top+`|[^/"])[^"]*%[0-9A-Fa-f]{2})`))
}
