package adapter

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
)

// Ask runs the program with arguments that call no model, and returns what it printed on stdout and then on stderr.
// env holds more KEY=value pairs. An exit code other than 0 is an error, which repeats the program's stderr.
func (p Program) Ask(ctx context.Context, env []string, args ...string) (string, error) {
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
	stdout, stderr := &executor.Text{Limit: 64 << 10}, &executor.Text{Limit: 4096}
	env = p.environ(env)
	argv := slices.Concat([]string{path}, p.Command()[1:], args)
	exit, err := supervisor.Run(ctx, proc.Command{Argv: argv, Env: env, Stdout: stdout, Stderr: stderr})
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", p.name(), args[0], err)
	}
	if exit.Code != 0 {
		said := tidy(redact(stderr.String(), p.secrets(env, nil)))
		return "", fmt.Errorf("%s %s exited with code %d: %s", p.name(), args[0], exit.Code, said)
	}
	return strings.TrimSpace(stdout.String() + "\n" + stderr.String()), nil
}

// Version returns the first line that the program prints for --version.
func (p Program) Version(ctx context.Context) (string, error) {
	// pi prints its version on stderr when stdin is not a terminal.
	printed, err := p.Ask(ctx, nil, "--version")
	line, _, _ := strings.Cut(printed, "\n")
	return strings.TrimSpace(line), err
}

// RequireVersion stops a program whose own events give a version below Program.Minimum.
func (t *Turn) RequireVersion(version string) {
	if f := t.program.tooOld(version); f != nil {
		t.Fail(*f)
		t.Stop()
	}
}

// tooOld returns nil for a version that is new enough or cannot be read. Programs built from source say 0.0.0.
func (p Program) tooOld(text string) *executor.Failure {
	version, numbers := parseVersion(text)
	_, minimum := parseVersion(p.Minimum)
	if version == "" || version == "0.0.0" || slices.Compare(numbers, minimum) >= 0 {
		return nil
	}
	return &executor.Failure{
		Class:   executor.Setup,
		Message: fmt.Sprintf("%s %s is too old: vernier needs %s or later", p.name(), version, p.Minimum),
		Advice:  cmp.Or(p.Install, "install a newer "+p.name()),
	}
}

func parseVersion(text string) (version string, numbers []int) {
	version = regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(text)
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	return version, numbers
}
