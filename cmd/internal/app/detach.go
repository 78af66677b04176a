package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/loop"
)

// A detached run is driven by a second copy of vernier, in a session of its own. That copy does all the checking
// and starting, so the run's lock never changes hands. Until it holds the run it uses the streams of its
// starter. Then it lets go of those, and reports the run's id on a pipe.

const (
	// detachedVariable tells that copy what it is, and reportFD is its end of the pipe.
	detachedVariable = "VERNIER_DETACHED"
	reportFD         = 3
)

// Command is a command of vernier that has the flag --detach.
type Command struct {
	// Program is the path of vernier. The default is the running program.
	Program string
	// Args follow the program's name, and include --detach. Dir defaults to the current folder.
	Args []string
	Dir  string
	// The command has these streams until it holds its run. Each may be nil.
	// What it writes to one that is no *os.File is complete only if it ends with no run to drive.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Detach runs a command in a process that outlives this one and its terminal. It returns the run's id once that
// process holds the run. The id is empty if the command has ended with no run to drive, and then an
// *exec.ExitError gives an exit code other than 0. If ctx ends first, the command is interrupted.
func Detach(ctx context.Context, c Command) (runID string, err error) {
	name := cmp.Or(c.Program, os.Args[0])
	if c.Program == "" {
		if c.Program, err = os.Executable(); err != nil {
			return "", fmt.Errorf("cannot detach: %w", err)
		}
	}
	report, theirs, err := os.Pipe()
	if err != nil {
		return "", fmt.Errorf("cannot detach: %w", err)
	}
	defer report.Close()
	cmd := &exec.Cmd{
		Path: c.Program, Args: append([]string{name}, c.Args...), Dir: c.Dir,
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr,
		ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	cmd.Env = append(cmd.Environ(), detachedVariable+"=1")
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		return "", fmt.Errorf("cannot detach: %w", err)
	}
	// Signal fails only if the process has ended.
	stopForwarding := context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })
	defer stopForwarding()
	line, _ := io.ReadAll(report) // A pipe that fails gives no id.
	runID, whole := strings.CutSuffix(string(line), "\n")
	if !whole {
		return "", cmd.Wait()
	}
	// A starter that lives on, as the page's server does, must not collect zombies.
	go func() { _ = cmd.Wait() }()
	return runID, nil
}

// Refused is the error of a command that has started nothing, as --json gives it.
type Refused struct {
	Message string `json:"error"`
	// Type is "usage", "config", "loop", "input", "skill", "held", "failure" or "signal".
	Type string `json:"type"`
}

func (e *Refused) Error() string { return e.Message }

// DetachQuietly is Detach for a caller that has no terminal. It adds --detach and --json to the command, and
// returns that command's error as a *Refused. It also returns the id of a run whose own driver took an answer.
// Warnings go to c.Stderr.
func DetachQuietly(ctx context.Context, c Command) (runID string, err error) {
	var stdout bytes.Buffer
	// They follow the command's name, since the last arguments may come after a "--".
	c.Args = append([]string{c.Args[0], "--detach", "--json"}, c.Args[1:]...)
	c.Stdout = &stdout
	if runID, err = Detach(ctx, c); runID != "" {
		return runID, nil
	}
	var document struct {
		Refused
		RunID string `json:"runId"`
	}
	switch unreadable := json.Unmarshal(stdout.Bytes(), &document); {
	case unreadable != nil:
		return "", cmp.Or(err, unreadable)
	case document.Message != "":
		return "", &document.Refused
	}
	return document.RunID, nil
}

// Starter is the process that waits in Detach, as the detached one sees it.
type Starter struct{ report *os.File }

// FindStarter returns nil unless Detach has started this process. It must be called once, before any child starts.
func FindStarter() *Starter {
	if os.Getenv(detachedVariable) == "" {
		return nil
	}
	// A step that runs vernier must not take itself for this process, or keep the pipe open.
	_ = os.Unsetenv(detachedVariable) // It fails only for a name that is not valid.
	syscall.CloseOnExec(reportFD)
	return &Starter{os.NewFile(reportFD, "the pipe to the starter")}
}

// Leave lets go of the starter's streams, and tells it the run's id. announce may print before that.
// From then on, stderr is the run's log. After an error the streams may still be the starter's.
func (s *Starter) Leave(run *loop.Run, announce func() error) error {
	defer s.report.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	log, err := os.OpenFile(runfolder.Folder(run.Dir()).DriverLog(), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := announce(); err != nil {
		return err
	}
	for fd, file := range []*os.File{null, null, log} {
		err = errors.Join(err, unix.Dup2(int(file.Fd()), fd))
	}
	if err != nil {
		return err
	}
	// A starter that was killed meanwhile takes nothing from the run.
	_, _ = fmt.Fprintln(s.report, run.ID())
	return nil
}
