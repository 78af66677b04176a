// Package adapter is what the adapters share: finding and running a program,
// reading its event stream in bounded memory, and making a result of it.
package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
)

// Program is an agent program and the user's settings for it.
type Program struct {
	// Default starts the program unless Settings.Command replaces it.
	Default []string
	// Install and Login tell a person how to do those.
	Install, Login string
	Settings       executor.Settings
}

// Command returns the words that start the program.
func (p Program) Command() []string {
	if len(p.Settings.Command) > 0 {
		return slices.Clone(p.Settings.Command)
	}
	return slices.Clone(p.Default)
}

func (p Program) name() string {
	if len(p.Default) > 0 {
		return p.Default[0]
	}
	if len(p.Settings.Command) > 0 {
		return filepath.Base(p.Settings.Command[0])
	}
	return "the agent"
}

func (p Program) environ(extra []string) []string {
	env := os.Environ()
	for _, name := range slices.Sorted(maps.Keys(p.Settings.Env)) {
		env = append(env, name+"="+p.Settings.Env[name])
	}
	return append(env, extra...)
}

func getenv(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// Locate returns the program's path, or says how to install it.
func (p Program) Locate() (string, error) { return p.locate(p.environ(nil)) }

func (p Program) locate(env []string) (string, error) {
	command := p.Command()
	if len(command) == 0 || command[0] == "" {
		return "", errors.New(`the executor names no program; give it one, as in "command": ["./bin/my-agent"]`)
	}
	if word := bypass(slices.Concat(command, p.Settings.Args)); word != "" {
		return "", fmt.Errorf(
			"vernier does not pass %s, which turns off the agent's permissions; grant what a step needs with `writes`, `shell` and `tools`",
			word,
		)
	}
	name := command[0]
	if strings.Contains(name, "/") {
		if _, err := exec.LookPath(name); err != nil {
			for errors.Unwrap(err) != nil {
				err = errors.Unwrap(err)
			}
			return "", fmt.Errorf(`cannot run %s: %w; the executor's "command" must name an executable file`, name, err)
		}
		return filepath.Abs(name)
	}
	for _, folder := range filepath.SplitList(getenv(env, "PATH")) {
		// A relative entry would let a repository supply the agent.
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil && filepath.IsAbs(folder) {
			return path, nil
		}
	}
	advice := `install it, or give its path as the executor's "command"`
	if p.Install != "" && name == p.name() {
		advice = p.Install
	}
	return "", fmt.Errorf("%s is not on the PATH; %s", name, advice)
}

// bypass returns the first word with which a known agent would ignore its permissions.
func bypass(words []string) string {
	for _, word := range words {
		flag, value, _ := strings.Cut(word, "=")
		switch {
		case strings.HasPrefix(flag, "--dangerously-"),
			strings.HasPrefix(flag, "--allow-dangerously-"),
			flag == "--yolo",
			flag == "--trust-all-tools",
			slices.Contains([]string{"bypassPermissions", "danger-full-access", "yolo"},
				strings.Trim(cmp.Or(value, flag), `"'`)):
			return word
		}
	}
	return ""
}

// Version returns the first line that the program prints for --version.
func (p Program) Version(ctx context.Context) (string, error) {
	path, err := p.Locate()
	if err != nil {
		return "", err
	}
	supervisor, err := proc.Start()
	if err != nil {
		return "", err
	}
	defer supervisor.Close()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	stdout, stderr := &executor.Text{Limit: 4096}, &executor.Text{Limit: 4096}
	env := p.environ(nil)
	exit, err := supervisor.Run(ctx, proc.Command{
		Argv: slices.Concat([]string{path}, p.Command()[1:],
			[]string{"--version"}),
		Env:    env,
		Stdout: stdout,
		Stderr: stderr,
	})
	if err != nil {
		return "", fmt.Errorf("%s --version: %w", p.name(), err)
	}
	if exit.Code != 0 {
		return "", fmt.Errorf("%s --version exited with code %d: %s",
			p.name(), exit.Code, tidy(redact(stderr.String(), p.secrets(env, nil))))
	}
	// pi prints its version on stderr when stdin is not a terminal.
	line, _, _ := strings.Cut(strings.TrimSpace(stdout.String()+"\n"+stderr.String()), "\n")
	return strings.TrimSpace(line), nil
}
