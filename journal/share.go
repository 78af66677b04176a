package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// tidyAt is the size past which a reader that finds itself alone empties the list of holders.
const tidyAt = 2048

// Share locks a workdir for a run: together with other runs that only read it,
// or exclusively. Path is the lock file that stands for the workdir; it and its
// folder are created. A conflict gives a *HeldError that names the other run.
//
// The file has a line "PID RUN" for each arrival, and "0 RUN" for each departure.
func Share(path string, exclusive bool, runID string) (*Lock, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, cannotWrite("the lock "+path, err)
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, cannotWrite("the lock "+path, err)
	}
	if err := share(file, exclusive, runID); err != nil {
		file.Close()
		return nil, err
	}
	return &Lock{file, func() { _, _ = fmt.Fprintf(file, "0 %s\n", runID) }}, nil
}

func share(file *os.File, exclusive bool, runID string) error {
	how := syscall.LOCK_EX
	long := len(contents(file)) > tidyAt
	if !exclusive {
		how = syscall.LOCK_SH
		if long && syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			_ = file.Truncate(0)
		}
	}
	held := &HeldError{}
	_, err := takeLock(file, how, cleanupWait, func() int {
		held.PID, held.RunID = lastHolder(contents(file))
		return held.PID
	})
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return held
	} else if err != nil {
		return err
	}
	if exclusive {
		_ = file.Truncate(0)
	}
	if _, err := fmt.Fprintf(file, "%d %s\n", os.Getpid(), runID); err != nil {
		return cannotWrite("the lock "+file.Name(), err)
	}
	return nil
}

// lastHolder returns the latest arrival that has not left, and prefers one that is alive.
func lastHolder(list string) (pid int, runID string) {
	seen := map[string]bool{}
	for _, line := range slices.Backward(strings.Split(list, "\n")) {
		number, run, _ := strings.Cut(line, " ")
		if p, _ := strconv.Atoi(number); p > 0 && !seen[run] {
			if alive(p) {
				return p, run
			}
			if pid == 0 {
				pid, runID = p, run
			}
		}
		seen[run] = true
	}
	return pid, runID
}
