package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"syscall"
	"time"
)

// pipeCapacity is the most that a pipe can be made to hold without privilege.
const pipeCapacity = 1 << 20

type buffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// streams are the pipes of one command.
type streams struct {
	// child holds the command's ends, and is nil where it gets /dev/null.
	child   [3]*os.File
	input   *os.File
	from    io.Reader
	outputs []output
	copying sync.WaitGroup
	// failed has room for an error from each stream.
	failed chan error
}

// output is the driver's end of a pipe that a command writes to.
type output struct {
	pipe *os.File
	to   io.Writer
}

func openStreams(c Command) (*streams, error) {
	s := &streams{from: c.Stdin, failed: make(chan error, 3)}
	var err error
	if c.Stdout != nil {
		s.child[fileStdout], err = s.output(c.Stdout)
	}
	if c.Stderr != nil && err == nil {
		if reflect.ValueOf(c.Stderr).Comparable() && c.Stderr == c.Stdout {
			s.child[fileStderr] = s.child[fileStdout]
		} else {
			s.child[fileStderr], err = s.output(c.Stderr)
		}
	}
	if c.Stdin != nil && err == nil {
		s.child[fileStdin], s.input, err = os.Pipe()
	}
	if err != nil {
		s.discard()
		return nil, err
	}
	return s, nil
}

// discard closes the pipes of a command that will not start.
func (s *streams) discard() {
	for _, f := range append(s.child[:], s.input) {
		f.Close()
	}
	for _, o := range s.outputs {
		o.pipe.Close()
	}
}

// handedOver closes the driver's copies of the command's outputs, and begins to read them.
// The driver's copy of stdin stays open, so that a command which does not read raises no SIGPIPE in the driver.
func (s *streams) handedOver() {
	s.child[fileStdout].Close()
	s.child[fileStderr].Close()
	for _, o := range s.outputs {
		s.copying.Go(func() { s.copy(o) })
	}
}

func (s *streams) startInput() {
	if s.from != nil {
		go s.feed()
	}
}

// finish takes what the pipes still hold, without waiting for their end: a
// process outside the tree may have been handed one.
func (s *streams) finish() error {
	s.input.Close()
	s.child[fileStdin].Close()
	for _, o := range s.outputs {
		_ = o.pipe.SetReadDeadline(time.Unix(1, 0)) // One that was read to its end is closed by now.
	}
	s.copying.Wait()
	select {
	case err := <-s.failed:
		return err
	default:
		return nil
	}
}

func (s *streams) feed() {
	_, err := io.Copy(struct{ io.Writer }{s.input}, s.from)
	if err != nil && !errors.Is(err, os.ErrClosed) && !errors.Is(err, io.ErrClosedPipe) {
		s.failed <- fmt.Errorf("cannot read the command's input: %w", err)
	}
	s.input.Close()
}

// output makes a pipe, and returns the command's end. os.Pipe would have both ends polled, which costs more.
func (s *streams) output(to io.Writer) (*os.File, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var fds [2]int
	if err := syscall.Pipe(fds[:]); err != nil {
		return nil, os.NewSyscallError("pipe", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetNonblock(fds[0], true) // It fails only for a descriptor that is not open.
	s.outputs = append(s.outputs, output{os.NewFile(uintptr(fds[0]), "|0"), to})
	return os.NewFile(uintptr(fds[1]), "|1"), nil
}

func (s *streams) copy(o output) {
	defer o.pipe.Close()
	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	from := &pipeReader{pipe: o.pipe, left: pipeCapacity}
	if _, err := io.CopyBuffer(struct{ io.Writer }{o.to}, from, buf[:]); err != nil {
		s.failed <- err
		// A tree that is told to end must not block on what it still prints.
		_, _ = io.Copy(io.Discard, from)
	}
}

// pipeReader reads a pipe until its deadline, and then only what is already in it.
type pipeReader struct {
	pipe *os.File
	left int
}

func (p *pipeReader) Read(b []byte) (int, error) {
	n, err := p.pipe.Read(b)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if raw, err := p.pipe.SyscallConn(); err == nil && p.left > 0 {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) })
	}
	if n <= 0 {
		return 0, io.EOF
	}
	p.left -= n
	return n, nil
}
