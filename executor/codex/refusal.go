package codex

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

const sandboxAdvice = "let this user make user namespaces (in Docker, see its seccomp profile; on Ubuntu, install " +
	"bubblewrap and its AppArmor profile), or choose another executor"

// Most models call tools from JavaScript, so a call is a script and its output holds JSON. These match both forms.
var (
	commandInCall = pattern(`\bcmd["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`)")
	fileInPatch   = pattern(`\*\*\* (?:Add|Update|Delete) File: ([^\n\\]+)`)
	exitCode      = pattern(`(?:"exit_code":|(?m:^)(?:Process exited with code|Exit code:) )(-?\d+)`)
	// The program's own refusal is all of an output, or follows "Script error:".
	ownRefusal = pattern(`(?:^|Script error:\n)(?:(patch rejected: [^;\n]*)|` +
		`(?:Command|Tool call) (blocked by PreToolUse hook: .*?)(?:\. (?:Command|Tool): .*)?(?m:$)|` +
		`exec_command failed.*?(?:` + "`" + ` rejected: ([^\\"]*)|(approval required by policy)|` +
		`(Network access to .* was blocked[^"]*)))`)
	sandboxRefusal = pattern(`(?i)[^\n"]*(?:read-only file system|operation not permitted|permission denied(?:[^ ]|$))`)
	sandboxFault   = pattern(`(?m)(?:^|"output":"|sandbox helper failed with .*?)` +
		`(bwrap: [^\n\\]*(?:namespace|uid map|RTM_NEWADDR)[^\n\\]*)`)
)

func pattern(text string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(text) })
}

// callIn says what a call of a tool is about, from its arguments or its script.
func callIn(tool, input string) adapter.Call {
	var subjects []string
	for _, found := range fileInPatch().FindAllStringSubmatch(input, 10) {
		subjects = append(subjects, found[1])
	}
	if subjects != nil {
		return adapter.Call{Tool: "apply_patch", Subject: strings.Join(subjects, ", ")}
	}
	for _, found := range commandInCall().FindAllStringSubmatch(input, 10) {
		command := found[1][1 : len(found[1])-1]
		_ = json.Unmarshal([]byte(found[1]), &command)
		tool, subjects = "exec_command", append(subjects, command)
	}
	return adapter.Call{Tool: tool, Subject: strings.Join(subjects, "; ")}
}

// hearOutput looks at what the model was told of a call. One that was refused has no event.
func (r *record) hearOutput(call adapter.Call, output adapter.Value) {
	said := output.String()
	var parts []struct{ Text adapter.Value }
	adapter.Decode(output, &parts)
	for _, part := range parts[:min(len(parts), 20)] {
		said += part.Text.String() + "\n"
	}
	if found := ownRefusal().FindStringSubmatch(said); found != nil {
		r.Refused(call.Tool, call.Subject, strings.ReplaceAll(strings.Join(found[1:], ""), `\"`, `"`))
		return
	}
	failed := false
	for _, code := range exitCode().FindAllStringSubmatch(said, -1) {
		failed, r.commandRan = failed || code[1] != "0", r.commandRan || code[1] == "0"
	}
	r.checkSandbox(said)
	// A command that succeeds may well print these words.
	if reason := sandboxRefusal().FindString(strings.ReplaceAll(said, `\n`, "\n")); failed && reason != "" {
		r.Refused(call.Tool, call.Subject, strings.TrimRight(reason, `"`))
	}
}

// checkSandbox stops a turn in which no command can run, not even one that reads. The model would have seen no file.
func (r *record) checkSandbox(output string) {
	if found := sandboxFault().FindStringSubmatch(output); found != nil && !r.commandRan {
		message := "codex cannot start its sandbox, so it can read no file: " + found[1]
		r.Fail(executor.Failure{Class: executor.Setup, Message: message, Advice: sandboxAdvice})
		r.Stop()
	}
}
