package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// interruption is the cause with which a command's context ends.
type interruption struct {
	what string
	code int
}

func (i *interruption) Error() string { return i.what }

func interruptionBy(s os.Signal) *interruption {
	if s == os.Interrupt {
		return &interruption{"SIGINT", 130}
	}
	return &interruption{unix.SignalName(s.(syscall.Signal)), 143}
}

func closed(name string) *interruption { return &interruption{name + " was closed", 143} }

// sameRequest is how soon a signal may come again and still be the same request:
// timeout(1) sends it to the process, and then to its group.
const sameRequest = 250 * time.Millisecond

// watchSignals ends the context on the first signal, and the process on the second.
// The supervisor then ends the children, and the run can be resumed.
func (a *App) watchSignals() {
	// Listening for SIGPIPE makes a write fail instead. Children would inherit an ignored one.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		a.interrupt(interruptionBy(<-signals))
		first := time.Now()
		for s := range signals {
			if s != syscall.SIGHUP && time.Since(first) > sameRequest {
				a.abandon(interruptionBy(s))
			}
		}
	}()
}

func (a *App) abandon(cause *interruption) {
	// A stream that nobody reads must not keep the process.
	time.AfterFunc(sameRequest, func() { os.Exit(cause.code) })
	text := fmt.Sprintf("left at once on a second signal (%s)", cause)
	fmt.Fprintln(a.Err, "\n"+text)
	_ = a.Emit(errorDocument{text, "signal", cause.code}, func(io.Writer) {})
	os.Exit(cause.code)
}

// stream is stdout or stderr. A write that finds it closed interrupts the command.
type stream struct {
	file *os.File
	name string
	app  *App
}

func (s *stream) Fd() uintptr { return s.file.Fd() }

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.file.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		cause := closed(s.name)
		s.app.interrupt(cause)
		return n, cause
	}
	return n, err
}

// watchStreams notices a reader that leaves while nothing is being written, as
// a run prints its result only at the end.
func (a *App) watchStreams() {
	var fds []unix.PollFd
	names := map[int32]string{}
	for _, w := range []io.Writer{a.Out, a.Err} {
		if s, ok := w.(*stream); ok {
			if info, err := s.file.Stat(); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 {
				fds, names[int32(s.Fd())] = append(fds, unix.PollFd{Fd: int32(s.Fd())}), s.name
			}
		}
	}
	if len(fds) == 0 {
		return
	}
	go func() {
		_, err := unix.Poll(fds, -1)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(fds, -1)
		}
		i := slices.IndexFunc(fds, func(fd unix.PollFd) bool { return fd.Revents&(unix.POLLERR|unix.POLLHUP) != 0 })
		if i >= 0 {
			a.interrupt(closed(names[fds[i].Fd]))
		}
	}()
}

// EndedByCtrlC reports whether a command's context has ended because of SIGINT.
func EndedByCtrlC(ctx context.Context) bool {
	cause, ok := errors.AsType[*interruption](context.Cause(ctx))
	return ok && cause.code == interruptionBy(os.Interrupt).code
}
