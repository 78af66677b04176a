package claude

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/hook"
)

const (
	beforeTool   = "PreToolUse"
	beforePrompt = "UserPromptSubmit"
	// A hook of this event answers a question in a person's place. vernier answers all from the step's grants.
	onQuestion = "PermissionRequest"
)

func hookIsKept(event string, inheritsHooks bool) bool {
	return event == beforeTool || event == beforePrompt || inheritsHooks && event != onQuestion
}

// hookGroup holds the handlers that run when its matcher fits. A handler is the user's own JSON.
type hookGroup struct {
	Matcher string           `json:"matcher,omitempty"`
	Hooks   []map[string]any `json:"hooks"`
}

// hooks returns a file's hooks by event.
func (f settingsFile) hooks() map[string][]hookGroup {
	var file struct{ Hooks map[string][]hookGroup }
	f.decode(&file)
	return file.Hooks
}

// hooksAreOff reports whether the user has switched their own hooks off.
func (s *setup) hooksAreOff() (off bool) {
	for _, f := range s.Files {
		if value, set := f.Values["disableAllHooks"].(bool); set {
			off = value
		}
	}
	return off
}

func (a *attempt) addHooks(merged settings) error {
	events, seen := map[string][]hookGroup{}, map[string]bool{}
	for _, f := range a.Files {
		for event, groups := range f.hooks() {
			for _, group := range groups {
				// The program runs a handler once, however many files have it.
				identity := event + f.Plugin + f.Dir + string(a.JSON(group))
				if seen[identity] {
					continue
				}
				seen[identity] = true
				for _, handler := range group.Hooks {
					if err := a.wrapHandler(f, event, handler); err != nil {
						return err
					}
				}
				events[event] = append(events[event], group)
			}
		}
	}
	if len(events) == 0 || a.hooksAreOff() {
		merged["disableAllHooks"] = true
	} else {
		merged["hooks"] = events
	}
	return nil
}

// wrapHandler has a handler run through package hook. The program still decides when it runs, and for how long.
// A handler that asks a model can only refuse, and is left as it is.
func (a *attempt) wrapHandler(f settingsFile, event string, handler map[string]any) (err error) {
	h := a.userCommand(f, shellText(handler))
	h.Guard = event == beforeTool || event == beforePrompt && !a.Inherits(executor.InheritHooks)
	switch {
	case handler["type"] == "http" && h.Guard:
		var posted struct {
			URL            string
			Headers        map[string]string
			AllowedEnvVars []string
		}
		adapter.Decode(a.JSON(handler), &posted)
		h.URL, h.Headers, h.HeaderVariables = posted.URL, posted.Headers, posted.AllowedEnvVars
	case callsMCP(handler) && event == beforeTool:
		return mcpGuardError(f)
	case h.Command == "":
		return nil
	}
	for _, key := range []string{"args", "shell", "url", "headers", "allowedEnvVars"} {
		delete(handler, key)
	}
	handler["type"] = "command"
	handler["command"], err = h.Shell(a.Turn)
	return err
}

func callsMCP(handler map[string]any) bool { return handler["type"] == "mcp_tool" }

func mcpGuardError(f settingsFile) error {
	return fmt.Errorf("%s has a PreToolUse hook of the type mcp_tool, which vernier cannot run; make it a command", f)
}

// userCommand describes a command of a settings file. It runs in the file's folder of the step's tree.
func (a *attempt) userCommand(f settingsFile, command string) hook.Hook {
	tree := hook.Tree{Top: filepath.Join(a.Workdir, f.Dir), Source: filepath.Join(a.Source, f.Dir)}
	env := []string{"CLAUDE_PROJECT_DIR=" + tree.Top}
	if f.Origin == inPlugin {
		data := filepath.Join(a.in.home, "plugins", "data", strings.ReplaceAll(toolName(f.Plugin), "_", "-"))
		env = append(env, "CLAUDE_PLUGIN_ROOT="+a.in.plugin(f.Plugin), "CLAUDE_PLUGIN_DATA="+data)
	}
	return hook.Hook{Command: command, Env: env, Tree: tree, Scripts: f.Scripts.Named(tree, command, hooksFolder)}
}

// shellText returns the command of a hook or an MCP server. With `args`, each is one word in which ${NAME} is expanded.
func shellText(entry map[string]any) string {
	command, _ := entry["command"].(string)
	args, hasArgs := entry["args"].([]any)
	if !hasArgs || command == "" {
		return command
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "${", "${", "$", `\$`)
	text := `"` + escape.Replace(command) + `"`
	for _, arg := range args {
		text += ` "` + escape.Replace(fmt.Sprint(arg)) + `"`
	}
	return text
}
