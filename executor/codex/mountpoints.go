package codex

import (
	"io/fs"
	"os"
	"syscall"

	"github.com/vernier-loops/vernier/internal/disk"
)

// The sandbox mounts a read-only folder on each protected name in a writable folder. Where that name is absent, the
// program makes an empty folder and removes it after each command, under the feet of any other attempt that may write
// there. So vernier makes those folders first. Each attempt holds a shared lock on them, and the last removes them.

// mountPointMode has the sticky bit, which tells such a folder from an empty one of the user's.
const mountPointMode = 0o777 | fs.ModeSticky

// holdMountPoint returns the locked folder at path. It is nil if something of the user's is there, or if none can
// be made, which leaves the matter to the program.
func holdMountPoint(path string) *os.File {
	for range 10 {
		made := os.Mkdir(path, mountPointMode)
		if made != nil && !os.IsExist(made) {
			return nil
		}
		info, err := os.Lstat(path)
		if err == nil && (!info.IsDir() || info.Mode()&fs.ModeSticky == 0) {
			return nil
		}
		folder, err := os.Open(path)
		if err != nil {
			continue
		}
		// Where folders cannot be locked, a lone attempt still works.
		_ = disk.Retry(func() error { return syscall.Flock(int(folder.Fd()), syscall.LOCK_SH) })
		if isStillThere(folder) {
			return folder
		}
		// The last holder has just removed it.
		folder.Close()
	}
	return nil
}

// releaseMountPoint removes the folder, unless another attempt holds it or it has content.
func releaseMountPoint(folder *os.File) {
	defer folder.Close()
	if syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil && isStillThere(folder) {
		_ = syscall.Rmdir(folder.Name())
	}
}

func isStillThere(folder *os.File) bool {
	open, err := folder.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(folder.Name())
	return err == nil && os.SameFile(open, named)
}
