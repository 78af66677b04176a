package proc

import (
	"bytes"
	"errors"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable names the running program even after its file was replaced or deleted.
func executable() (string, error) { return "/proc/self/exe", nil }

func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// childAttributes has the main process die with a supervisor that is killed together with its driver.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// ticks is the time since boot in the hundredths of a second that /proc counts in.
func ticks() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return uint64(now.Nano() / 1e7)
}

// mayHaveLeftovers reports whether the supervisor has a child that it did not
// start. The orphans of a process are adopted before it can be reaped.
func (s *supervision) mayHaveLeftovers(*job) bool {
	leaders := map[string]bool{}
	for _, j := range s.jobs {
		if !j.exited {
			leaders[strconv.Itoa(j.leader)] = true
		}
	}
	if len(leaders) == 0 {
		err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
		return !errors.Is(err, unix.ECHILD)
	}
	threads := names("/proc/self/task")
	for _, thread := range threads {
		children, err := os.ReadFile("/proc/self/task/" + thread + "/children")
		if err != nil {
			return true
		}
		for pid := range strings.FieldsSeq(string(children)) {
			if !leaders[pid] {
				return true
			}
		}
	}
	return len(threads) == 0
}

// membersOf returns the processes of each tree: those in its sessions, the orphans
// that carry its mark, and all that descend from either. In the supervisor an
// orphan with neither goes to a terminating tree, once no other tree can have made it.
func membersOf(trees []*tree, supervising bool) map[*tree][]int {
	var (
		table     = processes()
		self      = os.Getpid()
		bySession = map[int]*tree{}
		owners    = map[int]*tree{}
		// Nothing that started before oldest belongs to a tree that goes on.
		oldest   uint64 = math.MaxUint64
		fallback *tree
	)
	for _, t := range trees {
		for _, session := range append(t.sessions, t.leader) {
			bySession[session] = t
		}
		if t.terminating {
			fallback = t
		} else {
			oldest = min(oldest, t.began)
		}
	}
	// A leader of 0 is one that the driver never heard of, and session 0 is the kernel's.
	delete(bySession, 0)

	var owner func(pid int) *tree
	owner = func(pid int) *tree {
		p, listed := table[pid]
		if t, known := owners[pid]; known || !listed || pid == self {
			return t
		}
		owners[pid] = nil
		t := bySession[p.session]
		if t == nil {
			t = owner(p.parent)
		}
		adopted := supervising && p.parent == self
		if t == nil && (adopted || !supervising && p.started >= oldest) {
			t = marked(pid, trees)
		}
		if t == nil && adopted && p.started < oldest {
			t = fallback
		}
		owners[pid] = t
		return t
	}

	members := map[*tree][]int{}
	for pid, p := range table {
		t := owner(pid)
		// The supervisor reaps its zombies at once. Init may never.
		if t == nil || p.zombie && !supervising {
			continue
		}
		members[t] = append(members[t], pid)
		if p.session != t.leader && p.session != table[self].session && !slices.Contains(t.sessions, p.session) {
			t.sessions = append(t.sessions, p.session)
		}
	}
	// Parents first, so that a shell does not go on to its next command when its child dies.
	for _, pids := range members {
		slices.Sort(pids)
	}
	return members
}

func marked(pid int, trees []*tree) *tree {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	for _, t := range trees {
		if bytes.Contains(environment, []byte(t.mark+"\x00")) {
			return t
		}
	}
	return nil
}

type process struct {
	parent, session int
	started         uint64
	zombie          bool
}

func processes() map[int]process {
	table := map[int]process{}
	buf := make([]byte, 1024)
	for _, name := range names("/proc") {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		fd, err := unix.Open("/proc/"+name+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		n, _ := unix.Read(fd, buf)
		unix.Close(fd)
		// The fields follow the program's name, which may hold any character: see proc_pid_stat(5).
		stat := buf[:max(n, 0)]
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 20 {
			continue
		}
		p := process{zombie: fields[0] == "Z"}
		p.parent, _ = strconv.Atoi(fields[1])
		p.session, _ = strconv.Atoi(fields[3])
		p.started, _ = strconv.ParseUint(fields[19], 10, 64)
		table[pid] = p
	}
	return table
}

func names(dir string) []string {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer f.Close()
	list, _ := f.Readdirnames(0)
	return list
}
