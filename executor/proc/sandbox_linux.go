package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are Landlock's own system calls. go-landlock confines every thread of
// a process, and the supervisor must confine one.

const (
	fileWrites = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	allWrites  = fileWrites | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO |
		unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	// Before this version, any file could be truncated.
	leastLandlock = 3
)

// SandboxAvailable returns nil if a Sandbox can be enforced here, and otherwise says why not.
func SandboxAvailable() error {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	switch {
	case errno == unix.EOPNOTSUPP:
		return errors.New(
			"the sandbox needs Landlock, which is turned off in this kernel; add it to the lsm= boot parameter",
		)
	case errno != 0:
		return fmt.Errorf("the sandbox needs Landlock, which this kernel or container does not offer (%w)", errno)
	case version < leastLandlock:
		return fmt.Errorf("the sandbox needs Landlock %d (Linux 6.2), and this kernel has version %d",
			leastLandlock, version)
	}
	return nil
}

// ruleset builds the rules, ready for the supervisor to apply.
func (s *Sandbox) ruleset() (*os.File, error) {
	if err := SandboxAvailable(); err != nil {
		return nil, err
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: allWrites}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr),
		0)
	if errno != 0 {
		return nil, fmt.Errorf("cannot create the sandbox: %w", errno)
	}
	ruleset := os.NewFile(fd, "sandbox")
	devices := []string{
		"/dev/null",
		"/dev/zero",
		"/dev/full",
		"/dev/random",
		"/dev/urandom",
		"/dev/tty",
		"/dev/ptmx",
		"/dev/pts",
	}
	for _, path := range append(devices, s.Write...) {
		if err := allow(fd, path); err != nil && !errors.Is(err, unix.ENOENT) {
			ruleset.Close()
			return nil, fmt.Errorf("the sandbox cannot allow %s: %w", path, err)
		}
	}
	return ruleset, nil
}

func allow(ruleset uintptr, path string) error {
	if !filepath.IsAbs(path) {
		return errors.New("the path is not absolute")
	}
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: fileWrites, Parent_fd: int32(fd)}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		rule.Allowed_access = allWrites
	}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// confined forks from a thread that is under the ruleset and does nothing else.
func confined(ruleset int, fork func() (int, error), over <-chan struct{}) (pid int, err error) {
	forked := make(chan struct{})
	go func() {
		// Never unlocked, so the thread ends with this goroutine.
		runtime.LockOSThread()
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
			if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0); errno != 0 {
				err = errno
			} else {
				pid, err = fork()
			}
		}
		close(forked)
		// The child's death signal comes when its parent thread ends.
		<-over
	}()
	<-forked
	return pid, err
}
