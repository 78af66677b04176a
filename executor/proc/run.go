package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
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
func (s *Supervisor) Run(ctx context.Context, c Command) (Exit, error) { return s.Prepare(c).Run(ctx) }

// Prepared is a command that waits to be started. If it never is, it is dropped when its supervisor closes.
type Prepared struct {
	supervisor *Supervisor
	command    Command
	// ready is closed once the fields below it are set. err says that the command cannot be started.
	ready   chan struct{}
	request request
	streams *streams
	call    *call
	err     error
	// decided is done by whichever comes first: the start, or the end of Run's context.
	decided sync.Once
}

// Prepare finds c's program, makes its pipes and hands it to the supervisor, all in the background.
// Nothing is started, and no stream of c is used, before Start or Run.
func (s *Supervisor) Prepare(c Command) *Prepared {
	p := &Prepared{supervisor: s, command: c, ready: make(chan struct{})}
	go func() {
		defer close(p.ready)
		p.err = p.handOver()
	}()
	return p
}

func (p *Prepared) handOver() (err error) {
	s, c := p.supervisor, p.command
	if p.request, err = c.request(); err != nil {
		return p.startError(err)
	}
	var ruleset *os.File
	if c.Sandbox != nil {
		if ruleset, err = c.Sandbox.ruleset(); err != nil {
			return p.startError(err)
		}
		defer ruleset.Close()
	}
	if p.streams, err = openStreams(c); err != nil {
		return p.startError(err)
	}
	p.call = s.register(&p.request)
	child := p.streams.child
	if err := s.send(p.request, child[fileStdin], child[fileStdout], child[fileStderr], ruleset); err != nil {
		s.forget(p.request.id)
		p.streams.discard()
		return s.sendFailure(err)
	}
	p.streams.handedOver()
	return nil
}

// Start starts the command if it is ready, and never waits. Run must follow, and starts it otherwise.
func (p *Prepared) Start() {
	select {
	case <-p.ready:
		p.decided.Do(p.start)
	default:
	}
}

func (p *Prepared) start() {
	if p.err == nil {
		// If this cannot be sent, the supervisor is going, and await will say so.
		_ = p.supervisor.send(request{kind: requestStart, id: p.request.id})
	}
}

// drop has the supervisor let go of a command that will not start.
func (p *Prepared) drop(why error) {
	if p.err == nil {
		p.supervisor.forget(p.request.id)
		_ = p.supervisor.send(request{kind: requestEnd, id: p.request.id}) // One that is gone holds nothing.
		_ = p.streams.finish()                                             // Nothing was read or written.
	}
	p.err = why
}

// Run is Supervisor.Run for the prepared command. It may be called once.
func (p *Prepared) Run(ctx context.Context) (Exit, error) {
	<-p.ready
	if err := ctx.Err(); err != nil {
		p.decided.Do(func() { p.drop(err) })
	}
	p.decided.Do(p.start)
	if p.err != nil {
		return Exit{}, p.err
	}

	p.streams.startInput()
	last, err := p.supervisor.await(ctx, p.request.id, p.call, p.streams.failed)
	if last.kind == replyExited && errors.Is(err, ctx.Err()) {
		err = nil
	}
	late := p.streams.finish()
	if err == nil {
		err = late
	}
	switch last.kind {
	case replyFailed:
		return Exit{}, p.startError(p.request.explain(syscall.Errno(last.value)))
	case replyExited, replyTerminated:
		return exitOf(syscall.WaitStatus(last.value)), err
	}
	return Exit{}, err
}

// startError says that the command never ran, and tells the supervisor if the machine is to blame.
func (p *Prepared) startError(err error) error {
	failure := &StartError{Err: err}
	if len(p.command.Argv) > 0 {
		failure.Program = p.command.Argv[0]
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && isShortage(errno) {
		p.supervisor.noteFault(failure)
	}
	return failure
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

func (s *Supervisor) forget(id uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, id)
}

// sendFailure notes a request that could not be sent. It prefers the supervisor's death to the broken pipe.
func (s *Supervisor) sendFailure(err error) error {
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		<-s.gone
		err = s.cause()
	}
	if !errors.Is(err, errClosed) {
		s.noteFault(err)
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
