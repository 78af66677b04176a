// Package adapter is what the adapters share: finding and running a program,
// reading its event stream in bounded memory, and making a result of it.
package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
)

// Program is an agent program and the user's settings for it.
type Program struct {
	// Default starts the program unless Settings.Command replaces it.
	Default []string
	// Install and Login tell a person how to do those.
	Install, Login string
	// Minimum is the oldest version that can be held to a step, if that is known.
	Minimum  string
	Settings executor.Settings
}

// Command returns the words that start the program.
func (p Program) Command() []string {
	if len(p.Settings.Command) > 0 {
		return slices.Clone(p.Settings.Command)
	}
	return slices.Clone(p.Default)
}

// Bare returns the words that start the program, without the one that makes it an ACP agent.
func (p Program) Bare() []string {
	return slices.DeleteFunc(p.Command(), func(word string) bool { return word == "acp" || word == "--acp" })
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
	if word := p.bypass(); word != "" {
		return "", fmt.Errorf("vernier does not pass %s, which turns off the agent's permissions; "+
			"grant what a step needs with `writes`, `shell` and `tools`", word)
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

// Getenv reads the environment that the program gets.
func (p Program) Getenv(name string) string { return getenv(p.environ(nil), name) }

// Home returns the folder in a variable or, if that is not set, a path in the program's home folder.
func (p Program) Home(variable string, below ...string) string {
	return home(p.environ(nil), variable, below)
}

func home(env []string, variable string, below []string) string {
	return cmp.Or(getenv(env, variable), filepath.Join(getenv(env, "HOME"), filepath.Join(below...)))
}

// Inherits reports whether the executor keeps that part of the user's set-up.
func (p Program) Inherits(part executor.Inherited) bool {
	return slices.Contains(p.Settings.Inherit, part)
}

// Interactive returns a command that runs the program in dir for a person. env holds more KEY=value pairs.
func (p Program) Interactive(dir string, env []string, args ...string) (*exec.Cmd, error) {
	path, err := p.Locate()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, append(p.Command()[1:], args...)...)
	cmd.Dir, cmd.Env = dir, append(p.environ(env), "PWD="+dir)
	return cmd, nil
}
