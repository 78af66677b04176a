package faulttest

import "golang.org/x/sys/unix"

// withOlderCalls adds the calls that take no folder, which git makes on this architecture.
func withOlderCalls(calls map[int32]call) map[int32]call {
	calls[unix.SYS_OPEN] = call{name: "open", path: 1, flags: 2}
	calls[unix.SYS_MKDIR] = call{name: "mkdir", effect: takesSpace, path: 1}
	calls[unix.SYS_SYMLINK] = call{name: "symlink", effect: takesSpace, path: 2}
	calls[unix.SYS_LINK] = call{name: "link", effect: takesSpace, path: 2}
	calls[unix.SYS_RENAME] = call{name: "rename to", effect: changes, path: 2}
	calls[unix.SYS_UNLINK] = call{name: "remove", effect: changes, path: 1}
	calls[unix.SYS_RMDIR] = call{name: "remove", effect: changes, path: 1}
	calls[unix.SYS_CHMOD] = call{name: "chmod", effect: changes, path: 1}
	return calls
}
