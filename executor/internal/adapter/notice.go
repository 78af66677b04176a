package adapter

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
)

// Notice decodes a line of stderr that vernier's own plugin in the program printed, and reports whether it is one.
func Notice(line []byte, into any) bool {
	raw, found := bytes.CutPrefix(line, []byte("vernier: "))
	return found && Decode(raw, into)
}

// Unsetenv takes a variable away from the program.
func (t *Turn) Unsetenv(name string) {
	t.env = slices.DeleteFunc(t.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// RunFirst runs a sub-command of the program before the attempt's own, in the same folder and environment.
func (t *Turn) RunFirst(state []string, args ...string) error {
	path, err := t.program.locate(t.env)
	if err != nil {
		return err
	}
	said := &executor.Text{Limit: 4096}
	argv := slices.Concat([]string{path}, t.program.Bare()[1:], args)
	command := proc.Command{Argv: argv, Dir: t.Dir, Env: t.env, Sandbox: t.sandbox(state), Stderr: said}
	exit, err := t.Supervisor.Run(t.ctx, command)
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("%s %s exited with code %d: %s", t.program.name(), args[0], exit.Code, said)
	}
	return err
}

// Bare returns the words that start the program, without the one that makes it an ACP agent.
func (p Program) Bare() []string {
	return slices.DeleteFunc(p.Command(), func(word string) bool { return word == "acp" || word == "--acp" })
}

// Inheritable adds something to the findings: as kept if the executor inherits that part, and otherwise as left out.
func (p Program) Inheritable(found *executor.Findings, part executor.Inherited, what string) {
	if p.Inherits(part) {
		found.Kept = append(found.Kept, what)
	} else {
		found.LeftOut = append(found.LeftOut, fmt.Sprintf(`%s; "inherit": [%q] keeps that`, what, part))
	}
}

// WarnOfInherited adds a warning for each of these parts that the executor asks for, as the program cannot keep them.
func (p Program) WarnOfInherited(found *executor.Findings, parts ...executor.Inherited) {
	for _, part := range parts {
		if p.Inherits(part) {
			found.Warnings = append(found.Warnings, fmt.Sprintf(`"inherit": [%q] has no effect on %s`, part, p.name()))
		}
	}
}
