package proc

import (
	"syscall"
	"time"
)

const (
	// linger lets what a command left behind end by itself, as the tee of `exec > >(tee log)` does.
	linger = 100 * time.Millisecond
	// cancelGrace is the time from SIGTERM to SIGKILL after a timeout or a cancel.
	cancelGrace = 2 * time.Second
	// shortGrace is that time for leftovers, and for everything once the driver is gone.
	shortGrace = 300 * time.Millisecond
	// killWait is how long a process may outlast SIGKILL, stuck in the kernel, before it is left.
	killWait = 5 * time.Second
)

const markVariable = "VERNIER_TREE"

// tree is how the processes of one command are told from those of others.
type tree struct {
	// leader is the main process, whose pid also names its session and its group.
	leader int
	// mark is the entry in their environment.
	mark string
	// began is no later than the start of any of them, by the clock of the process table.
	began uint64
	// sessions are the further sessions that they were seen in.
	sessions    []int
	terminating bool
}

func newTree(mark string) *tree { return &tree{mark: mark, began: ticks()} }

// ending is the schedule and the progress of a terminating job.
type ending struct {
	term, kill time.Time
	termSent   bool
	// empty counts the looks in a row that found no process. One alone can miss a process that forks and exits.
	empty int
}

// terminate has j's tree sent SIGTERM after a wait, and SIGKILL a grace later.
// It never puts off a signal that is already due sooner.
func (s *supervision) terminate(j *job, wait, grace time.Duration) {
	term := time.Now().Add(wait)
	if j.terminating && j.exited && wait > 0 {
		// Leftovers of a cancelled command keep the grace that it was given.
		wake(s.terminating)
		return
	}
	if !j.terminating || term.Before(j.ending.term) {
		j.ending.term = term
	}
	if kill := term.Add(grace); !j.terminating || kill.Before(j.ending.kill) {
		j.ending.kill = kill
	}
	j.terminating = true
	wake(s.terminating)
}

// sweep ends the terminating jobs. One look at the process table serves them all.
func (s *supervision) sweep() {
	for range s.terminating {
		for pause := time.Millisecond; s.sweepOnce(); pause = min(2*pause, 25*time.Millisecond) {
			time.Sleep(pause)
		}
	}
}

// sweepOnce reports whether a terminating job remains.
func (s *supervision) sweepOnce() (more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	trees := make([]*tree, 0, len(s.jobs))
	for _, j := range s.jobs {
		trees = append(trees, j.tree)
		more = more || j.terminating
	}
	if !more {
		return false
	}
	members, now := membersOf(trees, true), time.Now()
	for _, j := range s.jobs {
		if j.terminating && j.signalDue(members[j.tree], now) {
			s.finish(j)
		}
	}
	return true
}

// signalDue sends the signal that is due, and reports whether the job is over.
func (j *job) signalDue(pids []int, now time.Time) bool {
	e := &j.ending
	var alive bool
	switch {
	case !now.Before(e.kill):
		alive = signalAll(pids, syscall.SIGKILL)
	case !now.Before(e.term) && !e.termSent:
		e.termSent = true
		alive = signalAll(pids, syscall.SIGTERM)
		signalAll(pids, syscall.SIGCONT)
	default:
		alive = signalAll(pids, 0)
	}
	e.empty++
	if alive || !j.exited {
		e.empty = 0
	}
	if now.Sub(e.kill) > killWait {
		if !j.exited {
			j.status = syscall.WaitStatus(syscall.SIGKILL)
		}
		return true
	}
	return e.empty >= 2
}

// signalAll reports whether any of pids could be signalled. Another user's, as after sudo, cannot.
func signalAll(pids []int, sig syscall.Signal) (reached bool) {
	for _, pid := range pids {
		reached = syscall.Kill(pid, sig) == nil || reached
	}
	return reached
}

// killAbandoned ends the trees of a supervisor that died.
func killAbandoned(trees []*tree) {
	deadline := time.Now().Add(killWait)
	// As for a job, it takes two looks in a row that find nothing.
	for empty := 0; len(trees) > 0 && empty < 2 && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		empty++
		for _, pids := range membersOf(trees, false) {
			if signalAll(pids, syscall.SIGKILL) {
				empty = 0
			}
		}
	}
}

// process is a line of the process table.
type process struct {
	parent, session int
	started         uint64
	zombie          bool
}
