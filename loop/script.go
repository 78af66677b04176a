package loop

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/shebang"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/loop/spec"
)

// maxDetail is how much of a failed command's output goes into its error, and so into a hint.
const maxDetail = 8 << 10

// script runs a `run` step. Its command is prepared from now on, and so while the driver waits for the sync.
// The driver calls start as soon as the sync is over, so that the command need not wait for its job.
func script(w *state.Work, s *setting, files *evidence) (start func(), _ performer) {
	var text executor.Text
	printed := &executor.Text{Limit: maxDetail}
	files.copy = printed
	c := s.command(w.Argv)
	c.Stdout = io.MultiWriter(files.stream(stored.RoleStdout), &text)
	c.Stderr = files.stream(stored.RoleStderr)
	if w.Stdin != "" {
		c.Stdin = strings.NewReader(w.Stdin)
	}
	command := s.supervisor.Prepare(c)
	return command.Start, func(ctx context.Context) executor.Result {
		exit, err := command.Run(ctx)
		files.flush()
		out := executor.Result{
			Text:      strings.TrimRight(text.String(), "\r\n"),
			Truncated: text.Truncated(),
			ExitCode:  exit.Code,
			Usage:     executor.Usage{CostUSD: new(float64)},
		}
		if why := commandFailure(exit, err, printed.String()); why != "" {
			out.Failure = &executor.Failure{Class: executor.Failed, Message: why}
		}
		if _, ok := errors.AsType[*proc.StartError](err); ok {
			out.ExitCode, out.Failure.Class = 127, executor.Setup
			out.Failure.Advice = startAdvice(w.Env)
		}
		return out
	}
}

// commandFailure says why a command did not succeed, or returns "".
func commandFailure(exit proc.Exit, err error, printed string) string {
	var why string
	switch {
	case err != nil:
		why = err.Error()
	case exit.Signal != "":
		why = "it was killed by " + exit.Signal
	case exit.Code != 0:
		why = fmt.Sprintf("exit code %d", exit.Code)
	default:
		return ""
	}
	return strings.TrimSpace(why + "\n" + printed)
}

// startAdvice says what to do about a command that could not start. env is the step's own.
func startAdvice(env []string) string {
	for _, pair := range env {
		if path, ok := strings.CutPrefix(pair, "PATH="); ok {
			return fmt.Sprintf("the step's `env` makes %q the whole PATH, and nothing in it is expanded; "+
				"to add a folder, begin `run` with: export PATH=\"./bin:$PATH\"", path)
		}
	}
	return "install the program, or correct the step's `run`"
}

// writeScripts writes the files from which interpreters read the `run` texts of a step and its checks.
func writeScripts(folder runfolder.Folder, step *spec.Step) error {
	runs := []*spec.Run{step.Run}
	for _, c := range slices.Concat(step.Contract, step.While) {
		runs = append(runs, c.Run)
	}
	for _, run := range runs {
		if run == nil || !shebang.NeedsFile(run.Interpreter()) {
			continue
		}
		path := folder.Script(run.Shell)
		if text, err := os.ReadFile(path); err == nil && string(text) == run.Shell {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := disk.WriteFile(path, []byte(run.Shell), 0o600); err != nil {
			return err
		}
	}
	return nil
}
