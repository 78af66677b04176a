// Package proc starts commands, streams their output and ends their whole process trees.
//
// The commands are children of a supervisor: a second copy of the running
// program, which this package takes over while it is initialised, before main.
// The supervisor outlives a driver that is killed just long enough to end its
// children. On Linux it adopts orphans, so leaving the session or forking twice
// is no escape. On macOS it finds them by their session, their parents or their environment.
package proc

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Supervisor is the driver's end of a supervisor process.
type Supervisor struct {
	pid  int
	link *os.File
	// name is in the mark of each of its commands. Unlike a pid, no other supervisor ever has it.
	name string
	// sending keeps the bytes of one request together.
	sending sync.Mutex

	mu      sync.Mutex
	lastID  uint32
	waiting map[uint32]*call
	closed  bool
	// fault is the first error that no command was to blame for, and listPath the file of Track.
	fault    error
	listPath string

	// gone is closed once the supervisor has exited, and exitErr is set before that.
	gone    chan struct{}
	exitErr error
}

// call is a Run that waits for the supervisor's last reply about it.
type call struct {
	tree *tree
	done chan reply
}

var errClosed = errors.New("the process supervisor is closed")

// Start starts a supervisor. It does not wait for it to be ready.
func Start() (*Supervisor, error) {
	s, err := start()
	if err != nil {
		return nil, fmt.Errorf("cannot start the process supervisor: %w", err)
	}
	return s, nil
}

func start() (*Supervisor, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path: self,
		Args: []string{supervisorName},
		// Two of its goroutines sit in system calls, and must never wait for each other's processor.
		Env:         append(os.Environ(), "GOMAXPROCS=4"),
		ExtraFiles:  []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, err
	}
	s := &Supervisor{
		pid:     cmd.Process.Pid,
		link:    ours,
		name:    rand.Text(),
		waiting: map[uint32]*call{},
		gone:    make(chan struct{}),
	}
	go s.listen(cmd)
	return s, nil
}

// Hold keeps f open in the supervisor until the driver has closed it or died
// and every child is gone. A flock on f lasts as long.
func (s *Supervisor) Hold(f *os.File) error {
	if err := s.send(request{kind: requestHold}, f); err != nil {
		return fmt.Errorf("cannot hand %s to the process supervisor: %w", f.Name(), err)
	}
	return nil
}

// Close ends every command that still runs, and returns once the held files are released.
func (s *Supervisor) Close() error {
	s.sending.Lock()
	s.mu.Lock()
	first := !s.closed
	s.closed = true
	s.mu.Unlock()
	if first {
		hangUp(s.link)
	}
	s.sending.Unlock()
	<-s.gone
	if !first {
		return nil
	}
	s.link.Close()
	if s.listPath != "" && s.exitErr == nil {
		// A list that stays does no harm, as none of its processes is left.
		_ = os.Remove(s.listPath)
	}
	return s.exitErr
}

// Err returns the first failure that was the supervisor's or the machine's, and no command's:
// the supervisor has died, or there was no memory, process or file left to start a command with.
func (s *Supervisor) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault
}

func (s *Supervisor) noteFault(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = cmp.Or(s.fault, err)
}

func (s *Supervisor) send(r request, files ...*os.File) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	if s.isClosed() {
		return errClosed
	}
	select {
	case <-s.gone:
		return s.cause()
	default:
		return r.write(s.link, files)
	}
}

func (s *Supervisor) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

// cause says why the supervisor is gone.
func (s *Supervisor) cause() error {
	if s.exitErr != nil {
		return s.exitErr
	}
	return errClosed
}

// listen hands each reply to its Run, until the supervisor exits.
func (s *Supervisor) listen(cmd *exec.Cmd) {
	defer close(s.gone)
	var frame [replySize]byte
	for {
		if _, err := io.ReadFull(s.link, frame[:]); err != nil {
			break
		}
		r := decodeReply(frame)
		s.mu.Lock()
		if c := s.waiting[r.id]; c != nil && r.kind == replyStarted {
			c.tree.leader = int(r.value)
		} else if c != nil {
			delete(s.waiting, r.id)
			c.done <- r
		}
		s.mu.Unlock()
	}
	if err := cmd.Wait(); err != nil {
		s.exitErr = fmt.Errorf("the process supervisor (pid %d) ended unexpectedly: %w", s.pid, err)
		s.noteFault(s.exitErr)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var left []*tree
	for _, c := range s.waiting {
		left = append(left, c.tree)
	}
	killAbandoned(left)
}
