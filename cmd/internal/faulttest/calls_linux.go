package faulttest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

type effect int

const (
	reads effect = iota
	changes
	takesSpace
)

// call says how to read a system call's arguments. Their positions count from 1, and 0 means that it has none such.
type call struct {
	name   string
	effect effect
	// fd is the file, or the folder that path starts from. flags are those of an open.
	fd, path, flags int
}

var calls = withOlderCalls(map[int32]call{
	unix.SYS_OPENAT:          {name: "open", fd: 1, path: 2, flags: 3},
	unix.SYS_WRITE:           {name: "write", effect: takesSpace, fd: 1},
	unix.SYS_WRITEV:          {name: "write", effect: takesSpace, fd: 1},
	unix.SYS_PWRITE64:        {name: "write", effect: takesSpace, fd: 1},
	unix.SYS_COPY_FILE_RANGE: {name: "write", effect: takesSpace, fd: 3},
	unix.SYS_MKDIRAT:         {name: "mkdir", effect: takesSpace, fd: 1, path: 2},
	unix.SYS_SYMLINKAT:       {name: "symlink", effect: takesSpace, fd: 2, path: 3},
	unix.SYS_LINKAT:          {name: "link", effect: takesSpace, fd: 3, path: 4},
	unix.SYS_RENAMEAT:        {name: "rename to", effect: changes, fd: 3, path: 4},
	unix.SYS_RENAMEAT2:       {name: "rename to", effect: changes, fd: 3, path: 4},
	unix.SYS_UNLINKAT:        {name: "remove", effect: changes, fd: 1, path: 2},
	unix.SYS_FCHMODAT:        {name: "chmod", effect: changes, fd: 1, path: 2},
	unix.SYS_FCHMOD:          {name: "chmod", effect: changes, fd: 1},
	unix.SYS_FTRUNCATE:       {name: "truncate", effect: changes, fd: 1},
	unix.SYS_FSYNC:           {name: "sync", effect: changes, fd: 1},
	unix.SYS_FDATASYNC:       {name: "sync", effect: changes, fd: 1},
})

// operation is one system call on a file below the root.
type operation struct {
	call
	// file is relative to the root.
	file  string
	byGit bool
}

func (op operation) String() string {
	if op.byGit {
		return "git's " + op.name + " " + op.file
	}
	return op.name + " " + op.file
}

// describe reads a notification. It is not ok if the file is outside root, or the process is not the program's own.
func describe(n *notification, root string, program int) (op operation, ok bool) {
	op.call = calls[n.call]
	thread := "/proc/" + strconv.Itoa(int(n.thread))
	path := op.locate(n, thread)
	if op.file, ok = strings.CutPrefix(path, root+"/"); !ok {
		return op, false
	}
	if op.flags != 0 {
		op.effect = effectOfOpen(n.args[op.flags-1], path)
	}
	process, parent, name := status(thread)
	op.byGit = process != program
	for process != program && name == "git" {
		process, parent, name = status("/proc/" + strconv.Itoa(parent))
	}
	return op, process == program && (!op.byGit || op.effect != reads)
}

func effectOfOpen(flags uint64, path string) effect {
	if flags&unix.O_CREAT != 0 {
		if _, err := os.Lstat(path); err != nil {
			return takesSpace
		}
	}
	if flags&unix.O_ACCMODE != unix.O_RDONLY {
		return changes
	}
	return reads
}

// locate returns the absolute path that a call is about. It is empty or relative if the thread has gone.
func (c call) locate(n *notification, thread string) string {
	var path string
	if c.path != 0 {
		path = textAt(thread, n.args[c.path-1])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	link := thread + "/cwd"
	if c.fd != 0 && int32(n.args[c.fd-1]) != unix.AT_FDCWD {
		link = fmt.Sprintf("%s/fd/%d", thread, int32(n.args[c.fd-1]))
	}
	start, _ := os.Readlink(link)
	return filepath.Join(start, path)
}

func textAt(thread string, address uint64) string {
	memory, err := unix.Open(thread+"/mem", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(memory)
	buffer := make([]byte, 1024)
	_, _ = unix.Pread(memory, buffer, int64(address)) // It reads less at the end of a mapping.
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}

func status(thread string) (process, parent int, name string) {
	text, _ := os.ReadFile(thread + "/status")
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":\t")
		switch key {
		case "Name":
			name = value
		case "Tgid":
			process, _ = strconv.Atoi(value)
		case "PPid":
			parent, _ = strconv.Atoi(value)
		}
	}
	return process, parent, name
}
