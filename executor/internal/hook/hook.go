// Package hook runs the commands that the user's settings for an agent name, such as hooks and login helpers.
//
// The agent's program is given a command line that starts this executable again. That runs the user's command
// with the tree's scripts as they were when the run began, and lets a guard refuse a call
// but never allow or change one.
package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/internal/adapter"
)

const (
	argument = "--run-as-vernier-hook"
	// refusedCode is the exit code with which a hook refuses, in every agent that has hooks.
	refusedCode = 2
)

// Hook is one of the user's commands.
type Hook struct {
	// Command is shell text. If URL is set, the input is posted there with Headers instead.
	Command string
	URL     string
	Headers map[string]string
	// HeaderVariables are the variables that Headers may name.
	HeaderVariables []string
	// Bash says that the agent would give Command to bash, and not to sh.
	Bash bool
	// Env holds KEY=value pairs to add.
	Env []string
	// Guard drops all that the hook says but a refusal, which becomes exit code 2 with the reason on stderr.
	Guard bool
	// Copilot says that the hook is Copilot CLI's. Its command is for bash, a guard that fails refuses,
	// and a refusal is printed as JSON, as that program drops the reason otherwise.
	Copilot bool
	Tree    Tree
	Scripts Scripts
}

// Shell returns the shell text that runs the hook during an attempt.
func (h Hook) Shell(t *adapter.Turn) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot run the user's hooks: %w", err)
	}
	folder, err := os.MkdirTemp(t.Folder("hooks"), "")
	if err != nil {
		return "", err
	}
	file := t.File(filepath.Join("hooks", filepath.Base(folder), "hook.json"), t.JSON(h))
	text := adapter.Quote(self) + " " + argument + " " + adapter.Quote(file)
	if h.Guard {
		// A guard that vernier cannot start refuses.
		text += fmt.Sprintf(" || exit %d", refusedCode)
	}
	return text, nil
}

// Taking over here needs no help from main, so it works in any program that links this package.
func init() {
	if len(os.Args) != 3 || os.Args[1] != argument {
		return
	}
	code, err := runFile(os.Args[2])
	if err != nil {
		fmt.Fprintln(os.Stderr, "vernier cannot run the hook:", err)
		code = 1
	}
	// os.Exit would run the exit hooks of a test binary.
	syscall.Exit(code)
}

func runFile(file string) (exitCode int, err error) {
	var h Hook
	raw, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	if err := json.Unmarshal(raw, &h); err != nil {
		return 0, err
	}
	return h.run(filepath.Dir(file), os.Stdin, os.Stdout, os.Stderr)
}

// run may use the folder scratch. An error means that the hook could not be run as the user wrote it.
func (h Hook) run(scratch string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int, err error) {
	if !h.Guard {
		return h.command(scratch, stdin, stdout, stderr)
	}
	answer, printed := &executor.Text{}, &executor.Text{Limit: 2000}
	if h.URL != "" {
		h.post(stdin, answer)
	} else if exitCode, err = h.command(scratch, stdin, answer, io.MultiWriter(stderr, printed)); err != nil {
		return 0, err
	}
	reason, refuses := refusal(answer.String())
	if h.Copilot && (refuses || exitCode != 0) {
		if !refuses {
			reason = cmp.Or(strings.TrimSpace(printed.String()), fmt.Sprintf("A hook exited with code %d.", exitCode))
		}
		return 0, json.NewEncoder(stdout).Encode(map[string]string{
			"permissionDecision": "deny", "permissionDecisionReason": reason, "behavior": "deny", "message": reason,
		})
	}
	if refuses {
		fmt.Fprintln(stderr, reason)
	}
	// As in the agent itself, a guard that merely fails refuses nothing.
	if refuses || exitCode == refusedCode {
		return refusedCode, nil
	}
	return 0, nil
}

func (h Hook) command(scratch string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int, err error) {
	text := h.Command
	if !h.Scripts.intact(h.Tree) {
		standIn, err := os.MkdirTemp(scratch, "tree")
		if err != nil {
			return 0, err
		}
		defer os.RemoveAll(standIn)
		if strings.ContainsAny(standIn, " \t\n\"'`$\\&;|<>()*?") {
			return 0, fmt.Errorf("a script of the tree has changed, and the shell cannot take the path %q; set TMPDIR",
				standIn)
		}
		if err := h.Scripts.restore(h.Tree, standIn); err != nil {
			return 0, err
		}
		text = h.Tree.replace(text, func(name string) string {
			if _, pinned := h.Scripts[name]; pinned {
				return filepath.Join(standIn, name)
			}
			return ""
		})
	}
	shell := "/bin/sh"
	if bash, err := exec.LookPath("bash"); err == nil && (h.Bash || h.Copilot) {
		shell = bash
	}
	cmd := exec.Command(shell, "-c", text)
	cmd.Dir = filepath.Join(h.Tree.Top, h.Tree.Dir)
	cmd.Env = append(cmd.Environ(), h.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	var exit *exec.ExitError
	if err = cmd.Run(); errors.As(err, &exit) {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// post writes nothing if the server cannot be reached or answers with an error.
func (h Hook) post(input io.Reader, answer io.Writer) {
	body, _ := io.ReadAll(input)
	request, err := http.NewRequest(http.MethodPost, h.URL, bytes.NewReader(body))
	if err != nil {
		return
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range h.Headers {
		request.Header.Set(name, os.Expand(value, func(variable string) string {
			if slices.Contains(h.HeaderVariables, variable) {
				return os.Getenv(variable)
			}
			return ""
		}))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		_, _ = io.Copy(answer, response.Body)
	}
}

// refusal reads a hook's answer. Nobody is there to be asked, so a question counts as a refusal.
func refusal(answer string) (reason string, refuses bool) {
	type permission struct{ PermissionDecision, PermissionDecisionReason string }
	var said struct {
		permission
		Decision, Behavior, Reason, Message, StopReason string
		Continue                                        *bool
		HookSpecificOutput                              permission
	}
	if !adapter.Decode([]byte(answer), &said) {
		return "", false
	}
	specific := said.HookSpecificOutput
	decisions := []string{said.Decision, said.Behavior, said.PermissionDecision, specific.PermissionDecision}
	refuses = said.Continue != nil && !*said.Continue || slices.ContainsFunc(decisions, func(decision string) bool {
		return slices.Contains([]string{"deny", "block", "ask", "defer"}, decision)
	})
	reason = cmp.Or(specific.PermissionDecisionReason, said.PermissionDecisionReason, said.Reason, said.Message)
	return cmp.Or(reason, said.StopReason, "A hook refused this."), refuses
}
