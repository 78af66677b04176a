package replaytest

import (
	"bytes"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/executor/proc"
)

var update = flag.Bool("update", false, "write the golden files of Grants")

// standIn prints what it was given: its arguments, the variables that $SHOWN matches, and the adapter's files.
// It leaves out vernier's plugin for the program, which is the same for every grant.
const standIn = `#!/bin/sh
exec >&2
printf '%s\n' "$@"
env | grep -E "^($SHOWN)=" | sort
cd "$SCRATCH" && find . -type f -size +0 ! -name 'vernier.[jt]s' | LC_ALL=C sort | while read -r file; do
  printf '\n--- %s\n' "${file#./*/}"
  cat "$file"
done
`

func grants() map[string]executor.Request {
	servers := []executor.Server{
		{Name: "team", Command: "serve", Args: []string{"it's"}, Env: map[string]string{"LEVEL": "1"}},
		{Name: "remote", URL: "https://mcp.example.invalid/", Headers: map[string]string{"X-Team": "a"}},
	}
	return map[string]executor.Request{
		"read-only":     {},
		"scoped-writes": {Writes: []string{"docs/**", "!docs/private/**", "src/*.go", "link/**"}},
		"shell":         {Writes: []string{"**"}, Shell: true},
		"web":           {Web: true},
		"mcp":           {Servers: servers},
	}
}

// Grants compares what a program is told, for each kind of grant, with testdata/grants/KIND.txt. A script stands in
// for the program. variables is a pattern for the names of the variables that carry settings.
// After a deliberate change, run the test with -update and read the difference.
func Grants[E executor.Executor](t *testing.T, newExecutor func(executor.Settings) E, variables string) {
	supervisor, err := proc.Start()
	must(t, err)
	defer supervisor.Close()
	for name, req := range grants() {
		t.Run(name, func(t *testing.T) {
			root := newProject(t)
			env := map[string]string{"HOME": root + "/home", "SCRATCH": root + "/tmp", "SHOWN": variables}
			for _, entry := range os.Environ() {
				// The tester's own set-up must not show.
				if name, _, _ := strings.Cut(entry, "="); name != "PATH" {
					t.Setenv(name, "")
					must(t, os.Unsetenv(name))
				}
			}
			t.Setenv("TMPDIR", root+"/tmp")
			var printed bytes.Buffer
			req.Prompt, req.Workdir, req.Supervisor = "Do the task.", root+"/project", supervisor
			req.Events, req.Stdout, req.Stderr, req.Final = io.Discard, io.Discard, &printed, io.Discard
			req.Progress = func(executor.Progress) {}
			e := newExecutor(executor.Settings{Command: []string{root + "/stand-in"}, Env: env})
			if e.Capabilities().Notes {
				req.Notes = make(chan executor.Note)
			}
			e.Run(t.Context(), req)

			self, _ := os.Executable()
			got := strings.NewReplacer(self, "vernier", root, "", regexp.QuoteMeta(root), "").Replace(printed.String())
			got = regexp.MustCompile(`vernier-agent-\w+`).ReplaceAllString(got, "scratch")
			got = regexp.MustCompile(`sha256:\w+`).ReplaceAllString(got, "DIGEST")
			got = regexp.MustCompile(`\w{8}(-\w{4}){3}-\w{12}`).ReplaceAllString(got, "UUID")
			golden := filepath.Join("testdata", "grants", name+".txt")
			if *update {
				must(t, os.MkdirAll(filepath.Dir(golden), 0o755))
				must(t, os.WriteFile(golden, []byte(got), 0o644))
			}
			if want, _ := os.ReadFile(golden); got != string(want) || got == "" {
				t.Errorf("the program is told\n%s\nand %s has\n%s", got, golden, want)
			}
		})
	}
}

// newProject makes a home, and a repository in which "link" leads out of the tree.
func newProject(t *testing.T) (root string) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, dir := range []string{"home", "tmp", "project/.git/hooks", "project/docs/private", "project/src"} {
		must(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	must(t, os.WriteFile(root+"/project/.git/HEAD", nil, 0o644))
	must(t, os.WriteFile(root+"/project/.git/config", nil, 0o644))
	must(t, os.Symlink("../home", root+"/project/link"))
	must(t, os.WriteFile(root+"/stand-in", []byte(standIn), 0o755))
	return root
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
