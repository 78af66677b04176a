package codex

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/pinned"
)

// userHook is one hook in a file of settings.
type userHook struct {
	handler
	event   string
	matcher *string
	// file is where it is defined, and group and index are its place among the hooks of its event there.
	file         string
	group, index int
	// trusted says that the user has reviewed it in the program. The program runs no other.
	trusted bool
}

// handler has its fields in alphabetical order, as hash needs them.
type handler struct {
	ContextLimit  *int    `json:"additionalContextLimit,omitempty"`
	Async         bool    `json:"async"`
	Command       string  `json:"command"`
	StatusMessage *string `json:"statusMessage,omitempty"`
	Timeout       int     `json:"timeout,omitempty"`
	Type          string  `json:"type"`
}

type hookGroup struct {
	Matcher *string   `json:"matcher,omitempty"`
	Hooks   []handler `json:"hooks"`
}

func hooksIn(config table, file string) (hooks []userHook) {
	events := adapter.Section(config, "hooks")
	for _, event := range slices.Sorted(maps.Keys(events)) {
		var groups []hookGroup
		raw, _ := json.Marshal(events[event])
		adapter.Decode(raw, &groups)
		for g, group := range groups {
			for i, handler := range group.Hooks {
				hooks = append(hooks, userHook{handler, event, group.Matcher, file, g, i, false})
			}
		}
	}
	return hooks
}

// guards reports whether the hook can refuse what the agent is about to do.
func (h userHook) guards() bool {
	return slices.Contains([]string{"PreToolUse", "UserPromptSubmit", "PreModelRequest"}, h.event)
}

// leftOut says why a hook does not run under vernier, or returns "" if it does.
func (h userHook) leftOut(inherited bool) string {
	switch {
	case h.Type != "command":
		return "only a command hook can be kept"
	case !h.trusted:
		return "it is off, or not trusted in codex; review it there with /hooks"
	case h.event == "PermissionRequest":
		return "nothing is asked for in a step"
	case !h.guards() && !inherited:
		return `keep it with "inherit": ["hooks"]`
	}
	return ""
}

func (h userHook) eventKey() string {
	return strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(h.event, "_$0"))
}

// key is the name under which the program remembers a hook of the file at path.
func (h userHook) key(path string) string {
	return fmt.Sprintf("%s:%s:%d:%d", path, h.eventKey(), h.group, h.index)
}

// hash is the program's digest of a hook's definition. The user's trust is given to that.
func (h userHook) hash() string {
	unmatched := []string{"UserPromptSubmit", "Stop", "Interrupt", "PreModelRequest", "PostModelRequest"}
	if slices.Contains(unmatched, h.event) {
		h.matcher = nil
	}
	if h.event == "SessionEnd" || h.event == "Interrupt" {
		h.Timeout = min(cmp.Or(h.Timeout, 1), 3)
	}
	h.Timeout = cmp.Or(h.Timeout, 600)
	identity := table{"event_name": h.eventKey(), "hooks": []handler{h.handler}}
	if h.matcher != nil {
		identity["matcher"] = *h.matcher
	}
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(identity)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.TrimSpace(b.Bytes())))
}

func (s *settings) trustsHook(h userHook, path string) bool {
	state := adapter.Section(s.config, "hooks", "state", h.key(path))
	reviewed := state["trusted_hash"] == h.hash() || h.Type != "command" && state["trusted_hash"] != nil
	return reviewed && state["enabled"] != false && adapter.Section(s.config, "features")["hooks"] != false
}

// checkGuards refuses a set-up with a guard that would be lost.
func (s *settings) checkGuards() error {
	for _, h := range s.hooks {
		if h.trusted && h.guards() && h.Type != "command" {
			return fmt.Errorf("%s has a %s hook of the type %s, which vernier cannot run; make it a command",
				h.file, h.event, h.Type)
		}
	}
	return nil
}

// keptHooks returns the user's hooks that run in an attempt. Each runs with its scripts as they were pinned.
func (s *settings) keptHooks(t *adapter.Turn, p *pinned.Project) (kept []userHook, err error) {
	inherited := t.Inherits(executor.InheritHooks)
	for _, h := range s.hooks {
		if h.leftOut(inherited) != "" {
			continue
		}
		wrapped := p.Hook(t, h.Command, hooksFolder)
		wrapped.Bash = true
		// What a hook adds to the prompt is kept only on request. It can never change a call.
		wrapped.Guard = h.event == "PreToolUse" || h.event == "UserPromptSubmit" && !inherited
		if h.Command, err = wrapped.Shell(t); err != nil {
			return nil, err
		}
		kept = append(kept, h)
	}
	return kept, s.checkGuards()
}

// hookFiles returns the hooks.json that is to be at path, and the part of config.toml that trusts its hooks.
func hookFiles(hooks []userHook, path string) (definitions, state table) {
	events := map[string][]hookGroup{}
	state = table{}
	for _, h := range hooks {
		h.group, h.index = len(events[h.event]), 0
		events[h.event] = append(events[h.event], hookGroup{h.matcher, []handler{h.handler}})
		state[h.key(path)] = table{"trusted_hash": h.hash()}
	}
	return table{"hooks": events}, table{"state": state}
}
