package proc

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"
)

// What a driver asks.
const (
	requestPrepare uint32 = iota
	requestStart
	requestEnd
	requestHold
	requestTrack
)

// The files that may come with requestPrepare, in the order in which they are sent.
const (
	fileStdin = iota
	fileStdout
	fileStderr
	fileRuleset
	fileCount
)

// request travels as a header of five numbers, which carries the files, and
// then its strings with a NUL between them. They need not be UTF-8.
type request struct {
	kind, id uint32
	// present has a bit for each file that is sent.
	present   uint32
	path, dir string
	// The last entry of env is the command's mark.
	argv, env []string
}

const headerSize = 20

func (r request) write(link *os.File, files []*os.File) error {
	var fds []int
	for i, f := range files {
		if f != nil {
			r.present |= 1 << i
			fds = append(fds, int(f.Fd()))
		}
	}
	defer runtime.KeepAlive(files)
	body := strings.Join(append(append([]string{r.path, r.dir}, r.argv...), r.env...), "\x00")
	frame := make([]byte, 0, headerSize+len(body))
	for _, n := range []uint32{r.kind, r.id, r.present, uint32(len(r.argv)), uint32(len(body))} {
		frame = binary.LittleEndian.AppendUint32(frame, n)
	}
	frame = append(frame, body...)

	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	raw, err := link.SyscallConn()
	if err != nil {
		return err
	}
	var sent int
	var refused error
	err = raw.Write(func(fd uintptr) bool {
		sent, refused = syscall.SendmsgN(int(fd), frame, rights, nil, 0)
		return !errors.Is(refused, syscall.EAGAIN)
	})
	if err = errors.Join(err, refused); err == nil && sent < len(frame) {
		_, err = link.Write(frame[sent:])
	}
	return err
}

// readRequest blocks on link. The files that were not sent are -1.
func readRequest(link *os.File) (r request, files [fileCount]int, err error) {
	var header [headerSize]byte
	control := make([]byte, syscall.CmsgSpace(4*fileCount))
	var n, controlLen int
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		n, controlLen, _, _, err = syscall.Recvmsg(linkFD, header[:], control, 0)
	}
	if err != nil {
		return r, files, err
	}
	if _, err := io.ReadFull(link, header[n:]); err != nil {
		return r, files, err
	}
	field := func(i int) uint32 { return binary.LittleEndian.Uint32(header[4*i:]) }
	body := make([]byte, field(4))
	if _, err := io.ReadFull(link, body); err != nil {
		return r, files, err
	}
	words := strings.Split(string(body), "\x00")
	r = request{
		kind: field(0), id: field(1), present: field(2),
		path: words[0], dir: words[1], argv: words[2 : 2+field(3)], env: words[2+field(3):],
	}

	var fds []int
	if messages, _ := syscall.ParseSocketControlMessage(control[:controlLen]); len(messages) > 0 {
		fds, _ = syscall.ParseUnixRights(&messages[0])
	}
	for i := range files {
		files[i] = -1
		if r.present&(1<<i) != 0 && len(fds) > 0 {
			files[i], fds = fds[0], fds[1:]
			syscall.CloseOnExec(files[i])
		}
	}
	return r, files, nil
}

// What a supervisor says, and the value that goes with it.
const (
	replyStarted    uint32 = iota // the pid
	replyFailed                   // the errno
	replyExited                   // the wait status of a command that ended by itself
	replyTerminated               // the wait status of one that was still running when it was told to end
)

type reply struct{ kind, id, value uint32 }

const replySize = 12

func (r reply) encode() []byte {
	b := binary.LittleEndian.AppendUint32(make([]byte, 0, replySize), r.kind)
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b, r.id), r.value)
}

func decodeReply(b [replySize]byte) reply {
	return reply{binary.LittleEndian.Uint32(b[:]), binary.LittleEndian.Uint32(b[4:]), binary.LittleEndian.Uint32(b[8:])}
}

// socketPair returns a polled end for the driver and a blocking one for the supervisor.
func socketPair() (ours, theirs *os.File, err error) {
	// No other child may inherit the driver's end, or its death would go unnoticed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetNonblock(fds[0], true)
	return os.NewFile(uintptr(fds[0]), "supervisor"), os.NewFile(uintptr(fds[1]), "driver"), nil
}

// hangUp shows the supervisor the end of its input, as the driver's death would.
func hangUp(link *os.File) {
	if raw, err := link.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_WR) })
	}
}
