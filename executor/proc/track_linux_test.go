package proc

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// session starts a session that is none of a supervisor's, and returns its leader and a member.
func session(t *testing.T, script string) (leader *exec.Cmd, member []int) {
	leader = exec.Command("sh", "-c", "sleep 600 & echo $!; "+script)
	leader.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, _ := leader.StdoutPipe()
	if err := leader.Start(); err != nil {
		t.Fatal(err)
	}
	member = readPIDs(t, out, 1)
	t.Cleanup(func() {
		if living(member) != nil {
			_ = syscall.Kill(member[0], syscall.SIGKILL)
		}
		_ = leader.Wait()
	})
	return leader, member
}

func TestTrackEndsOnlyWhatIsProvenToBeLeftOver(t *testing.T) {
	earlier := func(l *processList) { l.Commands[0].Began, l.Written = 0, l.Commands[0].Began-2*ticksPerSecond }
	for name, c := range map[string]struct {
		script string
		change func(*processList)
		ended  bool
	}{
		"a session with its leader":             {"wait", func(*processList) {}, true},
		"a session whose leader has died":       {"true", func(*processList) {}, true},
		"a later process with the leader's pid": {"wait", earlier, false},
		"a later session with that number":      {"true", earlier, false},
		"a list from another boot":              {"wait", func(l *processList) { l.Boot = "other" }, false},
		"a copy of a live supervisor's list":    {"wait", func(l *processList) { l.Supervisor = os.Getpid() }, false},
	} {
		t.Run(name, func(t *testing.T) {
			began := ticks()
			leader, member := session(t, c.script)
			if c.script == "true" {
				_ = leader.Wait()
			}
			l := processList{Boot: bootID(), Written: ticks(), Commands: []listedCommand{
				{Mark: markVariable + "=gone.1", Leader: leader.Process.Pid, Began: began},
			}}
			c.change(&l)
			text, _ := json.Marshal(l)
			dir := t.TempDir()
			write(t, dir, "list", string(text), 0o600)
			if err := supervisor(t).Track(filepath.Join(dir, "list")); err != nil {
				t.Fatal(err)
			}
			if ended := living(member) == nil; ended != c.ended {
				t.Errorf("ended: %v", ended)
			}
		})
	}
}

func TestAShortageIsTheSupervisorsFaultAndAWrongCommandIsNot(t *testing.T) {
	s := supervisor(t)
	if _, err := s.Run(t.Context(), Command{Argv: []string{"/absent"}}); err == nil || s.Err() != nil {
		t.Fatalf("got %v, and the fault %v", err, s.Err())
	}
	if err := unix.Prlimit(s.pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 4, Max: 4}, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Run(t.Context(), shell("", "true")); err == nil || s.Err() == nil {
		t.Errorf("got %v, and the fault %v", err, s.Err())
	}
}

// lateContext ends only once the command's exit has been reported, as for a driver that wakes from a suspension.
type lateContext struct {
	context.Context
	s *Supervisor
	// cancel is called by Done, which Run calls after it has sent the command.
	cancel func()
}

func (c lateContext) Done() <-chan struct{} {
	for waiting := 1; waiting > 0; time.Sleep(time.Millisecond) {
		c.s.mu.Lock()
		waiting = len(c.s.waiting)
		c.s.mu.Unlock()
	}
	c.cancel()
	return c.Context.Done()
}

func TestACommandThatHadEndedIsNotCutShort(t *testing.T) {
	s := supervisor(t)
	for range 20 {
		ctx, cancel := context.WithCancel(t.Context())
		cmd := shell("", "exit 3")
		cmd.Stdout = io.Discard
		if exit, err := s.Run(lateContext{ctx, s, cancel}, cmd); err != nil || exit.Code != 3 {
			t.Fatalf("got %v, %v", exit, err)
		}
	}
}
