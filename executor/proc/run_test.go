package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
)

func supervisor(t testing.TB) *Supervisor {
	t.Helper()
	s, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func shell(dir, script string) Command {
	return Command{Argv: []string{"sh", "-c", script}, Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

func TestExitAndStreams(t *testing.T) {
	s := supervisor(t)
	big := strings.Repeat("x", 2<<20)
	for _, c := range []struct {
		name, script, stdin, stdout, stderr string
		exit                                Exit
	}{
		{name: "both streams", script: "echo out; echo err >&2; exit 3", stdout: "out\n", stderr: "err\n", exit: Exit{Code: 3}},
		{name: "a signal", script: "kill -KILL $$", exit: Exit{137, "SIGKILL"}},
		{name: "no signal is ignored", script: "kill -INT $$", exit: Exit{130, "SIGINT"}},
		{name: "a large input", script: "cat", stdin: big, stdout: big},
		{name: "an input that is never read", script: "echo ok", stdin: big, stdout: "ok\n"},
		{name: "a background child with stdout", script: "sleep 600 & echo ok", stdout: "ok\n"},
		{name: "no file leaks", script: "for n in 3 4 5 6 7 8 9; do (: <&$n) 2>/dev/null && echo $n; done; true"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var stdout, stderr bytes.Buffer
			cmd := shell("", c.script)
			cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
			exit, err := s.Run(t.Context(), cmd)
			if err != nil || exit != c.exit || stdout.String() != c.stdout || stderr.String() != c.stderr {
				t.Errorf("got %v, %v, stdout %.40q, stderr %.40q", exit, err, &stdout, &stderr)
			}
		})
	}
}

func TestOneWriterKeepsTheOrderOfBothStreams(t *testing.T) {
	var all bytes.Buffer
	cmd := shell("", "echo 1; echo 2 >&2; echo 3")
	cmd.Stdout, cmd.Stderr = &all, &all
	if _, err := supervisor(t).Run(t.Context(), cmd); err != nil || all.String() != "1\n2\n3\n" {
		t.Errorf("got %q, %v", &all, err)
	}
}

func TestEnvironmentFindsTheProgram(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "bin/greet", "#!/bin/sh\nprintf '%s|%s|%s' \"$A\" \"$1\" \"$HOME\"", 0o755)
	var out bytes.Buffer
	_, err := supervisor(t).Run(t.Context(), Command{
		Argv: []string{"greet", "\xff é"}, Dir: dir, Stdout: &out,
		Env: []string{"PATH=/nowhere", "A=1", "PATH=bin", "A=2"},
	})
	if err != nil || out.String() != "2|\xff é|" {
		t.Errorf("got %q, %v", &out, err)
	}
}

func write(t testing.TB, dir, name, text string, mode os.FileMode) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)); err != nil {
		t.Fatal(err)
	}
}

func TestStartErrorsNameTheCause(t *testing.T) {
	s, dir := supervisor(t), t.TempDir()
	write(t, dir, "crlf", "#!/bin/sh\r\ntrue\r\n", 0o755)
	write(t, dir, "bare", "true\n", 0o755)
	write(t, dir, "plain", "#!/bin/sh\n", 0o644)
	for want, cmd := range map[string]Command{
		"is empty":               {},
		exec.ErrNotFound.Error(): {Argv: []string{"no-such-program"}},
		"no such file":           {Argv: []string{"./absent"}, Dir: dir},
		"its folder":             {Argv: []string{"true"}, Dir: filepath.Join(dir, "absent")},
		"CRLF":                   {Argv: []string{"./crlf"}, Dir: dir},
		"#!/bin/sh":              {Argv: []string{"./bare"}, Dir: dir},
		"chmod +x":               {Argv: []string{"./plain"}, Dir: dir},
		"is a directory":         {Argv: []string{dir}},
		"argument 1 contains":    {Argv: []string{"true", "a\x00b"}},
		`"A" contains a NUL`:     {Argv: []string{"true"}, Env: []string{"A=\x00"}},
		"long text on stdin":     {Argv: []string{"true", strings.Repeat("x", 4<<20)}},
	} {
		var failure *StartError
		if _, err := s.Run(t.Context(), cmd); !errors.As(err, &failure) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestAFailingStreamEndsTheCommand(t *testing.T) {
	s := supervisor(t)
	cmd := shell("", "echo x; sleep 600")
	cmd.Stdout = writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })
	cmd.Stderr = writerFunc(io.Discard.Write)
	if _, err := s.Run(t.Context(), cmd); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("stdout: got %v", err)
	}
	cmd = shell("", "cat")
	cmd.Stdin = iotest.ErrReader(syscall.EIO)
	if _, err := s.Run(t.Context(), cmd); !errors.Is(err, syscall.EIO) {
		t.Errorf("stdin: got %v", err)
	}
}

