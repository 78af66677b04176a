package conformance

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
)

// Step is one attempt in a scratch workdir, which a test fills in and then runs.
type Step struct {
	executor.Request
	// Home is a scratch home folder, beside the workdir.
	Home string
	// Heard is the progress that the attempt reported.
	Heard []executor.Progress

	t                             testing.TB
	events, stdout, stderr, final bytes.Buffer
}

// NewStep returns a read-only step. If the test fails, it logs what the program printed.
func NewStep(t testing.TB) *Step {
	t.Helper()
	supervisor, err := proc.Start()
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	s := &Step{t: t, Home: filepath.Join(root, "home")}
	workdir := filepath.Join(root, "my work")
	s.Request = executor.Request{
		Prompt: "Do the task.", Workdir: workdir, Dir: workdir, Supervisor: supervisor,
		Events: &s.events, Stdout: &s.stdout, Stderr: &s.stderr, Final: &s.final,
		Progress: func(p executor.Progress) { s.Heard = append(s.Heard, p) },
	}
	s.Put("README.md", "A project.\n")
	s.Put("../home/.profile", "")
	t.Cleanup(func() {
		supervisor.Close()
		if t.Failed() {
			t.Logf("events:\n%.8000s\nstdout:\n%.2000s\nstderr:\n%.4000s", &s.events, &s.stdout, &s.stderr)
		}
	})
	return s
}

// Path returns the absolute form of a path relative to the workdir.
func (s *Step) Path(name string) string { return filepath.Join(s.Workdir, name) }

// Put writes a file, relative to the workdir, and returns its path.
func (s *Step) Put(name, content string) string {
	s.t.Helper()
	writeFile(s.t, s.Path(name), content)
	return s.Path(name)
}

// Has reports whether a path, relative to the workdir, exists.
func (s *Step) Has(name string) bool {
	_, err := os.Lstat(s.Path(name))
	return err == nil
}

// Answer returns what the attempt wrote to Final.
func (s *Step) Answer() string { return s.final.String() }

// Run makes the attempt, and gives it two minutes at most.
func (s *Step) Run(ctx context.Context, e executor.Executor) executor.Result {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return e.Run(ctx, s.Request)
}

// Pass makes the attempt, and ends the test if it fails.
func (s *Step) Pass(e executor.Executor) executor.Result {
	s.t.Helper()
	result := s.Run(s.t.Context(), e)
	if result.Failure != nil {
		s.t.Fatalf("the attempt failed: %+v", *result.Failure)
	}
	return result
}

func (s *Step) git(args ...string) string {
	s.t.Helper()
	out, err := exec.Command("git", append([]string{"-C", s.Workdir}, args...)...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %s: %v: %s", args[0], err, out)
	}
	return string(out)
}

// processes returns the command lines of the processes that run in the step's folders.
func (s *Step) processes() (lines []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, filepath.Dir(s.Workdir)+"/") {
			raw, _ := os.ReadFile(filepath.Join(filepath.Dir(link), "cmdline"))
			lines = append(lines, strings.ReplaceAll(string(raw), "\x00", " "))
		}
	}
	return lines
}
