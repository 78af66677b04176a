//go:build amd64 || arm64

package scan

import (
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// lstatAt is called for every file in every scan, so it keeps the name on the stack, which unix.Fstatat does not.
func lstatAt(dir int, name string, st *unix.Stat_t) error {
	var text [128]byte
	if len(name) >= len(text) || strings.IndexByte(name, 0) >= 0 {
		return unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW)
	}
	copy(text[:], name)
	_, _, errno := syscall.Syscall6(unix.SYS_NEWFSTATAT,
		uintptr(dir), uintptr(unsafe.Pointer(&text)), uintptr(unsafe.Pointer(st)), unix.AT_SYMLINK_NOFOLLOW, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
