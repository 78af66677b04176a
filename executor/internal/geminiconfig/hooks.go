package geminiconfig

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

// hooksFolder is where a project usually keeps its hooks' scripts, which may call each other.
const hooksFolder = ".gemini/hooks"

// userHook is one hook in a file of settings. Its group and its handler are the user's own JSON.
type userHook struct {
	event, file    string
	group, handler object
}

func hooksIn(values object, file string) (hooks []userHook) {
	events, _ := values["hooks"].(object)
	for _, event := range slices.Sorted(maps.Keys(events)) {
		for _, group := range list(events, event) {
			group, _ := group.(object)
			for _, handler := range list(group, "hooks") {
				if handler, ok := handler.(object); ok {
					hooks = append(hooks, userHook{event, file, group, handler})
				}
			}
		}
	}
	return hooks
}

// command returns the hook's shell text. The program would put a quoted path in place of these variables.
func (h userHook) command() string {
	text, _ := h.handler["command"].(string)
	for _, variable := range []string{"$GEMINI_PROJECT_DIR", "$CLAUDE_PROJECT_DIR", "$GEMINI_CWD"} {
		text = strings.NewReplacer(`"`+variable, `"`+variable, variable, `"`+variable+`"`).Replace(text)
	}
	return text
}

// guards reports whether the hook can refuse what the agent is about to do.
func (h userHook) guards() bool {
	return slices.Contains([]string{"BeforeTool", "BeforeAgent", "BeforeModel"}, h.event)
}

func (s *settings) hooksAreOn() bool { return section(s.values, "hooksConfig")["enabled"] != false }

// leftOut says why a hook does not run under vernier, or returns "" if it does.
func (s *settings) leftOut(h userHook, inherited bool) string {
	names := slices.Concat(texts(h.handler, "name"), texts(h.handler, "command"))
	off := texts(section(s.values, "hooksConfig"), "disabled")
	switch {
	case !s.hooksAreOn() || h.command() == "" || slices.Contains(off, names[0]):
		return "it is off in gemini"
	case !h.guards() && !inherited:
		return `keep it with "inherit": ["hooks"]`
	}
	return ""
}

// addHooks puts the hooks that an attempt keeps into the settings. Each runs with its scripts as they were pinned.
func (s *settings) addHooks(t *adapter.Turn) error {
	inherited := t.Inherits(executor.InheritHooks)
	for _, h := range s.hooks {
		if s.leftOut(h, inherited) != "" {
			continue
		}
		wrapped := s.project.Hook(t, h.command(), filepath.Join(s.project.Dir, hooksFolder))
		wrapped.Bash = true
		wrapped.Env = []string{"GEMINI_PROJECT_DIR=" + t.Workdir, "CLAUDE_PROJECT_DIR=" + t.Workdir}
		// What a hook adds to the prompt is kept only on request. It can never change a call.
		wrapped.Guard = h.event == "BeforeTool" || h.guards() && !inherited
		if wrapped.Guard {
			// To this program, every exit code above 1 is a refusal.
			wrapped.Command = "(" + wrapped.Command + "\n); [ $? -lt 2 ] || exit 2"
		}
		command, err := wrapped.Shell(t)
		if err != nil {
			return err
		}
		if wrapped.Guard {
			// With nothing on stdout, the program would take what the hook said on stderr for its answer.
			command += "; echo {}"
		}
		handler := maps.Clone(h.handler)
		handler["command"] = command
		s.addHook(h.event, h.group, handler)
	}
	return nil
}

func (s *settings) addHook(event string, group, handler object) {
	group = maps.Clone(group)
	group["hooks"] = []any{handler}
	events := section(s.values, "hooks")
	events[event] = append(list(events, event), group)
}

// noteEndings has the program write down why each answer of its model ended, which no event says.
// It returns the file, or "" if hooks are off.
func (s *settings) noteEndings(t *adapter.Turn) (file string) {
	if !s.hooksAreOn() {
		return ""
	}
	file = t.File("endings", nil)
	command := `grep -o '"finishReason":"[A-Z_]*"' >>` + adapter.Quote(file) + "; true"
	s.addHook("AfterModel", object{}, object{"type": "command", "name": "vernier", "command": command})
	return file
}
