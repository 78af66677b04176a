//go:build browser

package web

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/vernier-loops/vernier/cmd/internal/scripttest"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
	"github.com/vernier-loops/vernier/loop/history"
)

// firstEnv is the environment before any test has changed it.
var firstEnv = os.Environ()

// program builds vernier, in the folder that is removed with the browser.
var program = sync.OnceValues(func() (string, error) {
	path := filepath.Join(chromium.home, "vernier")
	goTool, env := "go", firstEnv
	// Where real agents run, Go's own settings come under other names.
	if root := os.Getenv("VERNIER_TEST_GOROOT"); root != "" {
		goTool = filepath.Join(root, "bin", "go")
		for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOFLAGS"} {
			env = append(env, name+"="+os.Getenv("VERNIER_TEST_"+name))
		}
	}
	build := exec.Command(goTool, "build", "-o", path, "../../vernier")
	build.Env = append(env, "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", errors.New(string(out) + err.Error())
	}
	return path, nil
})

// The user's agent runs the line of its prompt that begins with "DO ".
const userConfig = `{
	"executors": {"agent": {"type": "command", "command": ["sh", "-c", "eval \"$(sed -n 's/^DO //p')\""]}},
	"notify": [{"run": ["sh", "-c", "cat >> \"$OUTSIDE/notices\""]}]
}`

const userToken = "hunter2-0123456789"

// user has a repository, the real `vernier ui` in it, and a tab. Steps wait for files in $OUTSIDE.
type user struct {
	*browser
	dir, outside, url string
	env               []string
	server            *exec.Cmd
}

// newUser takes loops by id.
func newUser(t *testing.T, loops map[string]string) *user {
	u := &user{browser: newBrowser(t), dir: filepath.Join(t.TempDir(), "app"), outside: t.TempDir()}
	u.env = []string{
		"PATH=" + scripttest.PathWithoutAgents(t), "HOME=" + t.TempDir(), "OUTSIDE=" + u.outside, "USER=tester",
		"A_TOKEN=" + userToken, "GIT_CONFIG_NOSYSTEM=1",
	}
	u.put("vernier.config.json", userConfig)
	for id, text := range loops {
		u.put("loops/"+id+".loop.yaml", text)
	}
	u.shell("git init -q -b main; git config user.name Tester; git config user.email tester@example.com; " +
		"git add -A; git commit -qm First")
	u.serve()
	t.Cleanup(func() {
		u.stopServer()
		unfinished, _ := history.List(u.root(), history.Filter{Status: journal.Running})
		for _, run := range unfinished {
			u.vernier("cancel", run.RunID)
		}
	})
	return u
}

func (u *user) root() string { return filepath.Join(u.dir, ".vernier") }

func (u *user) put(name, text string) {
	path := filepath.Join(u.dir, name)
	check(u.T, os.MkdirAll(filepath.Dir(path), 0o755))
	check(u.T, os.WriteFile(path, []byte(text), 0o644))
}

func (u *user) command(args ...string) *exec.Cmd {
	path, err := program()
	check(u.T, err)
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

func (u *user) shell(script string) string {
	u.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = u.dir, u.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (u *user) serve() {
	u.server = u.command("ui")
	stdout, err := u.server.StdoutPipe()
	check(u.T, err)
	check(u.T, u.server.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	check(u.T, err)
	u.url = strings.TrimSpace(line)
}

func (u *user) stopServer() {
	// Both fail only if it has ended, or say how.
	_ = u.server.Process.Signal(syscall.SIGTERM)
	_ = u.server.Wait()
}

// vernier runs a command that gives a run, whatever became of that.
func (u *user) vernier(args ...string) (result loop.Result) {
	u.Helper()
	out, _ := u.command(append(args, "--json")...).Output()
	if json.Unmarshal(out, &result) != nil || result.RunID == "" {
		u.Fatalf("vernier %s gave %s", args, out)
	}
	return result
}

// run runs a loop, and opens its page.
func (u *user) run(args ...string) (runID string) {
	u.Helper()
	runID = u.vernier(append([]string{"run"}, args...)...).RunID
	u.open(u.url + "#/runs/" + runID)
	u.sees(".runhead", runID)
	return runID
}

// allow makes the file that a step waits for with `until test -e $OUTSIDE/NAME`.
func (u *user) allow(name string) {
	check(u.T, os.WriteFile(filepath.Join(u.outside, name), nil, 0o644))
}

// after is shell text that waits for allow.
func after(name string) string { return "until test -e $OUTSIDE/" + name + "; do sleep 0.05; done" }

// records returns those of a type, from the newest run.
func (u *user) records(kind journal.Type) (found []journal.Record) {
	dir, err := history.Find(u.root(), "last")
	check(u.T, err)
	all, err := journal.Read(filepath.Join(dir, journal.FileName))
	check(u.T, err)
	for _, r := range all {
		if r.Type == kind {
			found = append(found, r)
		}
	}
	return found
}

// confirm presses a button that takes two presses.
func (u *user) confirm(selector string) {
	u.Helper()
	u.click(selector)
	u.sees(selector, "Really")
	u.click(selector)
}

func (u *user) lacks(selector, text string) {
	u.Helper()
	u.await("![...document.querySelectorAll(%q)].some(e => e.innerText.includes(%q))", selector, text)
}

func (u *user) openSaved(runID string) (page string) {
	path := filepath.Join(u.outside, "saved.html")
	check(u.T, u.command("show", runID, "--html", path).Run())
	u.open("file://" + path)
	u.sees(".project", "saved page")
	text, err := os.ReadFile(path)
	check(u.T, err)
	return string(text)
}
