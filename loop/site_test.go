package loop_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/spec"
)

// scripted is an executor that a test writes as a function.
type scripted struct {
	can executor.Capabilities
	run func(context.Context, executor.Request) executor.Result
}

func (s scripted) Capabilities() executor.Capabilities { return s.can }

func (s scripted) Run(ctx context.Context, req executor.Request) executor.Result {
	return s.run(ctx, req)
}

// site is a project in a scratch folder.
type site struct {
	*loop.Project
	t testing.TB
}

func newSite(t testing.TB) *site {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return siteAt(t, dir)
}

func siteAt(t testing.TB, dir string) *site {
	return &site{
		t: t,
		Project: &loop.Project{
			Dir:       dir,
			Home:      filepath.Join(dir, ".vernier"),
			Executors: map[string]executor.Executor{},
		},
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) agent(can executor.Capabilities, run func(context.Context, executor.Request) executor.Result) {
	s.Executors["agent"] = scripted{can, run}
}

func (s *site) write(path, text string) {
	s.t.Helper()
	path = filepath.Join(s.Dir, path)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.t, os.WriteFile(path, []byte(text), 0o644))
}

// read returns a file's text, or "" if it is missing.
func (s *site) read(path string) string {
	raw, _ := os.ReadFile(filepath.Join(s.Dir, path))
	return string(raw)
}

func (s *site) skill(name, body string) {
	s.write(".agents/skills/"+name+"/SKILL.md",
		fmt.Sprintf("---\nname: %s\ndescription: Use when testing.\n---\n%s\n", name, body))
}

func (s *site) git(args ...string) string {
	s.t.Helper()
	cmd := exec.Command(
		"git",
		append(
			[]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"},
			args...)...)
	cmd.Dir = s.Dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (s *site) commitAll() {
	s.git("init", "-q")
	s.git("add", "-A")
	s.git("commit", "-q", "--allow-empty", "-m", "Start")
}

func (s *site) parse(text string) *spec.Loop {
	s.t.Helper()
	l, err := spec.Parse("test.loop.yaml", text)
	must(s.t, err)
	return l
}

func (s *site) run(text string, o loop.Options) *loop.Result {
	s.t.Helper()
	result, err := s.Run(s.t.Context(), s.parse(text), o, loop.Drive{})
	must(s.t, err)
	return result
}

func (s *site) resume(o loop.Resume) *loop.Result {
	s.t.Helper()
	run, err := s.Resume("last", o)
	must(s.t, err)
	result, err := run.Drive(s.t.Context(), loop.Drive{})
	must(s.t, err)
	return result
}

func (s *site) records(r *loop.Result, of journal.Type) (found []journal.Record) {
	s.t.Helper()
	records, err := journal.Read(r.Journal)
	must(s.t, err)
	for _, record := range records {
		if record.Type == of {
			found = append(found, record)
		}
	}
	return found
}

func (s *site) expect(r *loop.Result, status journal.Status, summary string) {
	s.t.Helper()
	if r.Status != status || !strings.Contains(r.Decision.Summary, summary) {
		s.t.Fatalf("the run is %s (%s), want %s (%s)", r.Status, r.Decision.Summary, status, summary)
	}
}

// expectFinishedOnce fails if a step started again after an attempt of it had passed.
func (s *site) expectFinishedOnce(r *loop.Result) {
	s.t.Helper()
	records, err := journal.Read(r.Journal)
	must(s.t, err)
	completed := map[string]bool{}
	for _, record := range records {
		step, _, _ := strings.Cut(record.Address, "#")
		switch {
		case record.Result != nil:
			completed[step] = record.Result.Status == journal.AttemptCompleted
		case record.Decision != nil && record.Decision.Cause == journal.CauseFailed:
			completed[step] = false
		case record.Started != nil && completed[step]:
			s.t.Fatalf("%s ran again after it had finished", step)
		}
	}
}

func verdict(v journal.Verdict) loop.Resume { return loop.Resume{Answer: &journal.Answer{Verdict: v}} }
