package proc

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Orphans go to launchd, so one that has left its session is found only by its mark.
const adoptsOrphans = false

func executable() (string, error) { return os.Executable() }

func adoptOrphans() {}

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// The process table gives start times in microseconds of the wall clock.
const ticksPerSecond = 1e6

func ticks() uint64 { return uint64(time.Now().UnixMicro()) }

// bootID changes whenever pids start again from the beginning.
func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func (s *supervision) mayHaveLeftovers(j *job) bool {
	return len(membersOf([]*tree{j.tree}, true)[j.tree]) > 0
}

// environmentOf returns bytes that hold the variables of a process, each ended by a NUL.
func environmentOf(pid int) []byte {
	argumentsAndVariables, _ := unix.SysctlRaw("kern.procargs2", pid)
	return argumentsAndVariables
}

func processes() map[int]process {
	const zombie = 5 // SZOMB in sys/proc.h
	list, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make(map[int]process, len(list))
	for i := range list {
		info := &list[i]
		pid := int(info.Proc.P_pid)
		// The kernel has pid 0, which to getsid and kill means the caller.
		if pid == 0 {
			continue
		}
		session, err := unix.Getsid(pid)
		if err != nil {
			continue
		}
		table[pid] = process{
			parent:  int(info.Eproc.Ppid),
			session: session,
			started: uint64(info.Proc.P_starttime.Nano() / 1e3),
			zombie:  info.Proc.P_stat == zombie,
		}
	}
	return table
}
