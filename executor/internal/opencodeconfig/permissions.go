package opencodeconfig

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/internal/git"
)

// userRule is one of the user's permissions. Of those that match a call, the last one decides.
type userRule struct{ tool, pattern, action string }

// refuses counts a question as a refusal, as nobody is there to ask. A question about every use of a tool is
// another matter: the step's grant answers it.
func (r userRule) refuses() bool { return r.action == "deny" || r.action == "ask" && r.pattern != "*" }

// rulesFor returns the user's rules in the order in which they apply. The settings of a folder between the project's
// and the step's are not pinned, so only their refusals count.
func (s *setup) rulesFor(t *adapter.Turn) ([]userRule, error) {
	var rules []userRule
	for _, file := range s.files {
		rules = append(rules, file.list()...)
	}
	rules = append(rules, s.rulesOf(s.defaultAgent())...)
	for _, path := range configFiles(adapter.Descent(t.Workdir, t.Dir)[1:]) {
		var file toolRules
		if err := adapter.ReadSettings(path, &file); err != nil {
			return nil, err
		}
		rules = append(rules, slices.DeleteFunc(file.list(), func(r userRule) bool { return !r.refuses() })...)
	}
	return rules, nil
}

func (r toolRules) list() (rules []userRule) {
	for _, tool := range slices.Sorted(maps.Keys(r.Tools)) {
		if !r.Tools[tool] {
			tool = strings.NewReplacer("write", "edit", "patch", "edit").Replace(tool)
			rules = append(rules, userRule{tool, "*", "deny"})
		}
	}
	for tool, patterns := range adapter.Members(asObject(r.Permission)) {
		for pattern, action := range adapter.Members(asObject(patterns)) {
			rules = append(rules, userRule{tool, pattern, strings.Trim(string(action), `"`)})
		}
	}
	return rules
}

// asObject turns a string into the object that it stands for, which has it under "*".
func asObject(raw json.RawMessage) json.RawMessage {
	if bytes.HasPrefix(bytes.TrimSpace(raw), []byte(`"`)) {
		return fmt.Appendf(nil, `{"*": %s}`, raw)
	}
	return raw
}

// matches matches as the program does: * and ? stand for any characters, and "git *" also matches "git".
func matches(pattern, text string) bool {
	pattern, anyArguments := strings.CutSuffix(pattern, " *")
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
	if anyArguments {
		expression += "( .*)?"
	}
	matched, _ := regexp.MatchString("(?s)^"+expression+"$", text)
	return matched
}

// restrict adds the user's refusals for a tool to what a step was granted of it. The user's exceptions to their
// refusals hold as far as they surely lie within that grant.
func (o *ordered) restrict(rules []userRule, tool string) {
	granted := slices.Clone(*o)
	for _, rule := range rules {
		switch {
		case !matches(rule.tool, tool):
		case rule.refuses():
			o.set(rule.pattern, "deny")
		case rule.pattern == "*":
			*o = slices.Clone(granted)
		case tool != "edit":
			o.except(granted, rule.pattern)
		}
	}
}

// except gives the calls that match a pattern back to the step's own rules.
func (o *ordered) except(granted ordered, pattern string) {
	for _, m := range granted {
		if matches(m.pattern, pattern) {
			o.set(pattern, m.value)
		} else if matches(pattern, m.pattern) {
			o.set(m.pattern, m.value)
		}
	}
}

// permissions returns what the step may do. inherited are MCP servers to allow beside the step's own.
func permissions(t *adapter.Turn, rules []userRule, inherited []string, overACP bool) *ordered {
	all := &ordered{{"*", "deny"}}
	if t.NoTools {
		return all
	}
	grant := func(tool string, granted *ordered) {
		granted.restrict(rules, tool)
		all.set(tool, granted)
	}
	// These tools take no patterns.
	grantWhole := func(tool string) {
		granted := every("allow")
		granted.restrict(rules, tool)
		all.set(tool, (*granted)[len(*granted)-1].value)
	}
	// The program would ask before it reads these.
	grant("read", &ordered{{"*", "allow"}, {"*.env", "deny"}, {"*.env.*", "deny"}, {"*.env.example", "allow"}})
	grant("glob", every("allow"))
	grant("grep", every("allow"))
	grantWhole("todowrite")
	if t.Shell {
		grant("bash", commands(t.Commands, overACP))
	}
	all.set("external_directory", outside(t, rules))
	if t.WritesFiles() && overACP {
		grant("edit", every("ask"))
	} else if t.WritesFiles() {
		grant("edit", writable(t))
	}
	if t.Web {
		grantWhole("webfetch")
		grantWhole("websearch")
	}
	grantServer := func(server string, tools []string) {
		prefix := toolName(server) + "_"
		if len(tools) == 0 {
			grantWhole(prefix + "*")
		}
		for _, tool := range tools {
			grantWhole(prefix + toolName(tool))
		}
		for _, rule := range rules {
			if len(tools) == 0 && strings.HasPrefix(rule.tool, prefix) {
				grantWhole(rule.tool)
			}
		}
	}
	for _, name := range inherited {
		grantServer(name, nil)
	}
	for _, server := range t.Servers {
		grantServer(server.Name, server.Tools)
	}
	return all
}

// writable returns the patterns for the step's scope and its artifacts.
func writable(t *adapter.Turn) *ordered {
	// They start at the top of the repository, or at the root if there is none.
	top := cmp.Or(git.Root(adapter.Real(t.Dir)), "/")
	prefix, _ := filepath.Rel(top, adapter.Real(t.Workdir))
	files := edits(strings.TrimPrefix(prefix+"/", "./"), adapter.Rules(t.Writes))
	for _, artifact := range t.ArtifactSpellings() {
		name, _ := filepath.Rel(top, artifact)
		files.set(name, "allow")
	}
	return files
}

func every(action string) *ordered { return &ordered{{"*", action}} }

func toolName(name string) string { return regexp.MustCompile(`[^\w-]`).ReplaceAllString(name, "_") }

func commands(patterns []string, overACP bool) *ordered {
	switch {
	case overACP:
		return every("ask")
	case len(patterns) == 0:
		return every("allow")
	}
	listed := every("deny")
	for _, pattern := range patterns {
		listed.set(pattern, "allow")
	}
	return listed
}

// outside returns the folders beyond the project that the step may reach. The user's rules cannot take away
// what the step must be able to read, such as its skills.
func outside(t *adapter.Turn, rules []userRule) *ordered {
	folders := every("deny")
	if t.Shell {
		folders = every("allow")
		folders.restrict(rules, "external_directory")
	}
	for _, readable := range t.OutsideFolders() {
		for _, path := range adapter.Spellings(readable) {
			folders.set(filepath.Join(path, "*"), "allow")
		}
	}
	return folders
}
