package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/faulttest"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/journal"
)

// reporter is what a test and a property test have in common.
type reporter interface {
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// project is a user's repository with a home of its own, for tests that are too varied for a script.
type project struct {
	t reporter
	// top holds root and the tests' own notes. root holds the home and dir, which is the repository.
	top, root, dir string
	// history is each command so far with what it printed.
	history []string
}

func newProject(t reporter) *project {
	top, err := os.MkdirTemp("", "vernier-project-")
	if err == nil {
		top, err = filepath.EvalSymlinks(top)
	}
	p := &project{t: t, top: top, root: filepath.Join(top, "root"), dir: filepath.Join(top, "root", "my app")}
	p.check(err)
	p.write("../home/.gitconfig", `[user]
		name = Tester
		email = tester@example.com
		[protocol "file"]
		allow = always
		[init]
		defaultBranch = main
		templateDir =
		[maintenance]
		auto = false
	`)
	p.check(os.MkdirAll(p.dir, 0o777))
	return p
}

func (p *project) remove() { p.check(disk.RemoveAll(p.top)) }

func (p *project) check(err error) {
	p.t.Helper()
	if err != nil {
		p.fail("%v", err)
	}
}

func (p *project) fail(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf("%s\n"+format, append([]any{strings.Join(p.history, "\n")}, args...)...)
}

func (p *project) write(name, text string) {
	path := filepath.Join(p.dir, name)
	p.check(os.MkdirAll(filepath.Dir(path), 0o777))
	p.check(os.WriteFile(path, []byte(text), 0o666))
}

func (p *project) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = p.dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(p.root, "home"), "TMPDIR=" + p.top, "NOTES=" + p.top,
		"USER=tester", "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0",
	}
	return cmd
}

// shell runs a script that must succeed, and returns what it printed.
func (p *project) shell(script string) string {
	p.t.Helper()
	out, err := p.command("sh", "-ec", script).CombinedOutput()
	if err != nil {
		p.fail("%s\n%s%v", script, out, err)
	}
	return string(out)
}

// outcome is what came of a command of vernier's.
type outcome struct {
	faulttest.Report
	// code is -1 after a kill.
	code    int
	printed string
}

// vernier runs a command line, whose words hold no spaces.
func (p *project) vernier(line string) outcome {
	cmd := p.command("vernier", strings.Fields(line)...)
	printed, _ := cmd.CombinedOutput()
	return p.note(line, outcome{code: cmd.ProcessState.ExitCode(), printed: string(printed)})
}

// disturbed runs a command line with a fault.
func (p *project) disturbed(line string, fault faulttest.Fault) outcome {
	cmd := p.command("vernier", strings.Fields(line)...)
	var printed strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(""), &printed, &printed
	report, err := faulttest.Run(cmd, p.root, fault)
	if errors.Is(err, faulttest.ErrUnsupported) {
		p.t.Skipf("%v", err)
	}
	p.check(err)
	if report.Hit != "" {
		line += "  # " + string(fault.Mode) + " at " + report.Hit
	}
	return p.note(line, outcome{Report: report, code: cmd.ProcessState.ExitCode(), printed: printed.String()})
}

func (p *project) note(line string, o outcome) outcome {
	p.history = append(p.history, "$ vernier "+line+"\n"+o.printed)
	if strings.Contains(o.printed, "goroutine ") || strings.Contains(o.printed, "a fault in vernier") {
		p.fail("it crashed")
	}
	return o
}

type listedRun struct {
	RunID  string
	Status journal.Status
}

// runs lists the runs, the newest first.
func (p *project) runs() (runs []listedRun) {
	out, err := p.command("vernier", "runs", "--json").Output()
	p.check(err)
	p.check(json.Unmarshal(out, &runs))
	return runs
}
