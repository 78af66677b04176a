package adapter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
)

// Launch is how an adapter wants its program run.
type Launch struct {
	// Args come after the program's command and before the user's own arguments.
	Args []string
	// Last come after those, for a sub-command that would not take them.
	Last  []string
	Stdin io.Reader
	// State are the places where the program keeps its own files, for a sandbox to allow.
	State []string
	// Event hears each JSON line of stdout, and Log, if set, each line of stderr.
	// They are never called at once, and must not keep the line.
	Event, Log func(line []byte)
	// Ended, if set, is called once the program is gone, while its files still exist.
	Ended func()
	// Plain says that stdout is the answer itself, and that exit code 0 means success.
	Plain bool
}

// Run makes one attempt. An error from prepare is a set-up failure, but for ErrGone.
func (p Program) Run(ctx context.Context, req executor.Request, prepare func(*Turn) (Launch, error)) executor.Result {
	t := p.newTurn(ctx, req)
	defer t.release()

	path, err := p.locate(t.env)
	var launch Launch
	if err == nil {
		launch, err = prepare(t)
	}
	if err == nil {
		err = t.err
	}
	if err != nil {
		class := executor.Setup
		if errors.Is(err, ErrGone) {
			class = executor.Gone
		}
		t.Fail(executor.Failure{Class: class, Message: err.Error()})
		return t.result(0)
	}

	stderr := &executor.Text{Limit: 16 << 10}
	events := &lines{
		limit: maxLine,
		json:  req.Events,
		other: io.MultiWriter(req.Stdout, lockedWriter{t, stderr}),
		hear:  t.locked(launch.Event),
	}
	logs := &lines{limit: 64 << 10, hear: t.locked(launch.Log)}
	command := proc.Command{
		Argv: slices.Concat([]string{path}, p.Command()[1:], launch.Args, p.Settings.Args, launch.Last),
		Dir:  t.Dir, Env: t.env, Stdin: launch.Stdin, Sandbox: t.sandbox(launch.State),
		Stdout: events, Stderr: io.MultiWriter(req.Stderr, lockedWriter{t, stderr}, logs),
	}
	if launch.Plain {
		command.Stdout = io.MultiWriter(req.Final, &t.Answer.text)
	}
	exit, err := req.Supervisor.Run(t.ctx, command)
	t.notes.stopSending()
	events.close()
	logs.close()
	// The result stands however the wait for the exit ended, by the grace or by the step's timeout.
	lingered := t.grace != nil && err != nil && t.ctx.Err() != nil
	if launch.Ended != nil {
		launch.Ended()
	}

	var unstarted *proc.StartError
	switch {
	case errors.As(err, &unstarted):
		t.Fail(executor.Failure{Class: executor.Setup, Message: err.Error()})
	case lingered, t.stopped && errors.Is(err, context.Canceled):
		exit.Code = 0
		if t.failure != nil {
			exit.Code = 1
		}
	case err != nil:
		message := fmt.Sprintf("%s was stopped: %v", p.name(), err)
		if t.retries > 0 {
			message += "; it was waiting to try again after: " + t.retried
		}
		// A call that was under way may have cost something.
		t.Working()
		t.finished, t.failure = false, &executor.Failure{Class: executor.Failed, Message: message}
	case launch.Plain:
		t.Working()
		if exit.Code != 0 {
			t.Fail(executor.Failure{Class: executor.Failed, Message: t.exitMessage(exit, stderr)})
		}
	case t.failure == nil && !t.finished:
		t.Fail(t.unfinished(exit, stderr, events))
		if t.failure.Class == executor.Setup && p.Minimum != "" {
			// An old program refuses a flag that it does not know.
			version, _ := p.Version(ctx)
			t.RequireVersion(version)
		}
	}
	result := t.result(exit.Code)
	if launch.Plain {
		result.Text = strings.TrimRight(result.Text, "\r\n")
	}
	return result
}

// unfinished explains a program that ended without saying how its turn went.
func (t *Turn) unfinished(exit proc.Exit, stderr *executor.Text, events *lines) executor.Failure {
	message := t.exitMessage(exit, stderr)
	switch {
	case events.skipped > 0:
		t.Working()
		return executor.Failure{
			Class: executor.Failed,
			Message: fmt.Sprintf("%s; %d of its events were over the limit of 16 MiB, and were not read",
				message, events.skipped),
		}
	case exit.Signal != "" || t.worked:
		t.Working()
		return executor.Failure{Class: executor.Failed, Message: message}
	}
	failure := Classify(0, message)
	if failure.Class == executor.Failed && events.heard == 0 {
		failure.Class = executor.Setup
		failure.Advice = `check the executor's "command" and "args", ` +
			`and that the program is up to date and runs by hand`
	}
	return failure
}

func (t *Turn) exitMessage(exit proc.Exit, stderr *executor.Text) string {
	how := fmt.Sprintf("exited with code %d", exit.Code)
	if exit.Signal != "" {
		how = "was killed by " + exit.Signal
	} else if exit.Code == 0 {
		how = "ended without finishing its turn"
	}
	// Cutting after redacting leaves no part of a credential at the cut.
	said := tidy(t.Redact(stderr.String()))
	if over := len(said) - maxMessage + 200; over > 0 {
		said = "…" + strings.ToValidUTF8(said[over:], "")
	}
	return strings.TrimSuffix(t.program.name()+" "+how+": "+said, ": ")
}

func (t *Turn) sandbox(state []string) *proc.Sandbox {
	if t.Sandbox == nil {
		return nil
	}
	for _, path := range state {
		// A sandbox grants nothing for what is absent, as these are on a first run.
		// If one cannot be made, the program says so itself when it needs it.
		_ = os.MkdirAll(path, 0o700)
	}
	if t.scratch != nil {
		state = append(state, t.scratch.Dir)
	}
	return &proc.Sandbox{Write: slices.Concat(t.Sandbox.Write, state)}
}

func (t *Turn) locked(hear func([]byte)) func([]byte) {
	if hear == nil {
		return nil
	}
	return func(line []byte) {
		t.mu.Lock()
		defer t.mu.Unlock()
		hear(line)
	}
}

type lockedWriter struct {
	turn *Turn
	to   io.Writer
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.turn.mu.Lock()
	defer w.turn.mu.Unlock()
	return w.to.Write(p)
}

// Replay gives the result of a recorded stream, as if a program had printed it and exited with 0.
func (p Program) Replay(req executor.Request, stream io.Reader, parser func(*Turn) func(line []byte)) executor.Result {
	t := p.newTurn(context.Background(), req)
	defer t.release()
	events := &lines{limit: maxLine, json: req.Events, other: req.Stdout, hear: t.locked(parser(t))}
	_, t.err = io.Copy(events, stream)
	events.close()
	if t.failure == nil && !t.finished {
		t.Fail(t.unfinished(proc.Exit{}, &executor.Text{}, events))
	}
	return t.result(0)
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
