//go:build temporal

package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/cmd/internal/fleet"
)

// agentConfig binds the role to a script, not a model, that acts on whether its skill reached it.
const agentConfig = `{"bindings": {"agent": "scripted"}, "executors": {"scripted": {"type": "command",
	"command": ["sh", "-c", "if grep -q 'Indent with tabs'; then echo tabs; else echo spaces; fi | tee -a style.txt"]}}}`

// rig is a pool, and a project in a repository that submits to it.
type rig struct {
	testing.TB
	dir, bin string
	env      []string
}

func newRig(t testing.TB, address, store, loop string, env ...string) *rig {
	r := &rig{TB: t, dir: t.TempDir(), bin: must(buildVernier())(t)}
	r.env = append(
		env,
		"PATH="+os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0",
		"TEMPORAL_ADDRESS="+address,
		"VERNIER_STORE="+store,
		"USER=tester",
		"GIT_AUTHOR_NAME=Tester",
		"GIT_AUTHOR_EMAIL=tester@example.com",
		"GIT_COMMITTER_NAME=Tester",
		"GIT_COMMITTER_EMAIL=tester@example.com",
	)
	put(t, r.dir, "vernier.config.json", agentConfig)
	put(t, r.dir, "loops/job.loop.yaml", loop)
	r.ok("sh", "-c", "git init -q -b main && git add -A && git commit -qm First")
	// No clone has the skill.
	put(t, r.dir, ".git/info/exclude", "skills\n*.jsonl\n")
	put(t, r.dir, "skills/style/SKILL.md", "---\nname: style\ndescription: Use when writing.\n---\nIndent with tabs.\n")
	return r
}

func (r *rig) command(name string, args ...string) *exec.Cmd {
	if name == "vernier" {
		name = filepath.Join(r.bin, name)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = r.dir, append(slices.Clone(r.env), "HOME="+r.dir+".home")
	return cmd
}

func (r *rig) run(name string, args ...string) (stdout, stderr string, code int) {
	var out, errs bytes.Buffer
	cmd := r.command(name, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState == nil {
		r.Fatal(err)
	}
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (r *rig) ok(name string, args ...string) string {
	r.Helper()
	stdout, stderr, code := r.run(name, args...)
	if code != 0 {
		r.Fatalf("%s %q: exit code %d\n%s\n%s", name, args, code, stdout, stderr)
	}
	return stdout
}

func decode[T any](t testing.TB, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return v
}

func (r *rig) fleet(args ...string) *fleet.Run {
	r.Helper()
	return decode[*fleet.Run](r, r.ok("vernier-fleet", append(args, "--json")...))
}

// worker starts one with a home of its own, which holds its executors and no skill.
func (r *rig) worker(args ...string) *daemon {
	r.Helper()
	home := r.TempDir()
	put(r, home, "vernier.config.json", agentConfig)
	cmd := r.command("vernier-fleet", append([]string{"worker"}, args...)...)
	cmd.Dir, cmd.Env = home, append(cmd.Env, "HOME="+home)
	d := spawn(r, cmd)
	eventually(r, "a worker", func() bool { return strings.Contains(d.said(), "is ready") })
	return d
}

func lines(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' })
}
