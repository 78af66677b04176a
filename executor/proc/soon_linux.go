package proc

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// moment is the longest that the supervisor waits without telling Go's scheduler.
const moment = 5 * time.Millisecond

// exitsSoon waits a moment for a child to exit, and reports whether it has. A request ends the wait.
func exitsSoon(pid int) bool {
	child, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(child)
	files := []unix.PollFd{{Fd: int32(child), Events: unix.POLLIN}, {Fd: linkFD, Events: unix.POLLIN}}
	pollBriefly(files)
	return files[0].Revents != 0
}

// awaitRequestBriefly waits a moment for the next request.
func awaitRequestBriefly() { pollBriefly([]unix.PollFd{{Fd: linkFD, Events: unix.POLLIN}}) }

// pollBriefly blocks in a raw system call. After an ordinary one that blocks, the runtime's monitor thread
// wakes every 20 microseconds for a while, which between short commands would be all the time.
func pollBriefly(files []unix.PollFd) {
	left := unix.NsecToTimespec(int64(moment)) // The kernel counts it down.
	for errno := unix.EINTR; errno == unix.EINTR; {
		_, _, errno = unix.RawSyscall6(unix.SYS_PPOLL,
			uintptr(unsafe.Pointer(&files[0])), uintptr(len(files)), uintptr(unsafe.Pointer(&left)), 0, 0, 0)
	}
}
