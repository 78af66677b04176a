// Package shebang works out the command that runs a script, from a first line such as #!/bin/bash.
package shebang

import (
	"path"
	"slices"
	"strings"
)

// Interpreter returns the program and the options that the script's first line names, or nil.
func Interpreter(script string) []string {
	line, _, _ := strings.Cut(strings.TrimSpace(script), "\n")
	line, found := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	// A comment such as "#!!! careful" names no program.
	if !found || len(words) == 0 || !strings.Contains(words[0], "/") && !isShell(words[0]) {
		return nil
	}
	return words
}

// NeedsFile reports whether the interpreter reads its script from a file. A shell takes it as an argument.
func NeedsFile(interpreter []string) bool {
	return len(interpreter) > 0 && !isShell(program(interpreter))
}

// Command returns the arguments that run a script. With no interpreter, sh does. A shell stops at the first
// command that fails. file must hold the script if the interpreter NeedsFile.
func Command(interpreter []string, script, file string) []string {
	if NeedsFile(interpreter) {
		return append(slices.Clone(interpreter), file)
	}
	if len(interpreter) == 0 {
		interpreter = []string{"sh"}
	}
	// In "#!/bin/sh -", the dash would make -e the name of a file.
	if last := interpreter[len(interpreter)-1]; last == "-" || last == "--" {
		interpreter = interpreter[:len(interpreter)-1]
	}
	return append(slices.Clone(interpreter), "-e", "-c", script)
}

// program looks past a launcher: `env` with its options and variables, or busybox.
func program(interpreter []string) string {
	if name := path.Base(interpreter[0]); name != "env" && name != "busybox" {
		return name
	}
	for i := 1; i < len(interpreter); i++ {
		switch word := interpreter[i]; {
		case word == "-u" || word == "-C":
			i++ // These take a value.
		case !strings.HasPrefix(word, "-") && !strings.Contains(word, "="):
			return word
		}
	}
	return ""
}

func isShell(program string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ash", "ksh", "mksh", "zsh"}, path.Base(program))
}
