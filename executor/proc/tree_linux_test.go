package proc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// The test binary plays two parts: a tool that leaves a daemon behind, and a driver.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "daemon", "bare-daemon":
		daemon := exec.Command("sh", "-c", "trap '' TERM; exec sleep 600")
		daemon.Stdout, daemon.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: true}
		if os.Args[1] == "bare-daemon" {
			daemon.Env = []string{"PATH=" + os.Getenv("PATH")}
		}
		if err := daemon.Start(); err != nil {
			panic(err)
		}
		fmt.Println(daemon.Process.Pid)
		syscall.Exit(0)
	case "driver":
		s, err := Start()
		if err != nil {
			panic(err)
		}
		cmd := tool(family + "wait")
		cmd.Stdout = os.Stdout
		fmt.Println(s.pid)
		_, err = s.Run(context.Background(), cmd)
		panic(err)
	}
	os.Exit(m.Run())
}

// family prints four pids: its own, a child's, and those of two daemons, one of them without the mark.
const family = `echo $$; sleep 600 & echo $!; "$TOOL" daemon; "$TOOL" bare-daemon; `

func tool(script string) Command {
	self, _ := os.Executable()
	cmd := shell("", script)
	cmd.Env = append(cmd.Env, "TOOL="+self)
	return cmd
}

func readPIDs(t *testing.T, from io.Reader, n int) []int {
	t.Helper()
	pids, lines := make([]int, n), bufio.NewReader(from)
	for i := range pids {
		if _, err := fmt.Fscanln(lines, &pids[i]); err != nil {
			t.Fatal(err)
		}
	}
	return pids
}

// launch returns the first n pids that a script prints, and a way to wait for its Run.
func launch(ctx context.Context, t *testing.T, s *Supervisor, script string, n int) ([]int, func() error) {
	t.Helper()
	r, w := io.Pipe()
	cmd, ended := tool(script), make(chan error, 1)
	cmd.Stdout = w
	go func() { _, err := s.Run(ctx, cmd); w.Close(); ended <- err }()
	return readPIDs(t, r, n), func() error { return <-ended }
}

func living(pids []int) (alive []int) {
	table := processes()
	for _, pid := range pids {
		if p, listed := table[pid]; listed && !p.zombie {
			alive = append(alive, pid)
		}
	}
	return alive
}

func TestTheTreeEndsWithItsRun(t *testing.T) {
	for _, end := range []string{"true", "wait"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			pids, wait := launch(ctx, t, supervisor(t), family+end, 4)
			var want error
			if end == "wait" {
				want = context.Canceled
				cancel()
			}
			if err := wait(); !errors.Is(err, want) || living(pids) != nil {
				t.Errorf("got %v, and of %v these live: %v", err, pids, living(pids))
			}
		})
	}
}

func TestARunSparesTheTreesOfOthers(t *testing.T) {
	t.Parallel()
	s := supervisor(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	others, waitForOther := launch(ctx, t, s, family+"wait", 4)
	own, wait := launch(t.Context(), t, s, family, 4)
	if err := wait(); err != nil || living(own[:3]) != nil || len(living(others)) != 4 {
		t.Errorf("got %v; its own %v and the other's %v live", err, living(own), living(others))
	}
	// A daemon with no mark could be either's, so it goes with the last.
	cancel()
	if err := waitForOther(); !errors.Is(err, context.Canceled) || living(append(own, others...)) != nil {
		t.Errorf("got %v; %v and %v live", err, living(own), living(others))
	}
}

func TestTheTreeEndsWithAKilledDriver(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			driver := exec.Command("/proc/self/exe", "driver")
			driver.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			out, _ := driver.StdoutPipe()
			if err := driver.Start(); err != nil {
				t.Fatal(err)
			}
			pids := readPIDs(t, out, 5)
			// To its whole group, as a terminal would.
			if err := errors.Join(
				syscall.Kill(-driver.Process.Pid, sig), syscall.Kill(driver.Process.Pid, syscall.SIGKILL),
			); err != nil {
				t.Fatal(err)
			}
			_ = driver.Wait()
			killed := time.Now()
			for living(pids) != nil {
				if time.Since(killed) > 20*time.Second {
					t.Fatalf("of %v these live: %v", pids, living(pids))
				}
				time.Sleep(10 * time.Millisecond)
			}
			t.Logf("all were gone after %v", time.Since(killed))
		})
	}
}

func TestAKilledSupervisorIsAnError(t *testing.T) {
	s := supervisor(t)
	pids, wait := launch(t.Context(), t, s, `echo $$; env -i sleep 600 & echo $!; "$TOOL" daemon; wait`, 3)
	// A later reply shows that the driver has heard of the first command.
	if _, err := s.Run(t.Context(), shell("", "true")); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(s.pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	first := wait()
	_, later := s.Run(t.Context(), shell("", "true"))
	for _, err := range []error{first, later, s.Close()} {
		if err == nil || !strings.Contains(err.Error(), "ended unexpectedly: signal: killed") {
			t.Errorf("got %v", err)
		}
	}
	if alive := living(pids); alive != nil {
		t.Errorf("of %v these live: %v", pids, alive)
	}
}

func TestTheSandboxConfinesOnlyItsCommand(t *testing.T) {
	s, dir := supervisor(t), t.TempDir()
	write(t, dir, "src/old", "old", 0o644)
	write(t, dir, "one file", "", 0o644)
	write(t, dir, "kept", "kept", 0o644)
	box := &Sandbox{
		Write: []string{filepath.Join(dir, "src"), filepath.Join(dir, "one file"), filepath.Join(dir, "absent")},
	}
	run := func(script string, box *Sandbox) (bool, error) {
		cmd := shell(dir, script)
		cmd.Sandbox, cmd.Stdout = box, new(bytes.Buffer)
		exit, err := s.Run(t.Context(), cmd)
		return exit.Code == 0, err
	}
	if why := SandboxAvailable(); why != nil {
		if _, err := run("true", box); err == nil {
			t.Fatal("a command ran with no sandbox")
		}
		t.Skip(why)
	}
	for script, want := range map[string]bool{
		"mkdir src/a && echo x > src/a/b && ln src/a/b src/c && rm -r src/a src/old": true,
		"echo x > 'one file'; cat kept > /dev/null && echo x > /dev/stdout":          true,
		"echo x > new": false, "echo x >> kept": false, "rm kept": false, "mkdir made": false,
		"mv kept src/": false, "ln kept src/hard": false, "ln -s ../kept src/soft && echo x > src/soft": false,
	} {
		if ok, err := run(script, box); err != nil || ok != want {
			t.Errorf("%s: succeeded %v, %v", script, ok, err)
		}
		if ok, err := run(`echo x > free && test "$(cat kept)" = kept`, nil); err != nil || !ok {
			t.Errorf("after %s, a command with no sandbox: succeeded %v, %v", script, ok, err)
		}
	}
}
