package loop

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ownFault says what is wrong with vernier or the machine, if something is that can make a step or a check
// fail. Such a failure is no result: the driver leaves with this error, and a resume does the work again.
func (s *setting) ownFault() error {
	if err := s.supervisor.Err(); err != nil {
		return err
	}
	for _, dir := range []string{s.workdir, os.TempDir()} {
		if diskIsFull(dir) {
			return fmt.Errorf("the disk that holds %s is full; free some space", dir)
		}
	}
	return nil
}

func diskIsFull(dir string) bool {
	const (
		// A write fails some way short of the last block, as a file system keeps a few for itself.
		leastFree = 1 << 20
		readOnly  = 1 // ST_RDONLY on Linux, MNT_RDONLY on macOS
	)
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil || disk.Flags&readOnly != 0 {
		return false
	}
	free := uint64(max(disk.Bavail, 0)) //nolint:unconvert // The fields' types differ between systems.
	if os.Geteuid() == 0 {
		free = disk.Bfree
	}
	// A file system that counts no blocks, or no files, reports a total of 0.
	return disk.Blocks > 0 && free*uint64(disk.Bsize) < leastFree || disk.Files > 0 && disk.Ffree == 0
}
