package claude

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// The program reads none of the user's settings files, since they would bring allow rules, skills, and whatever
// an earlier step wrote there. It gets one file, with what restricts it or says how to reach the model.

// keptKeys are passed on as they are.
var keptKeys = []string{
	"forceLoginMethod", "forceLoginOrgUUID",
	"model", "modelOverrides", "modelSettings", "availableModels", "fallbackModel",
	"effortLevel", "alwaysThinkingEnabled",
	"autoCompactEnabled", "autoCompactWindow", "cleanupPeriodDays",
	"language", "attribution", "includeCoAuthoredBy", "includeGitInstructions", "claudeMdExcludes",
	"sandbox", "allowedMcpServers", "deniedMcpServers", "disableSkillShellExecution",
}

// helperKeys hold commands that log in.
var helperKeys = []string{
	"apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "otelHeadersHelper", "proxyAuthHelper",
}

// settings is the one file that the program gets.
type settings map[string]any

// mergeSettings joins the user's files with the step's own rules.
func (a *attempt) mergeSettings(granted rules) (settings, error) {
	merged := settings{}
	for _, f := range a.Files {
		if f.Origin == inPlugin {
			continue
		}
		a.anchorSandbox(f)
		for _, key := range append(keptKeys, "env") {
			if value, ok := f.Values[key]; ok {
				merged[key] = merge(merged[key], value)
			}
		}
		for _, key := range helperKeys {
			if command, ok := f.Values[key].(string); ok && command != "" {
				var err error
				if merged[key], err = a.userCommand(f, command).Shell(a.Turn); err != nil {
					return nil, err
				}
			}
		}
		a.addUserRules(f, &granted)
	}
	merged["permissions"] = granted
	a.holdSandbox(merged)
	a.listStarters(merged)
	return merged, a.addHooks(merged)
}

// merge joins two values as the program does: objects by key, lists end to end, and otherwise the later wins.
func merge(earlier, later any) any {
	switch later := later.(type) {
	case map[string]any:
		joined := map[string]any{}
		if object, ok := earlier.(map[string]any); ok {
			maps.Copy(joined, object)
		}
		for key, value := range later {
			joined[key] = merge(joined[key], value)
		}
		return joined
	case []any:
		list, _ := earlier.([]any)
		return append(slices.Clone(list), later...)
	}
	return later
}

// resolveEnv makes the step's variables and vernier's switches win over the settings' `env`, which
// in turn wins over the environment. It returns a way to read the result.
func (a *attempt) resolveEnv(merged settings, switches map[string]string) (getenv func(string) string) {
	env := adapter.Section(merged, "env")
	for name, value := range env {
		if a.Given(name) {
			delete(env, name)
		}
		a.Conceal(name, fmt.Sprint(value))
	}
	for name, value := range switches {
		delete(env, name)
		a.Setenv(name, value)
	}
	return func(name string) string {
		if value, set := env[name]; set {
			return fmt.Sprint(value)
		}
		return a.Getenv(name)
	}
}

func (a *attempt) addUserRules(f settingsFile, into *rules) {
	var file struct {
		Permissions struct{ Ask, Deny, AdditionalDirectories []string }
	}
	f.decode(&file)
	// Nobody is there to be asked.
	for _, rule := range slices.Concat(file.Permissions.Deny, file.Permissions.Ask) {
		into.Deny = append(append(into.Deny, rule), a.anchored(f, rule)...)
	}
	for _, folder := range file.Permissions.AdditionalDirectories {
		into.allowReading(a.expand(folder, filepath.Join(a.Source, f.Dir)))
	}
}

// anchored returns the rules that mean, in the attempt's settings, what a rule about paths meant in its own file.
// There /path starts at the file's root, and a project's ./path at the project, wherever the agent starts.
// A rule about the user's own tree also holds for the step's.
func (a *attempt) anchored(f settingsFile, rule string) (rules []string) {
	tool, pattern, _ := strings.Cut(rule, "(")
	if !slices.Contains([]string{"Read", "Edit", "Write"}, tool) || pattern == "" {
		return nil
	}
	if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		pattern = anchor(a.Getenv("HOME")) + "/" + rest
	}
	roots := a.roots(f)
	switch {
	case strings.HasPrefix(pattern, "//"):
		for _, source := range adapter.Spellings(a.Source) {
			rest, inSource := strings.CutPrefix(pattern, anchor(source)+"/")
			if inSource && a.Source != a.Workdir {
				rules = append(rules, tool+"("+anchor(a.Workdir)+"/"+rest)
			}
		}
		return rules
	case pattern[0] == '/' && f.Origin == inHome:
		roots = []string{a.in.home}
	case pattern[0] == '/':
	case !strings.Contains(pattern, "/"):
		pattern = "/**/" + pattern
	default:
		pattern = "/" + strings.TrimPrefix(pattern, "./")
	}
	for _, root := range roots {
		rules = append(rules, tool+"("+anchor(root)+pattern)
	}
	return rules
}

// expand returns the absolute form of a path in a settings file.
func (a *attempt) expand(path, root string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok {
		return filepath.Join(a.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(root, path)
}

// anchorSandbox makes the paths of a file's sandbox absolute, since they start at the file's root.
func (a *attempt) anchorSandbox(f settingsFile) {
	roots := a.roots(f)
	if f.Origin == inHome {
		roots = []string{a.in.home}
	}
	filesystem := adapter.Section(f.Values, "sandbox", "filesystem")
	for key, value := range filesystem {
		paths, isList := value.([]any)
		if !isList {
			continue
		}
		anchored := []any{}
		for _, path := range paths {
			anchored = append(anchored, a.expand(fmt.Sprint(path), roots[0]))
			// What is denied in the step's tree is denied in the user's own too.
			if strings.HasPrefix(key, "deny") {
				anchored = append(anchored, a.expand(fmt.Sprint(path), roots[len(roots)-1]))
			}
		}
		filesystem[key] = slices.Compact(anchored)
	}
}

// holdSandbox fits the user's sandbox, if they have one, to the step.
func (a *attempt) holdSandbox(merged settings) {
	if merged["sandbox"] == nil {
		return
	}
	writable := []any{}
	for _, folder := range slices.Concat(a.Writable, a.ArtifactFolders()) {
		writable = append(writable, folder)
	}
	if len(a.Writes) > 0 && a.Dir != a.Workdir {
		writable = append(writable, a.Workdir)
	}
	// The program would otherwise run any command that its sandbox holds, listed or not.
	own := map[string]any{"autoAllowBashIfSandboxed": len(a.Commands) == 0}
	if len(writable) > 0 {
		own["filesystem"] = map[string]any{"allowWrite": writable}
	}
	merged["sandbox"] = merge(merged["sandbox"], own)
}
