package proc

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	// supervisorName is the whole command line of a supervisor.
	supervisorName = "vernier: supervisor"
	// linkFD is its socket to the driver.
	linkFD = 3
)

// Taking over here needs no help from main, so it works in any program that links this package.
func init() {
	if len(os.Args) == 1 && os.Args[0] == supervisorName {
		supervise()
		// os.Exit would run the exit hooks of a test binary.
		syscall.Exit(0)
	}
}

// supervision is the state of the supervisor process.
type supervision struct {
	link *os.File
	mu   sync.Mutex
	// prepared are the commands that wait to be started, and jobs those that have been.
	prepared map[uint32]*preparedJob
	jobs     map[uint32]*job
	// started wakes reap, terminating wakes sweep, and idle wakes a supervisor that waits to exit.
	started, terminating chan struct{}
	idle                 *sync.Cond
	// list is the file of Track, or nil, and boot the bootID for it.
	list *os.File
	boot string
}

// preparedJob is a command that has arrived with its files.
type preparedJob struct {
	request request
	files   [fileCount]int
	tree    *tree
}

func (p *preparedJob) closeFiles() {
	for _, fd := range p.files {
		if fd >= 0 {
			syscall.Close(fd)
		}
	}
}

// job is one command, from its start until its tree is gone.
type job struct {
	*tree
	id uint32
	// exited says that the main process has been reaped, and cutShort that it was told to end before that.
	exited, cutShort bool
	status           syscall.WaitStatus
	ending           ending
	over             chan struct{}
}

// supervise serves the driver until its socket closes, and then ends what is left.
// It runs on the main thread, which lasts as long as the process does.
func supervise() {
	syscall.CloseOnExec(linkFD)
	adoptOrphans()
	// Only the driver ends a supervisor. Ignored signals would be inherited; caught ones are not.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	s := &supervision{
		link:        os.NewFile(linkFD, "driver"),
		prepared:    map[uint32]*preparedJob{},
		jobs:        map[uint32]*job{},
		started:     make(chan struct{}, 1),
		terminating: make(chan struct{}, 1),
	}
	s.idle = sync.NewCond(&s.mu)
	go s.reap()
	go s.sweep()
	for {
		r, files, err := readRequest(s.link)
		if err != nil {
			break
		}
		s.mu.Lock()
		switch r.kind {
		case requestPrepare:
			s.prepare(r, files)
		case requestStart:
			s.start(r.id)
		case requestEnd:
			s.end(r.id)
		case requestTrack:
			s.track(os.NewFile(uintptr(files[0]), "processes"))
		case requestHold:
			// The file has arrived, and stays open until this process exits.
		}
		s.mu.Unlock()
		switch r.kind {
		case requestPrepare:
			s.awaitRequestIfIdle()
		case requestStart:
			s.follow(r.id)
		}
	}
	s.mu.Lock()
	for _, j := range s.jobs {
		s.terminate(j, 0, shortGrace)
	}
	for len(s.jobs) > 0 {
		s.idle.Wait()
	}
}

func (s *supervision) prepare(r request, files [fileCount]int) {
	s.prepared[r.id] = &preparedJob{request: r, files: files, tree: newTree(r.env[len(r.env)-1])}
	// The mark is on the list before any process has it.
	s.writeList()
}

func (s *supervision) start(id uint32) {
	p := s.prepared[id]
	delete(s.prepared, id)
	j := &job{tree: p.tree, id: id, over: make(chan struct{})}
	var err error
	j.leader, err = spawn(p.request, p.files, j.over)
	p.closeFiles()
	if err != nil {
		close(j.over)
		errno := syscall.EINVAL
		errors.As(err, &errno)
		s.send(reply{replyFailed, id, uint32(errno)})
		return
	}
	s.jobs[id] = j
	s.writeList()
	s.send(reply{replyStarted, id, uint32(j.leader)})
}

// end drops a command that has not started, and terminates one that has.
func (s *supervision) end(id uint32) {
	if p := s.prepared[id]; p != nil {
		delete(s.prepared, id)
		p.closeFiles()
	}
	if j := s.jobs[id]; j != nil {
		j.cutShort = !j.exited
		s.terminate(j, 0, cancelGrace)
	}
}

// follow sees that a command which has just started is reaped. If it is the only one and ends within a moment,
// this thread does so itself, as waking another would cost a short command a good part of its time.
func (s *supervision) follow(id uint32) {
	s.mu.Lock()
	j, alone := s.jobs[id], len(s.jobs) == 1
	s.mu.Unlock()
	if j != nil && alone && exitsSoon(j.leader) {
		_ = s.reapOne(j.leader, syscall.WNOHANG) // It fails if reap was awake, and came first.
	}
	if !s.awaitRequestIfIdle() {
		wake(s.started)
	}
}

// awaitRequestIfIdle waits a moment for the next request if no command runs, and reports whether none did.
func (s *supervision) awaitRequestIfIdle() bool {
	s.mu.Lock()
	idle := len(s.jobs) == 0
	s.mu.Unlock()
	if idle {
		awaitRequestBriefly()
	}
	return idle
}

func spawn(r request, files [fileCount]int, over <-chan struct{}) (int, error) {
	// The supervisor's own three streams are /dev/null.
	attr := &syscall.ProcAttr{Dir: r.dir, Env: r.env, Files: []uintptr{0, 1, 2}, Sys: childAttributes()}
	for i, fd := range files {
		if fd < 0 && r.present&(1<<i) != 0 {
			// The kernel drops the files that a process has no room for.
			return 0, syscall.EMFILE
		}
		if fd >= 0 && i < len(attr.Files) {
			attr.Files[i] = uintptr(fd)
		}
	}
	fork := func() (int, error) {
		for tries := 1; ; tries++ {
			// A program that was just written is busy while a fork of its writer has yet to exec.
			pid, err := syscall.ForkExec(r.path, r.argv, attr)
			if !errors.Is(err, syscall.ETXTBSY) || tries == 10 {
				return pid, err
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
	if ruleset := files[fileRuleset]; ruleset >= 0 {
		return confined(ruleset, fork, over)
	}
	return fork()
}

// reap collects every child, adopted ones too.
func (s *supervision) reap() {
	for range s.started {
		for !errors.Is(s.reapOne(-1, 0), syscall.ECHILD) {
		}
	}
}

// reapOne collects a child, which is chosen as by wait4.
func (s *supervision) reapOne(which, options int) error {
	var status syscall.WaitStatus
	pid, err := syscall.Wait4(which, &status, options, nil)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		if j.leader != pid || j.exited {
			continue
		}
		j.exited, j.status = true, status
		if s.mayHaveLeftovers(j) {
			s.terminate(j, linger, shortGrace)
		} else {
			s.finish(j)
		}
	}
	return nil
}

func (s *supervision) finish(j *job) {
	delete(s.jobs, j.id)
	close(j.over)
	kind := replyExited
	if j.cutShort {
		kind = replyTerminated
	}
	s.send(reply{kind, j.id, uint32(j.status)})
	s.idle.Signal()
}

// send fails only when the driver is dead, which the next read shows.
func (s *supervision) send(r reply) { _, _ = s.link.Write(r.encode()) }

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
