// Package scripttest runs the testscripts of vernier's programs.
package scripttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/executor/proc"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// Params returns how to run the scripts in a folder, from a program's package. A script has an empty HOME,
// no agent on its PATH, this repository in $REPO, the condition [sandbox], and these commands:
//
//	exits CODE PROGRAM ARG...  exec, and expect that exit code
//	json PATH VALUE            stdout is one JSON document, with that value at PATH
//	json PATH ~ REGEXP         likewise, for a match; `! json` expects none
//	jsonenv NAME PATH          set a variable to that value
//	journal [RUN [TYPE]]       print a run's records, or those of one type, as a JSON list
//	await FILE [REGEXP]        wait for a file to exist, and to match
//	gitinit                    make the current folder a repository, with all in it committed
//
// A PATH is like `loops.0.steps.*.stepId`, where `*` maps over a list, `-1` is its
// last element and `#` its length; `.` is the whole. Text compares as it is, all else as compact JSON.
func Params(t *testing.T, dir string) testscript.Params {
	// Under nohup, the programs would inherit that they ignore it.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	path := PathWithoutAgents(t)
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			// Beside $WORK, so that nothing written there is a change in the workdir.
			home, temp := env.WorkDir+".home", env.WorkDir+".tmp"
			env.Defer(func() { _ = errors.Join(disk.RemoveAll(home), disk.RemoveAll(temp)) })
			for name, value := range map[string]string{
				"HOME": home, "TMPDIR": temp, "PATH": path, "REPO": repo, "USER": "tester",
				"GIT_CONFIG_NOSYSTEM": "1", "GORACE": "atexit_sleep_ms=0",
			} {
				env.Setenv(name, value)
			}
			return errors.Join(os.Mkdir(home, 0o700), os.Mkdir(temp, 0o700))
		},
		Condition: func(name string) (bool, error) {
			if name != "sandbox" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return proc.SandboxAvailable() == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":   scriptExits,
			"json":    scriptJSON,
			"jsonenv": scriptJSONEnv,
			"journal": scriptJournal,
			"await":   scriptAwait,
			"gitinit": scriptGitInit,
		},
	}
}

// PathWithoutAgents returns the PATH, with each folder that holds an agent replaced
// by links to its other programs. No test may reach a real agent, or its account.
func PathWithoutAgents(t *testing.T) string {
	agents := append(config.Agents(), "kiro-cli")
	isAgent := func(e os.DirEntry) bool { return slices.Contains(agents, e.Name()) }
	folders := filepath.SplitList(os.Getenv("PATH"))
	for i, folder := range folders {
		entries, _ := os.ReadDir(folder)
		if !slices.ContainsFunc(entries, isAgent) {
			continue
		}
		folders[i] = t.TempDir()
		for _, e := range slices.DeleteFunc(entries, isAgent) {
			if err := os.Symlink(filepath.Join(folder, e.Name()), filepath.Join(folders[i], e.Name())); err != nil {
				t.Fatal(err)
			}
		}
	}
	return strings.Join(folders, string(filepath.ListSeparator))
}

func scriptExits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func scriptJSON(ts *testscript.TestScript, neg bool, args []string) {
	if len(args) != 2 && (len(args) != 3 || args[1] != "~") {
		ts.Fatalf("usage: json PATH VALUE, or json PATH ~ REGEXP")
	}
	got := valueAt(ts, args[0])
	matches := got == args[1]
	if len(args) == 3 {
		matches = regexp.MustCompile(args[2]).MatchString(got)
	}
	if matches == neg {
		ts.Fatalf("%s is %s", args[0], got)
	}
}

func scriptJSONEnv(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 2 {
		ts.Fatalf("usage: jsonenv NAME PATH")
	}
	ts.Setenv(args[0], valueAt(ts, args[1]))
}

func valueAt(ts *testscript.TestScript, path string) string {
	var value any
	if err := json.Unmarshal([]byte(ts.ReadFile("stdout")), &value); err != nil {
		ts.Fatalf("stdout is not one JSON document: %v", err)
	}
	value = descend(value, strings.FieldsFunc(path, func(r rune) bool { return r == '.' }))
	if text, ok := value.(string); ok {
		return text
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	ts.Check(encoder.Encode(value))
	return strings.TrimSpace(out.String())
}

// descend returns what the keys lead to, or nil.
func descend(value any, keys []string) any {
	if len(keys) == 0 {
		return value
	}
	if object, ok := value.(map[string]any); ok {
		return descend(object[keys[0]], keys[1:])
	}
	list, ok := value.([]any)
	switch index, err := strconv.Atoi(keys[0]); {
	case ok && keys[0] == "#":
		return len(list)
	case ok && keys[0] == "*":
		for i := range list {
			list[i] = descend(list[i], keys[1:])
		}
		return list
	case err == nil && -len(list) <= index && index < len(list):
		return descend(list[(index+len(list))%len(list)], keys[1:])
	}
	return nil
}

func scriptJournal(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) > 2 {
		ts.Fatalf("usage: journal [RUN [TYPE]]")
	}
	root := ts.Getenv("VERNIER_HOME")
	if root == "" {
		root = ts.MkAbs(".vernier")
	}
	dir, err := history.Find(root, append(args, "last")[0])
	ts.Check(err)
	records, err := journal.Read(filepath.Join(dir, journal.FileName))
	ts.Check(err)
	if len(args) == 2 {
		records = slices.DeleteFunc(records, func(r journal.Record) bool { return string(r.Type) != args[1] })
	}
	ts.Check(json.NewEncoder(ts.Stdout()).Encode(records))
}

func scriptAwait(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) == 0 || len(args) > 2 {
		ts.Fatalf("usage: await FILE [REGEXP]")
	}
	pattern := regexp.MustCompile(append(args, "")[1])
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if text, err := os.ReadFile(ts.MkAbs(args[0])); err == nil && pattern.Match(text) {
			return
		}
	}
	ts.Fatalf("%s never appeared, or never matched", args[0])
}

func scriptGitInit(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 0 {
		ts.Fatalf("usage: gitinit")
	}
	const commit = "git -c user.name=Tester -c user.email=tester@example.com commit -q --allow-empty -m First"
	ts.Check(ts.Exec("sh", "-c", "git init -q -b main && git add -A && "+commit))
}
