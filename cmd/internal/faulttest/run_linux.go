package faulttest

import (
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id            uint64
	thread, flags uint32
	call          int32
	arch          uint32
	instruction   uint64
	args          [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// Run runs cmd with a fault among its operations below the folder root. The error is not about cmd's exit status.
// It returns when every process that cmd started has ended.
func Run(cmd *exec.Cmd, root string, fault Fault) (Report, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	listener, err := startFiltered(cmd)
	if err != nil {
		return Report{}, err
	}
	defer unix.Close(listener)
	waited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The caller reads cmd.ProcessState.
		close(waited)
	}()
	in := &injector{Fault: fault, root: root, program: cmd.Process.Pid}
	err = in.serve(listener)
	<-waited
	return in.Report, err
}

// asFilter is the name under which the test's binary is run again, to put the filter on itself
// and become the program. The filter cannot be taken off, so the test's own process must not have it.
const asFilter = "faulttest: filter"

func init() {
	if os.Args[0] != asFilter {
		return
	}
	const toParent = 3
	listener, err := installFilter()
	if err == nil {
		err = unix.Sendmsg(toParent, []byte{0}, unix.UnixRights(listener), nil, 0)
	}
	if err == nil {
		unix.CloseOnExec(toParent)
		_ = unix.Exec(os.Args[1], os.Args[2:], os.Environ()) // It returns only to fail.
	}
	os.Exit(1)
}

// startFiltered starts cmd with the filter, and returns the file on which the kernel reports.
func startFiltered(cmd *exec.Cmd) (listener int, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "socket")
	cmd.ExtraFiles = []*os.File{theirs}
	cmd.Args = append([]string{asFilter, cmd.Path}, cmd.Args...)
	cmd.Path = "/proc/self/exe"
	err = cmd.Start()
	theirs.Close()
	if err != nil {
		return 0, err
	}
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(pair[0], make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil || size == 0 {
		return 0, errors.Join(ErrUnsupported, err, cmd.Wait())
	}
	return int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):])), nil
}

func installFilter() (listener int, err error) {
	const (
		load     = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual  = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		finish   = unix.BPF_RET | unix.BPF_K
		toListen = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	)
	filter := []unix.SockFilter{{Code: load}}
	for number := range calls {
		filter = append(filter,
			unix.SockFilter{Code: ifEqual, K: uint32(number), Jf: 1},
			unix.SockFilter{Code: finish, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: finish, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, toListen,
		uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

type injector struct {
	Fault
	Report
	root    string
	program int
}

// serve answers the kernel until no process has the filter.
func (in *injector) serve(listener int) error {
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, err := unix.Poll(ready, -1)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return err
		case ready[0].Revents&unix.POLLIN == 0:
			return nil
		}
		// Either call fails if the process has died or taken a signal meanwhile.
		var n notification
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) != nil {
			continue
		}
		answer := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if errno := in.judge(&n); errno != 0 {
			answer = response{id: n.id, errno: -int32(errno)}
		}
		_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
	}
}

func ioctl(fd int, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// judge returns the error that an operation is to fail with, or 0.
func (in *injector) judge(n *notification) unix.Errno {
	if in.Hit != "" && in.Mode != Full {
		return 0
	}
	op, ok := describe(n, in.root, in.program)
	switch {
	case !ok:
		return 0
	case in.Hit != "" && op.effect == takesSpace:
		return unix.ENOSPC
	case in.Hit != "", !in.Wide && (op.byGit || op.effect == reads):
		return 0
	}
	in.Operations++
	if in.Operations != in.At {
		return 0
	}
	in.Hit = op.String()
	if in.Mode == Kill {
		_ = unix.Kill(-in.program, unix.SIGKILL) // They may have ended already.
		_ = unix.Kill(int(n.thread), unix.SIGKILL)
	}
	if op.effect == takesSpace {
		return unix.ENOSPC
	}
	return unix.EIO
}
