package codex

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

const ownHookArgument = "--run-as-vernier-codex-hook"

// maxStopReason is a length at which the program does not yet cut the middle out of what a Stop hook says.
const maxStopReason = 8000

// ownHook is vernier's own hook, which the program runs before each call of a tool. It does two things that the
// program cannot: it holds commands to the step's list, and it delivers the instructions of folders below the step's.
// It also runs after each call and after the last answer, to deliver a person's notes.
type ownHook struct {
	Commands []string
	// Dir is the folder where the agent starts, and SourceDir the same one in the user's own tree.
	Dir, SourceDir string
	// Names are the files that may hold a folder's instructions, of which the first counts.
	Names []string
	// Notes, if set, is the attempt's NoteFolder.
	Notes string `json:",omitempty"`
}

// hooks returns the hooks that run it during an attempt.
func (h ownHook) hooks(t *adapter.Turn) (hooks []userHook, err error) {
	self, err := os.Executable()
	file := t.File("own-hook/hook.json", t.JSON(h))
	command := adapter.Quote(self) + " " + ownHookArgument + " " + adapter.Quote(file)
	if h.Notes != "" {
		// A failure here must neither hide a call's result nor keep the turn from ending.
		afterCall := handler{Type: "command", Command: command + " || true", ContextLimit: new(0)}
		afterAnswer := handler{Type: "command", Command: command + " || true"}
		hooks = []userHook{{event: "PostToolUse", handler: afterCall}, {event: "Stop", handler: afterAnswer}}
	}
	if len(h.Commands) > 0 {
		// If it cannot be started, nothing runs.
		command += " || exit 2"
	}
	// With a limit of 0, the program does not cut the instructions.
	beforeCall := handler{Type: "command", Command: command, ContextLimit: new(0)}
	return append(hooks, userHook{event: "PreToolUse", handler: beforeCall}), err
}

// Taking over here needs no help from main, so it works in any program that links this package.
func init() {
	if len(os.Args) != 3 || os.Args[1] != ownHookArgument {
		return
	}
	var h ownHook
	err := adapter.ReadSettings(os.Args[2], &h)
	if err == nil {
		err = h.run(filepath.Dir(os.Args[2]), os.Stdin, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		// This code refuses the call. os.Exit would run the exit hooks of a test binary.
		syscall.Exit(2)
	}
	syscall.Exit(0)
}

// run returns an error for a call that is refused. It notes in the folder state which instructions it has delivered.
func (h ownHook) run(state string, stdin io.Reader, stdout io.Writer) error {
	var call struct {
		Event    string                   `json:"hook_event_name"`
		Subagent string                   `json:"agent_id"`
		Tool     string                   `json:"tool_name"`
		Input    struct{ Command string } `json:"tool_input"`
	}
	input, _ := io.ReadAll(stdin)
	if !adapter.Decode(input, &call) {
		return fmt.Errorf("vernier cannot read the call: %.80q", input)
	}
	if call.Event == "PostToolUse" || call.Event == "Stop" {
		if call.Subagent != "" {
			return nil
		}
		return h.deliverNotes(call.Event, stdout)
	}
	command := call.Input.Command
	if call.Tool == "Bash" && len(h.Commands) > 0 && !adapter.Listed(h.Commands, command, readsOnly) {
		return fmt.Errorf("this step may read files, and run only: %s", strings.Join(h.Commands, ", "))
	}
	var instructions []string
	for _, folder := range h.foldersIn(command) {
		name, text := firstFile(h.Names, filepath.Join(h.Dir, folder), filepath.Join(h.SourceDir, folder))
		// Calls run side by side, and only one of them can make the folder.
		if text != "" && os.Mkdir(filepath.Join(state, adapter.Digest(folder)), 0o700) == nil {
			heading := fmt.Sprintf("# %s instructions for %s\n\n", name, filepath.Join(h.Dir, folder))
			instructions = append(instructions, heading+text)
		}
	}
	if instructions == nil {
		return nil
	}
	return json.NewEncoder(stdout).Encode(table{"hookSpecificOutput": table{
		"hookEventName": "PreToolUse", "additionalContext": strings.Join(instructions, "\n\n"),
	}})
}

// deliverNotes adds the waiting notes to the next request. After a last answer, they make the turn go on.
func (h ownHook) deliverNotes(event string, stdout io.Writer) error {
	limit := math.MaxInt
	if event == "Stop" {
		limit = maxStopReason
	}
	text := strings.Join(adapter.TakeNotes(h.Notes, limit), "\n\n")
	if text == "" {
		return nil
	}
	reply := table{"hookSpecificOutput": table{"hookEventName": event, "additionalContext": text}}
	if event == "Stop" {
		reply = table{"decision": "block", "reason": text}
	}
	return json.NewEncoder(stdout).Encode(reply)
}

// foldersIn returns the folders below Dir that hold a path which a command or a patch names, relative to Dir.
func (h ownHook) foldersIn(command string) (folders []string) {
	for _, spelling := range adapter.Spellings(h.Dir) {
		command = strings.ReplaceAll(command, spelling+"/", "")
	}
	seen := map[string]bool{".": true}
	for _, word := range regexp.MustCompile("[^\\s'\"`;&|<>()=,]+").FindAllString(command, 10000) {
		if !filepath.IsLocal(word) {
			continue
		}
		for _, path := range adapter.Descent(h.Dir, filepath.Join(h.Dir, word))[1:] {
			folder := strings.TrimPrefix(path, h.Dir+"/")
			if info, err := os.Lstat(path); err != nil || !info.IsDir() {
				break
			}
			if !seen[folder] {
				seen[folder], folders = true, append(folders, folder)
			}
		}
	}
	return folders
}

// readsOnly reports whether a command only reads. The agent has no other way to look at a file.
func readsOnly(words []string) bool {
	has := func(pattern string) bool {
		return slices.ContainsFunc(words[1:], regexp.MustCompile(pattern).MatchString)
	}
	switch words[0] {
	case "cat", "cd", "cut", "echo", "grep", "head", "ls", "nl", "pwd", "stat", "tail", "tr", "true", "wc":
		return true
	case "rg":
		return !has(`^--(pre|hostname-bin|search-zip)|^-\w*z`)
	case "find":
		return !has(`^-(exec|ok|delete|fprint|fls)`)
	case "sed":
		return len(words) >= 3 && words[1] == "-n" && regexp.MustCompile(`^\d+(,(\d+|\$))?p$`).MatchString(words[2]) &&
			!slices.ContainsFunc(words[3:], func(word string) bool { return strings.HasPrefix(word, "-") })
	case "git":
		return len(words) > 1 && slices.Contains([]string{"status", "log", "diff", "show", "ls-files"}, words[1]) &&
			!has(`^--(ou|ext|textconv)`)
	}
	return false
}
