package loop_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// eventually waits for a condition that is bound to come about.
func eventually(t testing.TB, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !met(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came about that %s", what)
		}
	}
}

func locked(t *testing.T, path string) bool {
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// TestDriverThatHangs is no test by itself: it is the process that TestTheSupervisorHoldsTheLocks kills.
func TestDriverThatHangs(t *testing.T) {
	dir := os.Getenv("VERNIER_TEST_HANGS")
	if dir == "" {
		t.Skip("only TestTheSupervisorHoldsTheLocks runs this")
	}
	siteAt(t, dir).run(`steps: [{id: hang, run: "echo $PPID > supervisor; sleep 600", writes: [supervisor]}]`, loop.Options{})
}

// The supervisor is stopped, so that the step of the killed driver lives for as long as the test likes.
func TestTheSupervisorHoldsTheLocks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	driver := exec.Command(os.Args[0], "-test.run=^TestDriverThatHangs$")
	driver.Env = append(os.Environ(), "VERNIER_TEST_HANGS="+s.Dir)
	must(t, driver.Start())
	defer func() { _ = driver.Process.Kill() }()
	eventually(t, "the step runs", func() bool { return strings.HasSuffix(s.read("supervisor"), "\n") })
	supervisor, err := strconv.Atoi(strings.TrimSpace(s.read("supervisor")))
	must(t, err)
	must(t, syscall.Kill(supervisor, syscall.SIGSTOP))
	must(t, driver.Process.Kill())
	_ = driver.Wait()

	runs, _ := filepath.Glob(filepath.Join(s.Root(), "runs", "*", "lock"))
	workdirs, _ := filepath.Glob(filepath.Join(s.Root(), "workdirs", "*"))
	locks := append(runs, workdirs...)
	if len(runs) != 1 {
		t.Errorf("the runs' locks are %v", runs)
	}
	for _, lock := range locks {
		if !locked(t, lock) {
			t.Errorf("%s is free while a step of the killed driver lives", lock)
		}
	}
	must(t, syscall.Kill(supervisor, syscall.SIGCONT))
	for _, lock := range locks {
		eventually(t, lock+" is free", func() bool { return !locked(t, lock) })
	}
}

func TestTheWaitThatAProviderAsksForIsKept(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.agent(executor.Capabilities{}, func(context.Context, executor.Request) executor.Result {
		return executor.Result{Failure: &executor.Failure{Class: executor.RateLimit, Message: "slow down", RetryAfter: 77 * time.Second}}
	})
	result, err := s.Run(t.Context(), s.parse(`steps: [{id: work, prompt: go}]`), loop.Options{}, loop.Drive{
		Attempts: 1,
	})
	must(t, err)
	if waits := s.records(result, journal.TypeWait); len(waits) != 1 || waits[0].Wait.DurationMs != 77_000 {
		t.Errorf("the waits are %+v", waits)
	}
}

func TestABrokenMemoryStoreIsNoAllowedFailure(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.expect(s.run(`steps: [{id: keep, remember: {topic: t, rule: "${{ ' ' }}"}, allowFailure: true}]`, loop.Options{}), journal.Done, "")
	must(t, os.Mkdir(filepath.Join(s.Root(), "memory.db"), 0o700))
	s.expect(s.run(`steps: [{id: keep, remember: {topic: t, rule: r}, allowFailure: true}]`, loop.Options{}), journal.NeedsHuman, "memory.db")
}
