package journal

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestOfEightExactlyOneAcquires(t *testing.T) {
	dir := t.TempDir()
	var stop atomic.Bool
	var probes sync.WaitGroup
	defer func() { stop.Store(true); probes.Wait() }()
	for range 3 {
		probes.Go(func() {
			for !stop.Load() {
				Holder(dir)
				time.Sleep(20 * time.Microsecond)
			}
		})
	}
	for round := range 50 {
		winners := make(chan *Lock, 8)
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				lock, err := Acquire(dir)
				if err == nil {
					winners <- lock
				} else if held, ok := errors.AsType[*HeldError](err); !ok || held.PID != os.Getpid() || held.Dir != dir {
					t.Errorf("a loser got %v", err)
				}
			})
		}
		all.Wait()
		if pid, held := Holder(dir); len(winners) != 1 || !held || pid != os.Getpid() {
			t.Fatalf("round %d: %d winners, and Holder gave %d, %v", round, len(winners), pid, held)
		}
		must(t, (<-winners).Release())
		if _, held := Holder(dir); held {
			t.Fatal("held after Release")
		}
	}
}

// occupy locks a file for a moment, as a probe or a dead driver's supervisor does.
func occupy(t *testing.T, path, text string, how int) {
	must(t, os.WriteFile(path, []byte(text), 0o600))
	file, err := os.Open(path)
	must(t, err)
	must(t, syscall.Flock(int(file.Fd()), how))
	time.AfterFunc(50*time.Millisecond, func() { file.Close() })
}

func TestALockThatNoLiveDriverClaimsIsWaitedFor(t *testing.T) {
	dead := exec.Command("sh", "-c", "exit")
	must(t, dead.Run())
	dir := t.TempDir()
	path := filepath.Join(dir, "lock")
	for how, pid := range map[int]int{syscall.LOCK_EX: dead.Process.Pid, syscall.LOCK_SH: os.Getpid()} {
		occupy(t, path, fmt.Sprintln(pid), how)
		lock, err := Acquire(dir)
		must(t, err)
		must(t, errors.Join(lock.Release(), lock.Release()))
	}
	occupy(t, path, fmt.Sprintln(dead.Process.Pid, "killed-run"), syscall.LOCK_EX)
	lock, err := Share(path, false, "next")
	must(t, err)
	must(t, lock.Release())
}

func TestReadersShareAWorkdirAndAWriterHasItAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "locks", "workdir")
	take := func(exclusive bool, run string) *Lock {
		t.Helper()
		lock, err := Share(path, exclusive, run)
		must(t, err)
		return lock
	}
	refused := func(exclusive bool, by string) {
		t.Helper()
		_, err := Share(path, exclusive, "late")
		if held, ok := errors.AsType[*HeldError](err); !ok || held.RunID != by || !strings.Contains(err.Error(), by) {
			t.Errorf("want a refusal by %s, got %v", by, err)
		}
	}
	first, second := take(false, "first"), take(false, "second")
	refused(true, "second")
	must(t, second.Release())
	refused(true, "first")
	must(t, first.Release())
	writer := take(true, "writer")
	refused(true, "writer")
	refused(false, "writer")
	must(t, writer.Release())

	for i := range 500 {
		must(t, take(false, fmt.Sprint("reader-", i)).Release())
	}
	if text, _ := os.ReadFile(path); len(text) > 2*tidyAt {
		t.Errorf("the lock file grew to %d bytes", len(text))
	}
}
