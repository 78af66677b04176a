package claude

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// rules are the program's permission rules. Deny beats allow. It asks vernier about a call that neither covers.
type rules struct {
	Allow []string `json:"allow,omitempty"`
	Ask   []string `json:"ask,omitempty"`
	Deny  []string `json:"deny,omitempty"`
}

var (
	readingTools = []string{"Read", "Glob", "Grep"}
	writingTools = []string{"Edit", "Write", "NotebookEdit"}
)

// permissions returns the tools that exist for the step, and what it may do with them unasked.
func (a *attempt) permissions() (tools []string, r rules) {
	if a.NoTools {
		return nil, r
	}
	tools = slices.Clone(readingTools)
	for _, outside := range a.Outside() {
		r.allowReading(outside)
	}
	commands := a.defined("commands")
	for _, skill := range a.Skills {
		if skill.Native {
			commands = append(commands, executor.PluginName+":"+skill.Name)
		}
	}
	for _, name := range commands {
		r.Allow = append(r.Allow, "Skill("+name+")")
	}
	if a.Plugin != "" || len(commands) > 0 {
		tools = append(tools, "Skill")
	}
	if a.WritesFiles() {
		tools = append(tools, writingTools...)
	}
	for _, artifact := range a.ArtifactSpellings() {
		r.Allow = append(r.Allow, "Edit("+anchor(artifact)+")")
	}
	if writes := adapter.Rules(a.Writes); len(writes) > 0 {
		for _, workdir := range adapter.Spellings(a.Workdir) {
			r.addWrites(anchor(workdir), writes)
		}
		for _, folder := range runFolders(a.Turn) {
			r.Deny = append(r.Deny, "Edit("+anchor(folder)+"/**)")
		}
	}
	grant := func(names ...string) { tools, r.Allow = append(tools, names...), append(r.Allow, names...) }
	switch {
	case a.Shell && len(a.Commands) > 0:
		tools = append(tools, "Bash")
		escape := strings.NewReplacer(`\`, `\\`, `(`, `\(`, `)`, `\)`)
		for _, pattern := range a.Commands {
			r.Allow = append(r.Allow, "Bash("+escape.Replace(pattern)+")")
		}
	case a.Shell:
		grant("Bash")
	}
	if a.Web {
		grant("WebFetch", "WebSearch")
	}
	if len(a.defined("agents")) > 0 {
		grant("Agent")
	}
	return tools, r
}

// addWrites allows what the globs plainly allow. The program's patterns cannot say all that `writes` says,
// so it is made to ask wherever they may say more.
func (r *rules) addWrites(top string, writes []adapter.Rule) {
	for _, rule := range writes {
		// In these patterns, as in .gitignore, a match covers what is below it.
		glob, covering := strings.CutSuffix(rule.Glob, "/**")
		pattern := top + "/" + glob
		if rule.Exclude {
			r.Ask = append(r.Ask, "Edit("+pattern+")")
			continue
		}
		r.Allow = append(r.Allow, "Edit("+pattern+")")
		// So docs/* would reach into folders.
		if !covering && glob != "**" && !strings.HasSuffix("/"+glob, "/**/*") {
			r.Ask = append(r.Ask, "Edit("+pattern+"/**/*)")
		}
	}
}

// runFolders returns the folders of the run that no step may write, though they may lie in its scope.
func runFolders(t *adapter.Turn) (folders []string) {
	if t.Pinned != "" {
		folders = append(folders, t.Pinned)
	}
	if t.Conversation != nil {
		folders = append(folders, t.Conversation.Dir)
	}
	return folders
}

func (r *rules) allowReading(folder string) {
	for _, path := range adapter.Spellings(folder) {
		r.Allow = append(r.Allow, "Read("+anchor(path)+")", "Read("+anchor(path)+"/**)")
	}
}

// allowServer allows the named tools of an MCP server, or all of them if none is named.
func (r *rules) allowServer(server string, tools []string) {
	if len(tools) == 0 {
		r.Allow = append(r.Allow, "mcp__"+toolName(server))
	}
	for _, tool := range tools {
		r.Allow = append(r.Allow, "mcp__"+toolName(server)+"__"+toolName(tool))
	}
}

// toolName spells a name as the program does in the name of a tool.
func toolName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

// anchor writes an absolute path as a pattern that matches only that path.
func anchor(path string) string {
	escape := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)
	return "/" + escape.Replace(strings.TrimSuffix(path, "/"))
}

// question is the program asking whether it may make a call. The user's denials and hooks have had their say.
type question struct {
	Subtype string
	Tool    string `json:"tool_name"`
	Input   struct {
		FilePath      string `json:"file_path"`
		NotebookPath  string `json:"notebook_path"`
		Path, Pattern string
	}
	// Why is empty if no rule covers the call.
	Why         string `json:"decision_reason_type"`
	RuleSource  string `json:"decision_reason_rule_source"`
	BlockedPath string `json:"blocked_path"`
}

const (
	// whyProtected: the file is one that runs later, such as .npmrc.
	whyProtected = "safetyCheck"
	// whyOutside: the path, as it is spelled, lies outside the folder where the agent started.
	whyOutside = "workingDir"
)

// decide returns why a call is refused, or "" to allow it.
func decide(t *adapter.Turn, q question) (refusal string) {
	path := cmp.Or(q.Input.FilePath, q.Input.NotebookPath, q.Input.Path)
	switch {
	case q.RuleSource == "flagSettings" && slices.Contains(writingTools, q.Tool):
		// The rule is one of addWrites. It hides whether the file is protected, so any with a dot is taken to be.
		return decideWrite(t, path, strings.Contains("/"+t.InWorkdir(path), "/."))
	case q.Why == "rule", q.Why == "hook":
		return "A rule of the organization or a hook wants a person to approve this, and nobody is there to ask."
	case slices.Contains(writingTools, q.Tool):
		return decideWrite(t, path, q.Why == whyProtected)
	case q.Tool == "Bash" && len(t.Commands) > 0:
		return "This step may run only these commands: " + strings.Join(t.Commands, ", ") + "."
	case q.Tool == "Bash" && q.Why == whyProtected && q.BlockedPath != "":
		return decideWrite(t, q.BlockedPath, true)
	case slices.Contains(readingTools, q.Tool):
		// A path may reach the project through a link, as /tmp does on macOS.
		pattern := q.Input.Pattern
		patternLeaves := q.Tool == "Glob" && (filepath.IsAbs(pattern) || strings.Contains(pattern, ".."))
		if q.Why == whyOutside && filepath.IsAbs(path) && filepath.IsLocal(t.InWorkdir(path)) && !patternLeaves {
			return ""
		}
		return "This step may read only in the project."
	}
	return "This step is not granted that, and nobody is there to ask."
}

func decideWrite(t *adapter.Turn, path string, protected bool) (refusal string) {
	switch {
	case t.IsArtifact(path):
	case !t.InScope(path):
		return "This step may write only " + strings.Join(slices.Concat(t.Writes, t.Artifacts), ", ") + "."
	case protected && !t.SpellsOut(path):
		return "Claude Code protects this file because it runs later, and the step's `writes` does not name it."
	}
	return ""
}
