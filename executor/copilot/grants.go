package copilot

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
	"github.com/vernier-loops/vernier/executor/internal/gate"
)

// A tool has different names for different models.
var (
	readTools  = []string{"view", "grep", "rg", "glob"}
	writeTools = []string{"create", "edit", "apply_patch"}
)

// toolArguments offers the model only the tools that the step needs.
func toolArguments(t *adapter.Turn, servers map[string]object) []string {
	if t.NoTools {
		// An empty list would mean every tool.
		return []string{"--available-tools=none"}
	}
	tools := slices.Clone(readTools)
	if t.WritesFiles() {
		tools = append(tools, writeTools...)
	}
	if t.Shell {
		tools = append(tools, "bash", "read_bash", "stop_bash", "list_bash")
	}
	if t.Web {
		tools = append(tools, "web_fetch", "web_search")
	}
	if t.Inherits(executor.InheritAgents) {
		tools = append(tools, "task", "read_agent", "list_agents")
	}
	names := slices.Sorted(maps.Keys(servers))
	args := []string{"--available-tools=" + strings.Join(append(tools, names...), ",")}
	for _, name := range names {
		args = append(args, "--allow-tool="+name)
	}
	// The program asks no hook for the permission to read outside its folder. The gate narrows these to the files.
	for _, folder := range t.OutsideFolders() {
		if adapter.Exists(folder) {
			args = append(args, "--add-dir="+folder)
		}
	}
	if t.Web {
		// The user's deniedUrls still win, as they would not over an answer of the gate.
		args = append(args, "--allow-tool=url")
	}
	return args
}

// A question is what the program sends to a hook: before each call of a tool, and again if it needs a permission.
type question struct {
	HookName, ToolName  string
	ToolArgs, ToolInput json.RawMessage
}

// arguments are those of any of the tools that the gate judges.
type arguments struct {
	Path, Command, Input, Patch string
	FilePath                    string `json:"file_path"`
	// Paths is one path or a list.
	Paths json.RawMessage
}

// errNotOurs leaves a call to the program's own rules.
var errNotOurs = errors.New("the gate does not judge this tool")

func init() { gate.Serve("copilot", answer) }

// answer refuses a call at once, and allows a write or a command only when it is asked for a permission. So the
// user's own hooks get to see both questions, and a gate that does not answer allows nothing.
func answer(grants gate.Grants, q question) object {
	permission := q.HookName == "permissionRequest"
	raw := q.ToolArgs
	if permission {
		raw = q.ToolInput
	}
	args := decodeArguments(raw)
	err := judge(grants, q.ToolName, args)
	switch {
	case errors.Is(err, errNotOurs):
		return object{}
	case err != nil && permission:
		return object{"behavior": "deny", "message": err.Error()}
	case err != nil:
		return object{"permissionDecision": "deny", "permissionDecisionReason": err.Error()}
	case permission:
		return object{"behavior": "allow"}
	case q.ToolName == "create":
		// The tool makes no folder, and a step without a shell has no other way. If this fails, the tool says why.
		_ = os.MkdirAll(filepath.Dir(grants.Resolve(args.Path)), 0o777)
	}
	return object{}
}

// decodeArguments takes an object, an object in a string, or the bare text of a patch.
func decodeArguments(raw json.RawMessage) (args arguments) {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		raw = []byte(text)
	}
	if !adapter.Decode(raw, &args) {
		args.Input = text
	}
	return args
}

func judge(grants gate.Grants, tool string, args arguments) error {
	path := cmp.Or(args.Path, args.FilePath)
	switch {
	case slices.Contains(readTools, tool):
		paths := []string{path}
		adapter.Decode(args.Paths, &paths[0])
		adapter.Decode(args.Paths, &paths)
		return judgeEach(paths, grants.Read)
	case slices.Contains(writeTools, tool):
		paths := patchedFiles(args.Input + "\n" + args.Patch)
		if path != "" {
			paths = append(paths, path)
		}
		if len(paths) == 0 {
			return errors.New("the call names no file")
		}
		return judgeEach(paths, grants.Write)
	case tool == "bash":
		return grants.Run(args.Command)
	}
	return errNotOurs
}

func judgeEach(paths []string, judge func(string) error) error {
	for _, path := range paths {
		if rest, atHome := strings.CutPrefix(path+"/", "~/"); atHome {
			path = os.Getenv("HOME") + "/" + rest
		}
		if err := judge(path); err != nil {
			return err
		}
	}
	return nil
}

func patchedFiles(patch string) (paths []string) {
	header := regexp.MustCompile(`(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$`)
	for _, found := range header.FindAllStringSubmatch(patch, -1) {
		paths = append(paths, strings.TrimSpace(found[1]))
	}
	return paths
}
