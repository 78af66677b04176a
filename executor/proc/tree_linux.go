package proc

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// executable names the running program even after its file was replaced or deleted.
func executable() (string, error) { return "/proc/self/exe", nil }

const adoptsOrphans = true

func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// childAttributes has the main process die with a supervisor that is killed together with its driver.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// bootID changes whenever pids start again from the beginning: with a boot, or in another container.
func bootID() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return strings.TrimSpace(string(boot)) + " " + namespace
}

const ticksPerSecond = 100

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

// environmentOf returns the variables of a process, each ended by a NUL.
func environmentOf(pid int) []byte {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return environment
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