func TestAnInputThatNeverEndsDoesNotHoldRun(t *testing.T) {
	r, w := io.Pipe()
	defer w.Close()
	cmd := shell("", "exit 4")
	cmd.Stdin = r
	if exit, err := supervisor(t).Run(t.Context(), cmd); err != nil || exit.Code != 4 {
		t.Errorf("got %v, %v", exit, err)
	}
}

func TestCancelWarnsBeforeItKills(t *testing.T) {
	t.Parallel()
	s := supervisor(t)
	for script, want := range map[string]Exit{
		"trap 'exit 7' TERM; echo ready; while :; do sleep 1; done": {Code: 7},
		"trap '' TERM; echo ready; sleep 600":                       {137, "SIGKILL"},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		cmd := shell("", script)
		cmd.Stdout = writerFunc(func(b []byte) (int, error) { cancel(); return len(b), nil })
		if exit, err := s.Run(ctx, cmd); !errors.Is(err, context.Canceled) || exit != want {
			t.Errorf("%s: got %v, %v", script, exit, err)
		}
	}
}

func TestConcurrentRunsKeepTheirOwnResults(t *testing.T) {
	s := supervisor(t)
	var all sync.WaitGroup
	for i := range 64 {
		all.Go(func() {
			var out bytes.Buffer
			cmd := shell("", fmt.Sprintf("cat; exit %d", i))
			cmd.Stdin, cmd.Stdout = strings.NewReader(fmt.Sprint(i)), &out
			if exit, err := s.Run(t.Context(), cmd); err != nil || exit.Code != i || out.String() != fmt.Sprint(i) {
				t.Errorf("run %d: got %v, %q, %v", i, exit, &out, err)
			}
		})
	}
	all.Wait()
}

func TestCloseEndsRunsAndReleasesHeldFiles(t *testing.T) {
	s, path := supervisor(t), filepath.Join(t.TempDir(), "lock")
	lock := func() (*os.File, error) {
		f, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { f.Close() })
		return f, syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	}
	f, err := lock()
	if err := errors.Join(err, s.Hold(f), f.Close()); err != nil {
		t.Fatal(err)
	}
	ready, ended := make(chan struct{}), make(chan error)
	cmd := shell("", "echo ready; sleep 600")
	cmd.Stdout = writerFunc(func(b []byte) (int, error) { close(ready); return len(b), nil })
	go func() { _, err := s.Run(t.Context(), cmd); ended <- err }()
	<-ready
	if _, err := lock(); err == nil {
		t.Error("the supervisor did not hold the lock")
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
	if _, err := lock(); err != nil {
		t.Errorf("the lock outlived Close: %v", err)
	}
	if err := <-ended; !errors.Is(err, errClosed) {
		t.Errorf("the command that was cut short: got %v", err)
	}
	if _, err := s.Run(t.Context(), shell("", "true")); !errors.Is(err, errClosed) {
		t.Errorf("a command after Close: got %v", err)
	}
}

// BenchmarkRun compares a supervised `true` with a direct one.
func BenchmarkRun(b *testing.B) {
	var stdout, stderr bytes.Buffer
	b.Run("supervised", func(b *testing.B) {
		s := supervisor(b)
		for b.Loop() {
			if _, err := s.Run(
				b.Context(), Command{Argv: []string{"true"}, Env: os.Environ(), Stdout: &stdout, Stderr: &stderr},
			); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("direct", func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command("true")
			cmd.Stdout, cmd.Stderr = &stdout, &stderr
			if err := cmd.Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func TestAPreparedCommandStartsOnlyWhenItIsCalled(t *testing.T) {
	s, dir := supervisor(t), t.TempDir()
	input := strings.NewReader("called\n")
	cmd := shell(dir, "cat >>log")
	cmd.Stdin = input
	called := s.Prepare(cmd)
	cancelled := s.Prepare(shell(dir, "echo cancelled >>log"))
	s.Prepare(shell(dir, "echo forgotten >>log"))

	if _, err := s.Run(t.Context(), shell(dir, "echo first >>log")); err != nil || input.Len() == 0 {
		t.Fatalf("got %v, with %d bytes of the input left", err, input.Len())
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := cancelled.Run(ended); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if _, err := called.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if log, _ := os.ReadFile(filepath.Join(dir, "log")); string(log) != "first\ncalled\n" {
		t.Errorf("got %q", log)
	}
}

func TestAStartedCommandIsEndedByItsRun(t *testing.T) {
	s, dir := supervisor(t), t.TempDir()
	printed, output := io.Pipe()
	cmd := shell(dir, "echo started; sleep 60")
	cmd.Stdout = output
	command := s.Prepare(cmd)
	<-command.ready
	command.Start()
	if _, err := io.ReadFull(printed, make([]byte, len("started\n"))); err != nil {
		t.Fatal(err)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	exit, err := command.Run(ended)
	if exit.Signal != "SIGTERM" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v and %v", exit, err)
	}
}
