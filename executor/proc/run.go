package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Run runs c, and returns when its main process has exited, its whole tree is
// gone and its output is written. It may be called concurrently.
//
// When ctx ends, the tree gets SIGTERM and after a short grace SIGKILL, and the
// error is ctx's, unless the command had ended by itself before it could be told.
// A stream that fails ends the tree too, and its error is returned.
// A command that never ran gives a *StartError. A code other than 0 is no error.
func (s *Supervisor) Run(ctx context.Context, c Command) (Exit, error) { return s.Prepare(c)(ctx) }

// Prepare returns a function that is Run for c, and that may be called once. Meanwhile it finds the program and
// makes its pipes in the background. Nothing is started, and no stream of c is used, before that call.
func (s *Supervisor) Prepare(c Command) func(context.Context) (Exit, error) {
	ready := make(chan *prepared, 1)
	go func() {
		p := new(prepared)
		p.err = p.open(c)
		ready <- p
	}()
	return func(ctx context.Context) (Exit, error) {
		p := <-ready
		defer p.ruleset.Close()
		return s.run(ctx, c, p)
	}
}

// prepared is all that a command needs to start. If it never does, its files are closed as garbage.
type prepared struct {
	request request
	ruleset *os.File
	streams *streams
	err     error
}

func (p *prepared) open(c Command) (err error) {
	if p.request, err = c.request(); err != nil {
		return err
	}
	if c.Sandbox != nil {
		if p.ruleset, err = c.Sandbox.ruleset(); err != nil {
			return err
		}
	}
	p.streams, err = openStreams(c)
	return err
}

func (s *Supervisor) run(ctx context.Context, c Command, p *prepared) (Exit, error) {
	r, streams := p.request, p.streams
	if err := ctx.Err(); err != nil {
		streams.discard()
		return Exit{}, err
	}
	unstarted := func(err error) (Exit, error) {
		failure := &StartError{Err: err}
		if len(c.Argv) > 0 {
			failure.Program = c.Argv[0]
		}
		if errno, ok := errors.AsType[syscall.Errno](err); ok && isShortage(errno) {
			s.noteFault(failure)
		}
		return Exit{}, failure
	}
	if p.err != nil {
		return unstarted(p.err)
	}

	waiting := s.register(&r)
	err := s.send(r, streams.child[fileStdin], streams.child[fileStdout], streams.child[fileStderr], p.ruleset)
	streams.handedOver()
	if err != nil {
		s.mu.Lock()
		delete(s.waiting, r.id)
		s.mu.Unlock()
		err = s.sendFailure(err)
		if !errors.Is(err, errClosed) {
			s.noteFault(err)
		}
		return Exit{}, errors.Join(err, streams.finish())
	}

	last, err := s.await(ctx, r.id, waiting, streams.failed)
	if last.kind == replyExited && errors.Is(err, ctx.Err()) {
		err = nil
	}
	late := streams.finish()
	if err == nil {
		err = late
	}
	switch last.kind {
	case replyFailed:
		return unstarted(r.explain(syscall.Errno(last.value)))
	case replyExited, replyTerminated:
		return exitOf(syscall.WaitStatus(last.value)), err
	}
	return Exit{}, err
}

// isShortage reports whether an errno says that the machine failed, and not that a command is wrong.
func isShortage(errno syscall.Errno) bool {
	switch errno {
	case syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.ENOSPC, syscall.EDQUOT, syscall.EIO:
		return true
	}
	return false
}

// register gives r its id and its mark.
func (s *Supervisor) register(r *request) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	r.id = s.lastID
	mark := fmt.Sprintf("%s=%s.%d", markVariable, s.name, r.id)
	c := &call{tree: newTree(mark), done: make(chan reply, 1)}
	r.env = append(r.env, c.tree.mark)
	s.waiting[r.id] = c
	return c
}

// sendFailure prefers the supervisor's death to the broken pipe that it caused.
func (s *Supervisor) sendFailure(err error) error {
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		<-s.gone
		return s.cause()
	}
	return err
}

// await returns the last reply about a command, and why it was cut short, if it was.
func (s *Supervisor) await(ctx context.Context, id uint32, c *call, failed <-chan error) (last reply, cut error) {
	cancelled := ctx.Done()
	for {
		select {
		case last = <-c.done:
			if cut == nil && s.isClosed() {
				cut = errClosed
			}
			return last, cut
		case <-s.gone:
			if len(c.done) > 0 {
				continue
			}
			return last, s.cause()
		case <-cancelled:
			cut = ctx.Err()
		case cut = <-failed:
		}
		cancelled, failed = nil, nil
		// If this cannot be sent, the supervisor is going, and gone will say so.
		_ = s.send(request{kind: requestEnd, id: id})
	}
}

func exitOf(status syscall.WaitStatus) Exit {
	if !status.Signaled() {
		return Exit{Code: status.ExitStatus()}
	}
	name := unix.SignalName(status.Signal())
	if name == "" {
		name = status.Signal().String()
	}
	return Exit{Code: 128 + int(status.Signal()), Signal: name}
}
