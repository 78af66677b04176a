package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/vernier-loops/vernier/internal/runfolder"
)

const (
	// cleanupWait is how long a lock that no live process claims is waited for.
	// The supervisor of a killed driver holds it until the children are gone.
	cleanupWait = 3 * time.Second
	// probeWait is that time for Holder, which must answer quickly.
	probeWait = 500 * time.Millisecond
)

// Lock is a flock on a file that names its holder.
type Lock struct {
	file *os.File
	// removeName takes the holder's name out of the file.
	removeName func()
}

// HeldError says that another process holds a run or a workdir.
type HeldError struct {
	// Dir is the run's folder, and empty for a workdir.
	Dir string
	// RunID is the run that holds a workdir. It and PID are empty where the holder left no name.
	RunID string
	PID   int
}

func (e *HeldError) Error() string {
	holder := "another process"
	if e.PID != 0 {
		holder = fmt.Sprintf("process %d", e.PID)
	}
	switch {
	case e.Dir != "":
		return fmt.Sprintf("run %s is held by %s", filepath.Base(e.Dir), holder)
	case e.RunID != "":
		return fmt.Sprintf("the workdir is held by run %s (%s)", e.RunID, holder)
	}
	return "the workdir is held by " + holder
}

// Acquire makes this process the one driver of a run, or returns a *HeldError.
func Acquire(runDir string) (*Lock, error) {
	path := runfolder.Folder(runDir).Lock()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, cannotWrite("the lock "+path, err)
	}
	pid, err := takeLock(file, syscall.LOCK_EX, cleanupWait, func() int {
		// Probes lock too, but shared and for a moment. A pid left by a crash may since have been reused.
		if free, _ := probe(file); free {
			return 0
		}
		return namedPID(file)
	})
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = &HeldError{Dir: runDir, PID: pid}
	} else if err == nil {
		// The first line counts, so the rest of a longer pid does no harm.
		if _, err = file.WriteAt(fmt.Appendf(nil, "%d\n", os.Getpid()), 0); err != nil {
			err = cannotWrite("the lock "+path, err)
		}
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &Lock{file, func() { _ = file.Truncate(0) }}, nil
}

// Holder reports whether a run has a driver, and its pid. It changes nothing.
func Holder(runDir string) (pid int, held bool) {
	file, err := os.Open(runfolder.Folder(runDir).Lock())
	if err != nil {
		return 0, false
	}
	defer file.Close()
	pid, err = takeLock(file, syscall.LOCK_SH, probeWait, func() int { return namedPID(file) })
	if err == nil {
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	}
	return pid, errors.Is(err, syscall.EWOULDBLOCK)
}

// File is the locked file. The lock lasts until every copy of it is closed.
func (l *Lock) File() *os.File { return l.file }

// Release gives up this process's hold. It may be called again.
func (l *Lock) Release() error {
	if l.removeName == nil {
		return nil
	}
	l.removeName()
	l.removeName = nil
	return l.file.Close()
}

// takeLock takes a flock, or fails with EWOULDBLOCK and the pid that holder gave:
// at once if that process is alive, and otherwise after waiting for the lock.
func takeLock(file *os.File, how int, wait time.Duration, holder func() int) (pid int, err error) {
	deadline := time.Now().Add(wait)
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
		if err == nil {
			return 0, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return 0, fmt.Errorf("cannot lock %s: %w", file.Name(), err)
		}
		if pid := holder(); alive(pid) || time.Now().After(deadline) {
			return pid, err
		}
		time.Sleep(pause/2 + rand.N(pause))
	}
}

// probe reports whether nobody holds file exclusively.
func probe(file *os.File) (free bool, err error) {
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); err != nil {
		return false, err
	}
	return true, syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
}

func contents(file *os.File) string {
	text, _ := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt32))
	return string(text)
}

func namedPID(file *os.File) int {
	first, _, _ := strings.Cut(contents(file), "\n")
	pid, _ := strconv.Atoi(first)
	return pid
}

func alive(pid int) bool {
	if pid <= 0 || errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return false
	}
	// A killed driver is a zombie until its parent waits for it. Only Linux tells.
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return !bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}
